"""Where the walks start: a Gaussian fitted to the whole density."""

from dataclasses import dataclass, replace

import numpy as np

from stepdensity.improper.propriety.target import Target
from stepdensity.improper.propriety.walks.elbo import Approximation, Bound, Slice, standard_nodes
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
    spreads = np.repeat([0, *np.geomspace(0.1, 1e4, 11)], 20)[:, None]
    noise = spreads * rng.standard_normal((len(spreads), target.size))
    # A very wide prior's mean can lie beyond floating point.
    centre = np.where(target.is_transformed & (np.abs(target.start) > 100), 0, target.start)
    points = centre + np.concatenate([noise, np.abs(noise)])
    return next((point for point in points if np.isfinite(target.log_density(point[None]))), None)


def natural_scales(target: Target, point: Floats) -> Floats:
    """Return how far each coordinate can move, alone, before the log density bends by a nat."""
    height = target.log_density(point[None])[0]
    noticeable = 1 + 1e-10 * abs(height)
    scales = np.ones(target.size)
    for index, axis in enumerate(np.eye(target.size)):
        low, high = -60.0, (1.0 if target.is_transformed[index] else 60.0)  # powers of e
        for _ in range(9):
            middle = (low + high) / 2
            sides = target.log_density(point + np.exp(middle) * np.array([axis, -axis]))
            if abs(sides.mean() - height) < noticeable:
                low = middle
            else:
                high = middle
        if -59 < low < 59:
            scales[index] = np.exp(low)
    return scales


def free_anchor(target: Target, start: Floats, rng: np.random.Generator) -> Anchor:
    """Fit the whole density. The fit of an improper one may run away, and not converge."""
    unlimited = np.full(target.size, np.inf)
    space = Slice(target, np.arange(target.size), standard_nodes(target.size, rng), unlimited)
    fit = space.fit(_cautious(target, start), rounds=_ROUNDS)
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
        fit = space.fit(gaussian)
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


def _cautious(target: Target, point: Floats) -> Approximation:
    scales = natural_scales(target, point)
    return Approximation(
        point, np.diag(np.where(target.is_transformed, np.minimum(scales, 0.3), scales / 3))
    )
