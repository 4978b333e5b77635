"""The test densities of the accuracy benchmark, and the scores of an estimate against them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import stats

from stepdensity.models.arrays import Floats


@dataclass(frozen=True)
class Truth:
    """A mixture of SciPy distributions, and the bounds that every estimator is told."""

    parts: list[tuple[float, Any]]
    bounds: tuple[float | None, float | None] = (None, None)
    continuous: bool = True

    def pdf(self, x: Floats) -> Floats:
        return sum(weight * part.pdf(x) for weight, part in self.parts)

    def sample(self, n: int, rng: np.random.Generator) -> Floats:
        sizes = rng.multinomial(n, [weight for weight, _ in self.parts])
        draws = [
            p.rvs(size, random_state=rng) for (_, p), size in zip(self.parts, sizes, strict=True)
        ]
        return rng.permutation(np.concatenate(draws))

    @cached_property
    def grid(self) -> tuple[Floats, Floats]:
        """Quadrature points that resolve every part, and their weights."""
        levels = np.linspace(1e-4, 1 - 1e-4, 1500 // len(self.parts))
        edges = np.concatenate([part.ppf(levels) for _, part in self.parts])
        edges = np.unique([*edges, *np.linspace(edges.min(), edges.max(), 1000)])
        return (edges[1:] + edges[:-1]) / 2, np.diff(edges)


def normals(*parts: tuple[float, float, float]) -> Truth:
    return Truth([(weight, stats.norm(mean, sd)) for weight, mean, sd in parts])


def single(distribution: Any, *bounds: float | None, continuous: bool = True) -> Truth:
    return Truth([(1.0, distribution)], bounds or (None, None), continuous)  # type: ignore[arg-type]


# The first ten of Marron & Wand (1992), and four densities of Marques & Pereira.
CLASSIC = {
    "normal": normals((1, 0, 1)),
    "skewed": normals((0.2, 0, 1), (0.2, 1 / 2, 2 / 3), (0.6, 13 / 12, 5 / 9)),
    "strongly skewed": normals(*[(1 / 8, 3 * ((2 / 3) ** i - 1), (2 / 3) ** i) for i in range(8)]),
    "kurtotic": normals((2 / 3, 0, 1), (1 / 3, 0, 0.1)),
    "outlier": normals((0.1, 0, 1), (0.9, 0, 0.1)),
    "bimodal": normals((0.5, -1, 2 / 3), (0.5, 1, 2 / 3)),
    "separated bimodal": normals((0.5, -1.5, 0.5), (0.5, 1.5, 0.5)),
    "skewed bimodal": normals((0.75, 0, 1), (0.25, 1.5, 1 / 3)),
    "trimodal": normals((0.45, -1.2, 0.6), (0.45, 1.2, 0.6), (0.1, 0, 0.25)),
    "claw": normals((0.5, 0, 1), *[(0.1, i / 2 - 1, 0.1) for i in range(5)]),
    "Beta(4, 2)": single(stats.beta(4, 2), 0, 1),
    "Example 4.1": Truth(
        [(1 / 3, stats.beta(a, b)) for a, b in [(1, 10), (10, 10), (30, 5)]], (0, 1)
    ),
    "Example 6.2": single(stats.truncexpon(2, scale=0.5), 0, 1),
    "triangle": single(stats.triang(0.3), 0, 1),
}

# Neither normal mixtures nor members of the automatic prior's trends.
AWKWARD = {
    "Gumbel": single(stats.gumbel_r()),
    "skew normal": single(stats.skewnorm(6)),
    "Weibull": single(stats.weibull_min(1.5), 0, None),
    "log-logistic": single(stats.fisk(3), 0, None),
    "Student t, 3": single(stats.t(3)),
    "half logistic": single(stats.halflogistic(), 0, None),
    "Laplace": single(stats.laplace()),
    "asymmetric Laplace": single(stats.laplace_asymmetric(2)),
    "trapezoid": single(stats.trapezoid(0.2, 0.6)),
    "flat top": single(stats.gennorm(5)),
    "steps": Truth(
        [(0.6, stats.uniform(0, 1)), (0.4, stats.uniform(0.3, 0.25))], (0, 1), continuous=False
    ),
    "sudden onset": Truth([(0.6, stats.logistic()), (0.4, stats.expon(1))], continuous=False),
    "line on a continuum": Truth(
        [(0.85, stats.gamma(3)), (0.15, stats.laplace(4, 0.08))], (0, None)
    ),
    "two gammas": Truth([(0.6, stats.gamma(2)), (0.4, stats.gamma(6, 5, 0.5))], (0, None)),
    "three peaks": Truth(
        [(0.3, stats.logistic(-3, 0.5)), (0.3, stats.t(5, 0, 0.15)), (0.4, stats.gumbel_r(2, 0.7))]
    ),
    "semicircle": single(stats.semicircular()),
}

# Written after the automatic prior was tuned on the two suites above.
UNSEEN = {
    "Moyal": single(stats.moyal()),
    "inverse Gaussian": single(stats.invgauss(0.5), 0, None),
    "Gompertz": single(stats.gompertz(0.3), 0, None),
    "hyperbolic secant": single(stats.hypsecant()),
    "Johnson SU": single(stats.johnsonsu(-1, 1.2)),
    "Crystal Ball": single(stats.crystalball(1.2, 5)),
    "log Laplace": single(stats.loglaplace(3.5), 0, None),
    "raised cosine": single(stats.cosine()),
    "double Weibull": single(stats.dweibull(2.2)),
    "cut-off discount": Truth(
        [(0.75, stats.weibull_min(2.5, scale=3)), (0.25, stats.uniform(1, 1))],
        (0, None),
        continuous=False,
    ),
    "two triangles": Truth([(0.5, stats.triang(0.5, 0, 2)), (0.5, stats.triang(0.2, 1.5, 4))]),
    "slow path": Truth([(0.9, stats.fisk(6)), (0.1, stats.fisk(10, scale=4))], (0, None)),
}

SUITES = {"classic": CLASSIC, "awkward": AWKWARD, "unseen": UNSEEN}


def squared_error(truth: Truth, pdf: Floats) -> float:
    """Return the integrated squared error of an estimate evaluated on `truth.grid`."""
    x, dx = truth.grid
    return float((pdf - truth.pdf(x)) ** 2 @ dx)


def band_scores(truth: Truth, lower: Floats, upper: Floats) -> tuple[float, float]:
    """Return a 95% band's coverage and interval score, both weighted by the true density."""
    x, dx = truth.grid
    f = truth.pdf(x)
    miss = np.maximum(lower - f, 0) + np.maximum(f - upper, 0)
    mass = f * dx / (f @ dx)
    return float(mass @ (miss == 0)), float(mass @ (upper - lower + 40 * miss))
