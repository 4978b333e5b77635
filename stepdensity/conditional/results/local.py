"""The distribution at one value of the covariates, as a `Fit`."""

from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from stepdensity.conditional.model.response import Response
from stepdensity.conditional.results.predictive import Local
from stepdensity.data import Recording
from stepdensity.data.recording.atoms import Atoms
from stepdensity.models import Observations
from stepdensity.results import Fit
from stepdensity.results.answers.functionals import Integrals

_OUTERMOST = 1e-7  # the tails' mass beyond the partition
_WIDEST = 1e4  # in widths of the central 80%


class LocalFit(Fit):
    """A fit with no sample of its own. The size of the whole one says how far it can be trusted."""

    def plot(self, ax: Any = None, **options: Any) -> Any:
        """Draw the distribution as `Fit.plot` does, with no data behind it."""
        options["histogram"] = False
        return super().plot(ax, **options)

    @cached_property
    def integrals(self) -> Integrals:
        """Expectations under each draw, held constant far past the data."""
        return Integrals(self.distribution, self.seen, self.n, held=True)

    @cached_property
    def model(self) -> None:
        """None; the PyMC model is the conditional fit's."""
        return None


def local_fit(
    local: Local, response: Response, *, chains: int, n: int, name: str | None, notes: list[str]
) -> LocalFit:
    """Return the first point of `local` in the response's units."""
    masses, shares = local.masses[:, 0], local.shares[:, 0]
    edges, below = response.from_axis(local.edges[0]), masses.mean(axis=0).cumsum()[:-1]
    low, high = np.interp([0.1, 0.9], below, edges)
    # Bins that hold nothing, or that floating point cannot tell apart, join their neighbours.
    wanted = (np.append(below[1:], 1) > _OUTERMOST) & (np.append(0, below[:-1]) < 1 - _OUTERMOST)
    wanted &= np.abs(edges - low) < _WIDEST * (high - low)
    wanted &= np.diff(edges, prepend=-np.inf) > 1e-12 * (np.abs(edges) + high - low)
    # A thin tail that piles up at a bound is one bin, and not a spike.
    ends = np.flatnonzero(wanted)[[0, -1]]
    near = np.abs(edges[:, None] - edges[ends]) < 0.05 * (high - low)
    wanted &= ~(near & (np.stack([below, 1 - below], axis=1) < 1e-3)).any(axis=1)
    kept = np.union1d(np.flatnonzero(wanted), ends)
    masses, edges = np.add.reduceat(masses, np.r_[0, kept[1:-1] + 1], axis=1), edges[kept]
    heights = (masses / np.diff(edges)).reshape(chains, -1, edges.size - 1)

    idata, atoms = Fit.from_heights(heights, edges).idata, np.array(response.atoms)
    weights = n * shares.mean(axis=0)[:-1] / shares.mean(axis=0)[-1]
    if atoms.size:
        drawn = ("chain", "draw", "atom"), shares[:, :-1].reshape(chains, -1, atoms.size)
        posterior = idata["posterior"].to_dataset().assign(atom_masses=drawn)
        idata["posterior"] = xr.DataTree(posterior.assign_coords(atom=atoms))
    # Where a sample would lie, which frames the plots.
    mean, tail = masses.mean(axis=0), 1 / np.clip(n, 20, 200)
    bulk = mean * ((mean.cumsum() > tail) & (mean.cumsum() - mean < 1 - tail))
    cells = Observations(edges[:-1], edges[1:], n * bulk / bulk.sum(), (edges[0], edges[-1]))
    found = Atoms(atoms, weights, np.ones(atoms.size))
    recording = Recording(cells, n, found, grid=response.grid, notes=tuple(notes), name=name)
    return LocalFit(idata, recording)
