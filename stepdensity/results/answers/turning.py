"""A distribution on a circle, cut open at another place."""

import numpy as np

from stepdensity.data.recording import circle
from stepdensity.data.recording.unresolved import Unresolved
from stepdensity.models.arrays import midpoints
from stepdensity.results.answers.distribution import Distribution


def turned(distribution: Distribution, start: float, period: float) -> Distribution:
    """Return the same distribution on the period from `start`, or from the rounding cell there."""
    old, grid, sample = distribution.edges, distribution.grid, distribution.sample
    atoms = distribution.atoms + circle.turns_to(distribution.atoms, start, period)
    order = np.argsort(atoms)
    if sample is not None:
        sample = circle.turned(sample, start, period)
    if grid:
        start = grid.origin + (np.ceil((start - grid.origin) / grid.step - 1e-6) - 0.5) * grid.step
    inner = np.sort(old[:-1] + circle.turns_to(old[:-1], start, period))
    inner = inner[(inner > start + 1e-12 * period) & (inner < start + (1 - 1e-12) * period)]
    edges = np.r_[start, inner, start + period]
    centres = midpoints(edges)
    bins = old[1:-1].searchsorted(centres + circle.turns_to(centres, old[0], period))
    lower, upper, shares = distribution.unresolved
    shift = circle.turns_to((lower + upper) / 2, start, period)
    unresolved = (
        column[np.argsort(lower + shift)] for column in (lower + shift, upper + shift, shares)
    )
    return Distribution(
        edges,
        distribution.unit_heights[:, bins],
        atoms[order],
        distribution.atom_masses[order],
        distribution.atom_draws[:, order],
        periodic=True,
        grid=grid,
        sample=sample,
        unresolved=Unresolved(*unresolved),
    )
