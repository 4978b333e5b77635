"""The PyMC model of one event against the formula for μ₀(A), and the cost of each route."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import pymc as pm

from stepdensity.improper import (
    Bernoulli,
    Box,
    ExponentialRatio,
    Gaussian,
    Ratios,
    Shell,
    Successes,
)

EVENTS = 10_000
CASES = {
    "Gaussian, n = 2, box": (Gaussian(2), Box([(0, 1), (2, 3)])),
    "Gaussian, n = 3, box touching the diagonal": (Gaussian(3), Box([(-1, 0), (0, 1), (-1, 1)])),
    "Gaussian, n = 2, shell": (Gaussian(2), Shell((0, 1), (1, 2))),
    "Gaussian, n = 50, p = 3, unbounded shell": (Gaussian(50, 3), Shell((0, 1), (1, None))),
    "Bernoulli, n = 5, 1 or 2 successes": (Bernoulli(5), Successes([1, 2])),
    "Bernoulli, n = 50, 1 or 49 successes": (Bernoulli(50), Successes([1, 49])),
    "ratio, q = 0, box": (ExponentialRatio(0), Box([(1, 2), (1, 3)])),
    "ratio, q = 1, wedge": (ExponentialRatio(1, pm.LogNormal.dist()), Ratios((0.5, 2), x=(1, 3))),
}


def timed(call: Callable[[], Any]) -> tuple[Any, float]:
    start = time.process_time()
    return call(), time.process_time() - start


def main() -> None:
    print(
        "| test set | error in log μ₀ | standard error | divergences | formula, CPU s "
        f"| {EVENTS:,} exact events, CPU s | compile, NUTS and bridge, CPU s |"
    )
    print("|---" * 7 + "|")
    for name, (family, region) in CASES.items():
        mass, formula = timed(partial(family.mu0, region))
        _, exact = timed(partial(family.simulate, region, scale=EVENTS / mass, seed=1))
        idata, model = timed(partial(family.sample, region, seed=1))
        row = idata["comparison"].isel(quantity=0)
        print(
            f"| {name} | {(row['estimate'] - row['reference']).item():+.4f} "
            f"| {row['error'].item():.4f} | {idata.attrs['divergences']} "
            f"| {formula:.3f} | {exact:.3f} | {model:.1f} |"
        )


if __name__ == "__main__":
    main()
