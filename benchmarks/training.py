"""Random densities on which the hyperpriors are fitted. None of them is in `suites`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats
from suites import Truth, single

from stepdensity.models.arrays import Floats

type Generator = np.random.Generator

SIZES = 100, 100, 1_000, 100, 1_000, 10_000, 10_000


def _between(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _one_of(rng: Generator, *makers: Callable[[], Any]) -> Any:
    return makers[rng.integers(len(makers))]()


def _bell(rng: Generator) -> Truth:
    return single(
        _one_of(
            rng,
            lambda: stats.t(_between(rng, 3.5, 100)),
            lambda: stats.gennorm(_between(rng, 1.4, 4)),
            lambda: stats.skewnorm(rng.uniform(-4, 4)),
            lambda: stats.pearson3(rng.uniform(-1.1, 1.1)),
            lambda: stats.genlogistic(_between(rng, 0.4, 5)),
            lambda: stats.exponnorm(_between(rng, 0.3, 3)),
            lambda: stats.loggamma(_between(rng, 1.2, 30)),
            lambda: stats.powernorm(_between(rng, 0.5, 3)),
            lambda: stats.jf_skew_t(_between(rng, 2, 8), _between(rng, 2, 8)),
        )
    )


def _positive(rng: Generator) -> Truth:
    law = _one_of(
        rng,
        lambda: stats.gamma(_between(rng, 1, 8)),
        lambda: stats.lognorm(_between(rng, 0.25, 1.1)),
        lambda: stats.nakagami(_between(rng, 0.5, 3)),
        lambda: stats.burr12(_between(rng, 1.5, 5), _between(rng, 1.2, 4)),
        lambda: stats.lomax(_between(rng, 2.5, 12)),
        lambda: stats.fatiguelife(_between(rng, 0.3, 1)),
        lambda: stats.exponweib(_between(rng, 1, 3), _between(rng, 1, 3)),
        lambda: stats.truncnorm(rng.uniform(-2, 1), np.inf),
    )
    return single(law, law.support()[0], None)


def _bounded(rng: Generator) -> Truth:
    def beta(most: float) -> Any:
        return stats.beta(_between(rng, 1, most), _between(rng, 1, most))

    parts = _one_of(
        rng,
        lambda: [beta(7)],
        lambda: [stats.bradford(_between(rng, 0.5, 10))],
        lambda: [stats.johnsonsb(rng.uniform(-1, 1), _between(rng, 0.7, 2))],
        lambda: [beta(25) for _ in range(rng.integers(2, 4))],
    )
    return Truth(_weighted(rng, parts), (0, 1) if rng.random() < 0.7 else (None, None))


def _normals(rng: Generator) -> Truth:
    apart, unequal = _between(rng, 0.6, 3), _between(rng, 0.2, 1.2)
    size = rng.choice([2, 2, 2, 3, 3, 4, 6])
    laws = [stats.norm(rng.normal(0, apart), rng.lognormal(-0.4, unequal)) for _ in range(size)]
    return Truth(_weighted(rng, laws))


def _peaks(rng: Generator) -> Truth:
    def peak() -> Any:
        place = {"loc": rng.normal(0, 2), "scale": rng.lognormal(-0.5, 0.7)}
        return _one_of(
            rng,
            lambda: stats.logistic(**place),
            lambda: stats.t(6, **place),
            lambda: stats.pearson3(rng.uniform(-1.3, 1.3), **place),
            lambda: stats.gennorm(_between(rng, 1, 3), **place),
        )

    return Truth(_weighted(rng, [peak() for _ in range(rng.integers(2, 4))]))


def _angular(rng: Generator) -> Truth:
    def sharp() -> Any:
        place = {"loc": rng.normal(0, 0.7), "scale": rng.lognormal(0.3, 0.4)}
        return _one_of(
            rng,
            lambda: stats.triang(rng.uniform(0.05, 0.95), **place),
            lambda: stats.trapezoid(*np.sort(rng.random(2)), **place),
            lambda: stats.laplace_asymmetric(_between(rng, 0.6, 1.7), place["loc"], 0.5),
            lambda: stats.uniform(**place),
            lambda: stats.halfnorm(**place),
        )

    laws = _one_of(
        rng, lambda: [sharp()], lambda: [sharp(), sharp()], lambda: [sharp(), stats.t(10)]
    )
    jumps = any(law.dist.name in ("uniform", "halfnorm") for law in laws)
    return Truth(_weighted(rng, laws), continuous=not jumps)


def _weighted(rng: Generator, laws: list[Any]) -> list[tuple[float, Any]]:
    return list(zip(rng.dirichlet(np.full(len(laws), 3)), laws, strict=True))


KINDS = {
    "bell": _bell,
    "normals": _normals,
    "positive": _positive,
    "angular": _angular,
    "bounded": _bounded,
    "peaks": _peaks,
}
_TURNS = [*KINDS, "bell", "normals"]


def training_sample(index: int) -> tuple[str, Truth, Floats]:
    """Return a kind of density, a random one of that kind, and a sample from it."""
    rng, kind = np.random.default_rng([7, index]), _TURNS[index % len(_TURNS)]
    truth = KINDS[kind](rng)
    return kind, truth, truth.sample(SIZES[index % len(SIZES)], rng)
