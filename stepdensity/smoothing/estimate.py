"""The smooth estimate behind a fit's `pdf`: a Bayes decision that keeps each bin's probability."""

from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.linalg import block_diag
from scipy.optimize import nnls
from scipy.sparse.linalg import splu

from stepdensity.models.arrays import Floats
from stepdensity.smoothing.decision import check_step_density
from stepdensity.smoothing.spline import PIECES, SplineDensity

_CURVATURE_COST = 10.0
_LEAST_EMPHASIS = 1e-4  # a bin's weight in the loss, against the most probable bin's
_RIPPLE = 0.01  # how far the spline may stray beyond the neighbouring heights, in logs
_OVERSHOOT = 0.02  # what a bin needs to make up for falling to nothing at one of its edges
_SHEER_NATS = 5.0  # a lone drop of more, as at a bound, is drawn as a drop
_WINDOW, _MARGIN = 256, 32  # in bins; a bin's influence falls by more than half with each bin

_BERNSTEIN_GRAM = np.array([[6, 3, 1], [3, 4, 3], [1, 3, 6]]) / 30
_BENDING = np.outer([2, -4, 2], [2, -4, 2])
_BIN_LOSS = block_diag(*(p * _BERNSTEIN_GRAM + _CURVATURE_COST * _BENDING / p**3 for p in PIECES))


def smooth_estimate(
    edges: ArrayLike, mean_heights: ArrayLike, *, periodic: bool = False
) -> SplineDensity:
    """Return a smooth, positive density that gives each bin the probability that E[φ] does.

    This is the decision problem of Proposition 6.1 over mixtures of quadratic B-splines, with
    knots at the edges and five more in each bin. It departs from the paper in four ways:

    - The loss is weighted by 1/E[φ], so that the tails count.
    - Only mixtures that keep every bin's probability compete. A plain projection of the steps
      is biased by f″d²/12, which outweighs the uncertainty of a large sample.
    - Curvature has a cost, without which so fine a spline would copy the steps.
    - The weights are bounded by the neighbouring heights, so a jump does not ring.

    Parameters
    ----------
    edges : array_like, shape (k + 1,)
    mean_heights : array_like, shape (k,)
        E[φ] on each bin.
    periodic : bool
        Whether the two ends are the same point.

    Returns
    -------
    SplineDensity
        With `pdf`, `cdf`, `sf`, `ppf` and `isf`.

    Examples
    --------
    >>> smooth_estimate([0, 0.5, 1], [0.8, 1.2]).cdf([0.5, 1]).round(9)
    array([0.4, 1. ])
    """
    edges, heights = check_step_density(edges, mean_heights)
    widths, heights, k = np.diff(edges), np.maximum(heights, 1e-300), heights.size
    rises = np.abs(np.diff(np.log(heights), prepend=np.log(heights[0]), append=np.log(heights[-1])))
    sheer = (rises[1:-1] > _SHEER_NATS) & (np.maximum(rises[:-2], rises[2:]) < _SHEER_NATS / 3)
    breaks = np.r_[0, np.flatnonzero(sheer & (not periodic)) + 1, k]
    windows = []
    for first, last in pairwise(breaks):
        for start in range(first, last, _WINDOW):
            stop = min(start + _WINDOW, last)
            bins = np.arange(start - _MARGIN, stop + _MARGIN)
            bins = bins if periodic else bins[(bins >= first) & (bins < last)]
            ordinates = _decide(widths[bins % k], heights[bins % k])
            windows.append(ordinates[np.repeat((bins >= start) & (bins < stop), PIECES.size)])
    ordinates = np.concatenate(windows)
    # Wildly unequal widths cost the solver a few digits of each bin's probability.
    means = ordinates.mean(axis=1).reshape(k, -1) @ PIECES
    ordinates *= np.repeat(heights / means, PIECES.size)[:, None]
    if periodic:
        ordinates[-1, -1] = ordinates[0, 0]
    return SplineDensity(edges, ordinates.T.copy())


def _decide(widths: Floats, heights: Floats) -> Floats:
    """Return the Bernstein coefficients of each piece of the best spline: shape (pieces, 3)."""
    # Each B-spline is measured in the lowest height that it meets, and each piece in its own.
    of_piece = np.repeat(heights, PIECES.size)
    unit = _least_met(of_piece)
    to_ordinates = _bernstein_form(np.outer(widths, PIECES).ravel(), unit, of_piece)
    masses = widths * heights
    emphasis = np.maximum(masses / masses.max(), _LEAST_EMPHASIS)
    k, size = widths.size, len(_BIN_LOSS)
    layout = (np.arange(k), np.arange(k + 1))
    loss = sparse.bsr_array((emphasis[:, None, None] * _BIN_LOSS, *layout)).tocsr()
    loss.eliminate_zeros()
    means = sparse.bsr_array((np.broadcast_to(np.repeat(PIECES / 3, 3), (k, 1, size)), *layout))

    lowest, highest = (np.repeat(limit, PIECES.size) for limit in _log_limits(heights))
    lower, upper = _least_met(lowest) - np.log(unit), -_least_met(-highest) - np.log(unit)
    # With the bins' probabilities fixed, αᵀJ is constant and only the quadratic term is left.
    weights = _minimise(
        to_ordinates.T @ loss @ to_ordinates,
        means.tocsr() @ to_ordinates,
        np.exp(lower.clip(-25)),
        np.exp(upper.clip(max=25)),
    )
    ordinates = (to_ordinates @ weights).reshape(-1, 3) * of_piece[:, None]
    ordinates[:-1, 2] = ordinates[1:, 0] = np.maximum(ordinates[:-1, 2], ordinates[1:, 0])
    return np.maximum(ordinates, np.finfo(float).tiny)


def _least_met(of_piece: Floats) -> Floats:
    """Return, for each B-spline, the least value over the three pieces that it covers."""
    padded = np.pad(of_piece, 2, mode="edge")
    return np.minimum(padded[:-2], padded[2:])


def _bernstein_form(lengths: Floats, unit: Floats, of_piece: Floats) -> sparse.csr_array:
    """Return the map from B-spline weights to each piece's three Bernstein coefficients."""
    before, after = np.append(0, lengths[:-1]), np.append(lengths[1:], 0)
    left, right = lengths + before, lengths + after
    shares = [lengths / left, before / left, lengths / lengths, after / right, lengths / right]
    piece = np.arange(lengths.size)[:, None]
    rows, columns = 3 * piece + np.array([0, 0, 1, 2, 2]), piece + np.array([0, 1, 1, 1, 2])
    entries = np.stack(shares, axis=1) * (unit[columns] / of_piece[:, None])
    return sparse.csr_array((entries.ravel(), (rows.ravel(), columns.ravel())))


def _log_limits(heights: Floats) -> tuple[Floats, Floats]:
    """Return the least and the greatest log density allowed on each bin.

    These are its neighbours' heights, with room for a peak or a trough that both sides point to.
    """
    logs = np.log(heights)
    rises = np.diff(logs)
    # Beyond each end the trend goes on, and steeply, so that the spline need not flatten there.
    outer = 4 * rises[[0, -1]] if rises.size else np.zeros(2)
    rises = np.concatenate([[0, outer[0]], rises, [outer[1], 0]])
    limits = []
    for steps in (-rises, rises):
        far_left, left, right, far_right = steps[:-3], steps[1:-2], -steps[2:-1], -steps[3:]
        neighbour = -np.minimum(left, right).clip(max=0)
        turn = np.minimum(np.maximum(far_left, left), np.maximum(far_right, right)).clip(0)
        falls = -np.expm1(-left.clip(0)) - np.expm1(-right.clip(0))
        limits.append(np.maximum(neighbour + turn + _RIPPLE, _OVERSHOOT * falls))
    return logs - limits[0], logs + limits[1]


def _minimise(
    hessian: sparse.sparray, means: sparse.sparray, lower: Floats, upper: Floats
) -> Floats:
    """Minimise xᵀHx subject to `means @ x == 1` and `lower <= x <= upper`.

    One sparse solve gives the optimum without bounds. The multipliers of the bounds that get
    broken are then the solution of a small non-negative least-squares problem.
    """
    size, k = lower.size, means.shape[0]
    system = splu(sparse.block_array([[hessian, 1e4 * means.T], [1e4 * means, None]], format="csc"))
    free = system.solve(np.append(np.zeros(size), np.full(k, 1e4)))[:size]
    x, limits = free, np.append(lower, -upper)
    held, responses = np.zeros(0, dtype=int), np.zeros((size, 0))
    while (broken := np.setdiff1d(np.flatnonzero(np.append(x, -x) < limits - 1e-9), held)).size:
        pushes = np.zeros((size + k, broken.size), order="F")
        pushes[broken % size, np.arange(broken.size)] = np.where(broken < size, 1, -1)
        held, responses = (
            np.append(held, broken),
            np.hstack([responses, system.solve(pushes)[:size]]),
        )
        signs = np.where(held < size, 1, -1)
        coupling = signs[:, None] * responses[held % size]
        scale = np.sqrt(coupling.diagonal())
        # Bounds that say the same thing make the coupling singular.
        spectrum, vectors = np.linalg.eigh((coupling + coupling.T) / 2 / scale / scale[:, None])
        roots = np.sqrt(spectrum.clip(1e-11))
        shortfall = (limits[held] - signs * free[held % size]) / scale
        root, target = (vectors * roots).T, shortfall @ vectors / roots
        x = free + responses @ (nnls(root, target, maxiter=30 * held.size)[0] / scale)
    return x.clip(lower, upper)
