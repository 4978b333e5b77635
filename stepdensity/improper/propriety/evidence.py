"""Estimate log μ₀ of a model in which no divergence was found, or say why that is unsafe."""

from typing import Any

import numpy as np

from stepdensity.improper.propriety.target import SMALL
from stepdensity.improper.propriety.walks import arrowhead
from stepdensity.improper.propriety.walks.anchor import Anchor
from stepdensity.improper.propriety.walks.walk import Walk
from stepdensity.inference.bridge import LogEstimate, bridge_sampling
from stepdensity.inference.diagnostics import diagnose
from stepdensity.inference.samplers.internals import Function
from stepdensity.inference.samplers.nuts import run_nuts
from stepdensity.models.arrays import Floats

MAX_SE = 0.05
TOO_MANY = "there are too many parameters for bridge sampling"
_NEGLIGIBLE = np.log(0.01)
_RUNS: tuple[dict[str, Any], ...] = (
    {"draws": 1000, "target_accept": 0.9, "maxdepth": 6},
    {"draws": 2500, "target_accept": 0.97, "maxdepth": 6},
)


class UntrustedError(Exception):
    """No estimate can be vouched for; the message says why."""


def estimate_log_mu0(
    anchors: list[Anchor], walks: list[Walk], rng: np.random.Generator
) -> LogEstimate:
    """Sample from the first anchor, and bridge, if the draws cover all the mass that was seen."""
    target = anchors[0].space.target
    if not target.has_gradient:
        raise UntrustedError("the model has no gradient, which NUTS needs")
    if any(_is_another_mode(anchor, anchors[0]) for anchor in anchors[1:]):
        raise UntrustedError("fits from different starts disagree, so NUTS may miss a mode")
    mean, factor = anchors[0].fit.gaussian.mean, _factor(anchors[0])
    log_volume = np.log(np.diag(factor)).sum()
    whitened = _sample(anchors[0], rng)
    draws = mean + whitened @ factor.T
    try:
        estimate = bridge_sampling(
            lambda points: target.log_density(mean + points @ factor.T) + log_volume,
            whitened,
            seed=rng,
        )
    except ValueError as error:
        raise UntrustedError("bridge sampling failed") from error
    if estimate.se > MAX_SE:
        raise UntrustedError(f"its standard error is {estimate.se:.2g}")
    for walk in walks:
        furthest = (walk.sign * draws[..., walk.index]).max()
        beyond = [
            s.log_shell for s in walk.stations if walk.sign * s.gaussian.mean[walk.index] > furthest
        ]
        if max(beyond, default=-np.inf) > estimate.value + _NEGLIGIBLE + 1:
            raise UntrustedError(
                f"NUTS did not reach the mass in the tail of {target.block_of[walk.index].name}"
            )
    return estimate


def _factor(anchor: Anchor) -> Floats:
    return arrowhead.times(anchor.fit.gaussian.factor, np.eye(anchor.space.target.size)).T


def _is_another_mode(other: Anchor, best: Anchor) -> bool:
    offset = np.linalg.solve(_factor(best), other.fit.gaussian.mean - best.fit.gaussian.mean)
    return (
        float(np.linalg.norm(offset)) > 3 and other.fit.log_mass > best.fit.log_mass + _NEGLIGIBLE
    )


def _sample(anchor: Anchor, rng: np.random.Generator) -> Floats:
    """Run NUTS on the compiled density, in coordinates that the anchor whitens."""
    target, mean, factor = anchor.space.target, anchor.fit.gaussian.mean, _factor(anchor)

    def whitened(point: Floats) -> tuple[float, Floats]:
        values, gradients = target.with_gradient((mean + factor @ point)[None])
        return values[0], gradients[0] @ factor

    compiled = Function(whitened, target.size, "point")
    # The runner's own retries can take minutes on a funnel, so make one of bounded length.
    for settings in _RUNS[: None if target.size <= SMALL else 1]:
        # One core, since the compiled density is not thread-safe.
        idata = run_nuts(compiled, tune=300, seed=rng, check=False, cores=1, **settings)
        if not (problems := diagnose(idata).problems()):
            return np.asarray(idata["posterior"]["point"])
    raise UntrustedError(f"NUTS was unreliable: {'; '.join(problems)}")
