"""How often answers about ends, tails, tiny samples and modes are right.

    uv run python benchmarks/tails.py

It rewrites one table of docs/accuracy.md.
"""

import argparse
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from tables import publish

import stepdensity as sd
from stepdensity.models.arrays import Floats

type Check = Callable[[sd.Fit, Floats], Any]


class Case(NamedTuple):
    """A way to sample, and things to ask of each fit. A check's results are averaged."""

    name: str
    sample: Callable[[np.random.Generator], Floats]
    checks: dict[str, Check]
    options: dict[str, Any] = {}  # noqa: RUF012


def covers(ask: Callable[[sd.Fit], sd.Estimate], truth: float) -> Check:
    return lambda fit, _: (answer := ask(fit)).lower <= truth <= answer.upper


def of(law: Any, n: int) -> Callable[[np.random.Generator], Floats]:
    return lambda rng: law.rvs(n, random_state=rng)


def quantile(law: Any, q: float) -> dict[str, Check]:
    return {f"the {100 * q:g}% quantile covers": covers(lambda fit: fit.quantile(q), law.ppf(q))}


def moments(law: Any) -> dict[str, Check]:
    return {
        "the mean covers": covers(sd.Fit.mean, law.mean()),
        "the std covers": covers(sd.Fit.std, law.std()),
    }


def std_below(ratio: float) -> Check:
    return lambda fit, x: fit.std().upper < ratio * x.std()


def like_student(fit: sd.Fit, x: Floats) -> bool:
    ratio = np.ptp(fit.mean()) / np.ptp(stats.t.interval(0.95, x.size - 1, scale=stats.sem(x)))
    return bool(0.5 < ratio < 2)


def sure_modes(count: int) -> Check:
    return lambda fit, _: sum(mode.probability > 0.9 for mode in fit.modes()) == count


def stop_loss(fit: sd.Fit) -> sd.Estimate:
    return fit.expectation(lambda x: np.maximum(x - RETENTION, 0))


NORMAL, EXPONENTIAL, STUDENT = stats.norm(), stats.expon(), stats.t(3)
GAMMA, BETA, LOGNORMAL = stats.gamma(0.3), stats.beta(0.3, 5), stats.lognorm(2)
PARETO, HEAVIER = stats.pareto(1.5), stats.pareto(1.16)
RETENTION = PARETO.ppf(0.99)
FINITE = {
    "the std's upper limit is finite": std_below(np.inf),
    "it is under twice the sample's": std_below(2),
}
CASES = [
    Case(
        "15 of N(1.5, 1), all positive",
        of(stats.truncnorm(-1.5, np.inf, 1.5), 15),
        {"P(X ≤ 0) covers": covers(lambda fit: fit.probability(None, 0), NORMAL.cdf(-1.5))},
    ),
    Case("500 of Gamma(0.3)", of(GAMMA, 500), quantile(GAMMA, 0.01)),
    Case("500 of Beta(0.3, 5), bounded", of(BETA, 500), quantile(BETA, 0.01), {"bounds": (0, 1)}),
    Case(
        "500 of Pareto(1.5)",
        of(PARETO, 500),
        {"stop-loss above the 99% quantile covers": covers(stop_loss, 2 / np.sqrt(RETENTION))}
        | quantile(PARETO, 0.9999),
    ),
    Case(
        "3,000 of Pareto(1.16)",
        of(HEAVIER, 3000),
        {
            "the mean covers": covers(sd.Fit.mean, HEAVIER.mean()),
            "the std's upper limit is infinite": lambda fit, _: np.isinf(fit.std().upper),
        },
    ),
    Case("100 of lognormal(σ = 2)", of(LOGNORMAL, 100), moments(LOGNORMAL)),
    Case(
        "200 of Student's t, 3",
        of(STUDENT, 200),
        moments(STUDENT) | quantile(STUDENT, 0.999) | quantile(STUDENT, 0.9999),
    ),
    Case("100 exponential", of(EXPONENTIAL, 100), FINITE | quantile(EXPONENTIAL, 0.9999)),
    Case("30 normal", of(NORMAL, 30), FINITE | moments(NORMAL) | quantile(NORMAL, 0.9999)),
    *(
        Case(
            f"{n} normal",
            of(NORMAL, n),
            moments(NORMAL) | {"the mean's interval is half to twice Student's": like_student},
        )
        for n in (2, 3, 5)
    ),
    Case(
        "1,000 uniform hours",
        of(stats.uniform(0, 24), 1000),
        {"no mode is above 0.9": sure_modes(0)},
        {"period": 24},
    ),
    Case(
        "6,000 on steps of 0.1, 0.8, 0.1",
        lambda rng: rng.choice(3, 6000, p=[0.1, 0.8, 0.1]) + rng.random(6000),
        {"one mode is above 0.9": sure_modes(1)},
    ),
]


def shares(case: Case, seeds: range, method: str) -> pd.Series:
    results = []
    for seed in seeds:
        rng = np.random.default_rng([zlib.crc32(case.name.encode()), seed])
        fit = sd.fit(x := case.sample(rng), method=method, seed=rng, **case.options)
        results.append({name: float(check(fit, x)) for name, check in case.checks.items()})
    return pd.DataFrame(results).mean()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=200)
    parser.add_argument("--method", default="laplace")
    options = parser.parse_args()
    seeds = range(1000, 1000 + options.samples)  # the prior was developed on lower ones
    rows = {case.name: shares(case, seeds, options.method) for case in CASES}
    table = pd.concat(rows, names=["sample", "outcome"]).to_frame("share of samples")
    publish("accuracy.md", {"tails": table})
