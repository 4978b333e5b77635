"""Where the walks start: a Gaussian fitted to the whole density."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from stepdensity.improper.propriety.target import BUMP, Target
from stepdensity.improper.propriety.walks import arrowhead
from stepdensity.improper.propriety.walks.elbo import Approximation, Bound, Slice, standard_nodes
from stepdensity.improper.propriety.walls import Walls
from stepdensity.models.arrays import Floats

_ROUNDS = 40
_MAX_ROUNDING = 1e-4


@dataclass(frozen=True)
class Anchor:
    """A Gaussian, and the slice of all coordinates on which it was fitted."""

    space: Slice
    fit: Bound


def find_start(target: Target, rng: np.random.Generator) -> Floats | None:
    """Return the model's initial point or, if the density vanishes there, one where it does not."""
    spreads = np.repeat([0, *np.geomspace(0.1, 1e9, 21)], 20)[:, None]
    spreads = np.where(target.is_transformed | target.is_discrete, 2 * np.log1p(spreads), spreads)
    noise = spreads * rng.standard_normal((len(spreads), target.size))
    # A very wide prior's mean can lie beyond floating point.
    centre = np.where(target.is_transformed & (np.abs(target.start) > 100), 0, target.start)
    points = centre + np.stack([noise, np.abs(noise)], axis=1).reshape(-1, target.size)
    points = np.where(
        target.is_discrete, points.round().clip(target.lowest, target.highest), points
    )
    return next((point for point in points if np.isfinite(target.log_density(point[None]))), None)


def natural_scales(target: Target, point: Floats) -> Floats:
    """Return how far each coordinate can move, alone, before the log density bends by a nat."""
    height = target.log_density(point[None])[0]
    noticeable = 1 + 1e-10 * abs(height)
    scales = np.ones(target.size)
    for index in range(target.dense):
        low, high = -60.0, (1.0 if target.is_transformed[index] else 60.0)  # powers of e
        for _ in range(9):
            middle = (low + high) / 2
            sides = target.along(point, index, point[index] + np.exp(middle) * np.array([1, -1]))
            if abs(sides.mean() - height) < noticeable:
                low = middle
            else:
                high = middle
        if -59 < low < 59:
            scales[index] = np.exp(low)
    for block in target.blocks:  # local elements take the scale of their vector's first
        at = block.coordinates.ravel()
        scales[at[at >= target.dense]] = scales[at[:1]]
    return np.where(target.is_discrete, 3 * BUMP, scales)


def free_anchor(target: Target, start: Floats, rng: np.random.Generator) -> Anchor:
    """Fit the whole density. The fit of an improper one may run away, and not converge."""
    gaussian, unlimited = _cautious(target, start), np.full(target.size, np.inf)
    walls = _walls_near(target, gaussian, rng)
    space = Slice(target, walls, np.arange(target.size), standard_nodes(target, rng), unlimited)
    fit = space.fit(gaussian, rounds=_ROUNDS, tolerance=_tolerance(target))
    if not walls and fit.objective > -np.inf and (walls := _walls_near(target, fit.gaussian, rng)):
        space = replace(space, walls=walls)
        fit = space.fit(fit.gaussian, rounds=_ROUNDS, tolerance=_tolerance(target))
    # A fit that runs away also comes to rest, once rounding hides the way on.
    blurred = space.rounding(fit.gaussian) + space.noise(fit.gaussian) > _MAX_ROUNDING
    return Anchor(space, replace(fit, converged=fit.converged and not blurred))


def restrained_anchor(free: Anchor, start: Floats) -> Anchor:
    """Fit the density near the start, under restraints that stop the fit running away."""
    target = free.space.target
    gaussian = _cautious(target, start)
    for _ in range(2):  # the scales at the start are only a first guess
        scales = natural_scales(target, gaussian.mean)
        reach = np.where(target.is_transformed, 1.0, 3 * scales)
        space = replace(free.space, reach=reach, tether=start, grip=1.0)
        fit = space.fit(gaussian, tolerance=_tolerance(target))
        if (
            not fit.converged
            or np.abs(fit.gaussian.mean - start)[target.is_transformed].max(initial=0) > 100
        ):
            fit = space.assess(gaussian)  # it ran away even so: leave room for a walk
            break
        gaussian = fit.gaussian
    return Anchor(replace(space, grip=0.0), fit)


def held_anchor(free: Anchor, point: Floats) -> Anchor:
    """Start at a point, and hold its scale parameters there, in case several can run away."""
    target = free.space.target
    reach = np.where(target.is_transformed, 0.1, 3 * natural_scales(target, point))
    space = replace(free.space, reach=reach, tether=point, grip=1.0 * target.is_transformed)
    return Anchor(space, space.assess(_cautious(target, point)))


def looseness(anchor: Anchor) -> Floats:
    """Return how far each element of a long flat vector can move, in widths, if the rest follow.

    The anchor takes such elements as independent, so it cannot see a ridge among them. A step of
    inverse iteration on the curvature finds one.
    """
    space, fit, target = anchor.space, anchor.fit, anchor.space.target
    is_flat = np.array([not block.has_proper_prior for block in target.block_of])
    if not is_flat[target.dense :].any():
        return np.ones(target.size)

    def curvature(direction: Floats) -> Floats:
        length = np.linalg.norm(direction) + 1e-300
        step = arrowhead.times(fit.gaussian.factor, direction[None] / length)[0]
        moved = replace(fit.gaussian, mean=fit.gaussian.mean + step)
        return length * (fit.shift - space.assess(moved).shift)

    operator = LinearOperator((target.size, target.size), curvature, dtype=float)
    response = np.abs(cg(operator, space.nodes[0], rtol=1e-3, maxiter=100)[0])
    return np.where(is_flat, np.fmax(response / np.median(response) / 10, 1), 1)


def _walls_near(target: Target, gaussian: Approximation, rng: np.random.Generator) -> Walls:
    spreads = np.geomspace(1, 1e3, 40)[:, None]
    spreads = np.where(target.is_transformed, 1 + np.log(spreads), spreads * gaussian.widths)
    probes = gaussian.mean + spreads * rng.standard_normal(spreads.shape)
    return Walls(target, gaussian.mean, probes)


def _cautious(target: Target, point: Floats) -> Approximation:
    scales = natural_scales(target, point)
    widths = np.where(target.is_transformed, np.minimum(scales, 0.3), scales / 3)
    return Approximation(point, arrowhead.from_diagonal(widths, target.dense))


def _tolerance(target: Target) -> Callable[[float], float]:
    """Return the nats that an anchor may fall short by: local coordinates converge slowly."""
    return lambda _: 0 if target.dense == target.size else 0.01
