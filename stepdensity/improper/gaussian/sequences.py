"""Two constructions of one Poisson process of infinite Gaussian sequences."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln

from stepdensity.improper.events import Events
from stepdensity.improper.family import check_integer, check_real, check_scale
from stepdensity.improper.gaussian.mixture import Gaussian
from stepdensity.improper.gaussian.points import draw_points
from stepdensity.improper.regions import Box, Shell, check_points
from stepdensity.models.arrays import Floats, Seed


def version_one(
    family: Gaussian, region: Box | Shell, length: int, *, scale: float = 1.0, seed: Seed = None
) -> Events:
    """Simulate sequences that are independent N(θ, σ²) values, given Poisson points (θ, σ).

    Parameters
    ----------
    family : Gaussian
    region : Box or Shell
        A test set, which selects sequences by their first n values.
    length : int
        How many values of each sequence to return.
    scale, seed
        As for `Family.simulate`.
    """
    _check_length(family, length)
    rng = np.random.default_rng(seed)
    start = family.simulate(region, scale=scale, seed=rng)
    theta, sigma = start.parameters["theta"][:, None], start.parameters["sigma"][:, None]
    rest = rng.normal(theta, sigma, (len(start), length - family.n))
    return Events(np.hstack([start.y, rest]), start.parameters)


def version_two(
    family: Gaussian, region: Box | Shell, length: int, *, scale: float = 1.0, seed: Seed = None
) -> Events:
    """Simulate the sequences of `version_one` without any parameters.

    Pairs come from the intensity cₚ/|y₁ − y₂|ᵖ, and the Gosset rule extends them. The arguments
    are those of `version_one`, with n = 2.
    """
    _check_length(family, length)
    if family.n != 2:
        raise ValueError(f"version II starts from pairs: use n=2 and a set of pairs; got {family}")
    family.check_test_set(region)
    rng, p = np.random.default_rng(seed), family.p
    log_constant = np.log(check_scale(scale) * pair_constant(p) / 2 ** (p / 2))  # |y₁ − y₂| = √2 r
    pairs, r = draw_points(region, 2, p, log_constant, rng)
    return Events(_extend(pairs, r, p, length, rng), {})


def pair_constant(p: float) -> float:
    """Return cₚ = 2^(p−2) Γ(p/2)/√π, for which μ₂(dy) = cₚ dy/|y₁ − y₂|ᵖ. The slides omit it."""
    check_real(p, "p")
    if p <= 0:
        raise ValueError(f"pairs have a finite intensity only if p > 0; got {p}")
    return float(2.0 ** (p - 2) * np.exp(gammaln(p / 2)) / np.sqrt(np.pi))


def gosset_rule(family: Gaussian, y: ArrayLike, length: int, *, seed: Seed = None) -> Floats:
    """Extend sequences of shape (..., n) to `length` values, one value at a time.

    The rule is yₙ₊₁ = ȳₙ + sₙ εₙ √((n² − 1)/(n(n + p − 2))), where sₙ² = Σ(yᵢ − ȳₙ)²/(n − 1) and
    the εₙ are independent Student-t variables on n + p − 2 degrees of freedom.
    """
    _check_length(family, length)
    r = family.posterior(y).r
    return _extend(check_points(y, family.n), r, family.p, length, np.random.default_rng(seed))


def _extend(y: Floats, r: Floats, p: float, length: int, rng: np.random.Generator) -> Floats:
    mean, values = y.mean(axis=-1), list(np.moveaxis(y, -1, 0))
    for n in range(y.shape[-1], length):
        df, s = n + p - 2, r / np.sqrt(n - 1)
        step = s * rng.standard_t(df, np.shape(mean)) * np.sqrt((n**2 - 1) / (n * df))
        values.append(mean + step)
        mean, r = mean + step / (n + 1), np.hypot(r, step * np.sqrt(n / (n + 1)))
    return np.stack(values, axis=-1)


def _check_length(family: Gaussian, length: int) -> None:
    if not isinstance(family, Gaussian):
        raise TypeError(f"family must be a Gaussian; got {family!r}")
    check_integer(length, "length", least=family.n)
