"""Answers about recorded values, for a block of rows: with their rounding and their atoms."""

import numpy as np

from stepdensity.conditional.model.response import Response
from stepdensity.conditional.results.predictive import Block
from stepdensity.models.arrays import Floats


def cdf(block: Block, response: Response, y: Floats) -> Floats:
    """Return P(Y ≤ y)."""
    atoms = (block.shares[:, :-1] * (np.array(response.atoms) <= y[:, None])).sum(axis=1)
    if grid := response.grid:
        with np.errstate(invalid="ignore"):
            reached = np.where(grid.holds(y), y, y - grid.step / 2)
            t = np.where(np.isinf(y), y, response.cells(reached)[1])
    else:
        t = response.to_axis(y)
    return (atoms + block.shares[:, -1] * block.evaluate(t)[0]).clip(max=1)


def logpdf(block: Block, response: Response, y: Floats) -> Floats:
    """Return the log of the density underneath any rounding."""
    density = block.evaluate(response.to_axis(y))[1] * response.slope(y)
    with np.errstate(divide="ignore"):
        return np.log(block.shares[:, -1] * density)


def log_score(block: Block, response: Response, y: Floats) -> Floats:
    """Return the log probability of recording `y` where that is positive, or else `logpdf`."""
    atom, atoms = response.atom_of(y), len(response.atoms)
    mass = np.where(atom < atoms, block.shares[np.arange(y.size), atom], 0)
    if grid := response.grid:
        with np.errstate(invalid="ignore"):
            lower, upper = (block.evaluate(end)[0] for end in response.cells(y))
            # Far in the upper tail, the difference is lost to rounding error.
            nearly = np.exp(logpdf(block, response, y)) * grid.step
            own = np.where(upper - lower > 1e-12, block.shares[:, -1] * (upper - lower), nearly)
            mass += np.where(grid.holds(y), own, 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(mass > 0, np.log(mass), logpdf(block, response, y))


def ppf(block: Block, response: Response, q: Floats) -> Floats:
    """Return the least y with `cdf(y)` ≥ q, which is NaN for q outside [0, 1]."""
    left, floor, ceiling = q.copy(), np.full(q.size, -np.inf), np.full(q.size, np.inf)
    for atom, share in zip(response.atoms, block.shares.T, strict=False):
        passed = cdf(block, response, np.full(q.size, atom)) < q
        left -= passed * share
        floor, ceiling = (
            np.where(passed, atom, floor),
            np.where(passed, ceiling, ceiling.clip(max=atom)),
        )
    y = response.from_axis(block.invert(left / block.shares[:, -1]))
    if grid := response.grid:
        inside = y.clip(response.low + grid.step / 4, response.high - grid.step / 4)
        y = grid.point(grid.nearest(inside))
    return np.where((q >= 0) & (q <= 1), y.clip(floor, ceiling), np.nan)
