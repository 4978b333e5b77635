"""Fits whose posterior is a Dirichlet distribution, so that their answers have closed forms."""

import numpy as np
import xarray as xr

from stepdensity.data import Recording
from stepdensity.data.recording.atoms import Atoms
from stepdensity.data.recording.unresolved import Unresolved
from stepdensity.models import Observations
from stepdensity.results import Fit

CHAINS, DRAWS = 4, 1000


def dirichlet_fit(edges, counts, *, atoms=None, seed=0, name=None, notes=(), cells=None, **options):
    """The bins' and the atoms' masses are Dirichlet, with their counts as the parameters."""
    edges, counts, atoms = np.asarray(edges, float), np.asarray(counts, float), atoms or {}
    masses = np.random.default_rng(seed).dirichlet([*counts, *atoms.values()], (CHAINS, DRAWS))
    in_bins, at_atoms = np.split(masses, [counts.size], axis=-1)
    posterior = xr.Dataset(coords={"chain": range(CHAINS), "draw": range(DRAWS)})
    groups, observations = {"posterior": posterior}, None
    if atoms:
        posterior["atom_masses"] = ("chain", "draw", "atom"), at_atoms
    if counts.size:
        heights = in_bins / in_bins.sum(axis=-1, keepdims=True) / np.diff(edges)
        posterior["heights"] = ("chain", "draw", "bin"), heights
        groups["constant_data"] = xr.Dataset({"edges": ("edge", edges)})
        groups["observed_data"] = xr.Dataset({"counts": ("bin", counts)})
        cells = cells or (edges[:-1], edges[1:], counts)
        observations = Observations(*map(np.asarray, cells), **options)
    n = round(counts.sum() + sum(atoms.values()))
    held = Atoms(*np.array([[*atoms], [*atoms.values()], [1] * len(atoms)], dtype=float))
    unresolved = Unresolved.open_ends(*np.reshape(cells or [], (3, -1))[:2])
    recording = Recording(observations, n, held, unresolved=unresolved, notes=notes, name=name)
    return Fit(xr.DataTree.from_dict(groups), recording)


def fit_of(distribution, edges, n, **options):
    """A fit of exactly the counts that `n` values from `distribution` are expected to have."""
    return dirichlet_fit(edges, n * np.diff(distribution.cdf(edges)), **options)


def with_open_bucket(seed=0):
    """A thousand values, of which fifty are known only to be above 4."""
    cells = [0.0, 1, 2, 3, 4], [1, 2, 3, 4, np.inf], [400.0, 300, 150, 100, 50]
    return dirichlet_fit(
        [0, 1, 2, 3, 4, 6, 10], [400, 300, 150, 100, 40, 10], cells=cells, seed=seed
    )
