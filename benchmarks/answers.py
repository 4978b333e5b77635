"""How often intervals hold the truth, and how often modes and differences are found falsely."""

import argparse
from collections import defaultdict
from typing import Any

import numpy as np
from scipy import stats

import stepdensity as sd

TRUTHS = {
    "normal": stats.norm(),
    "Gumbel": stats.gumbel_r(),
    "gamma, 2": stats.gamma(2),
    "lognormal": stats.lognorm(1),
    "Student t, 3": stats.t(3),
    "uniform": stats.uniform(),
}
QUANTILES = np.array([0.05, 0.25, 0.5, 0.75, 0.95, 0.99])
TAILS = np.array([0.1, 0.05, 0.01])


def holds(estimate: sd.Estimate, truth: Any) -> Any:
    return (estimate.lower <= truth) & (truth <= estimate.upper)


def coverage(truth: Any, n: int, rng: np.random.Generator, method: str) -> dict[str, Any]:
    """Fit two samples, the first moved and stretched, and say which intervals hold."""
    shift, stretch = 0.3 * (truth.ppf(0.75) - truth.ppf(0.25)), 1.2
    a = sd.fit(shift + stretch * truth.rvs(n, random_state=rng), method=method, seed=rng)
    b = sd.fit(truth.rvs(n, random_state=rng), method=method, seed=rng)
    x, cuts, difference = truth.ppf(QUANTILES), truth.isf(TAILS), sd.compare(a, b)
    greater = truth.cdf(shift + stretch * truth.ppf((np.arange(20_000) + 0.5) / 20_000)).mean()
    sides = (a, shift, stretch), (b, 0, 1)
    quantiles = np.array([holds(f.quantile(QUANTILES), s + t * x) for f, s, t in sides])
    return {
        **{f"{q:.0%} quantile": quantiles[:, i] for i, q in enumerate(QUANTILES)},
        "tail probabilities": [holds(f.probability(s + t * cuts), TAILS) for f, s, t in sides],
        "mean": [holds(f.mean(), s + t * truth.mean()) for f, s, t in sides],
        "quantile shifts": holds(difference.quantile(QUANTILES), shift + (stretch - 1) * x),
        "P(A > B)": holds(difference.probability_greater(), greater),
    }


def false_alarms(truth: Any, n: int, rng: np.random.Generator, method: str) -> dict[str, Any]:
    """Fit two samples of one unimodal distribution, and say what is claimed of them."""
    fits = [sd.fit(truth.rvs(n, random_state=rng), method=method, seed=rng) for _ in range(2)]
    return {
        "second mode above 0.9": [sum(m.probability > 0.9 for m in f.modes()) > 1 for f in fits],
        "said to differ": bool(sd.compare(*fits).regions()),
    }


def report(trial: Any, n: int, replicates: int, method: str) -> None:
    """Print the rate of each outcome for each distribution, and overall with its standard error."""
    rates = defaultdict(list)
    for i, truth in enumerate(TRUTHS.values()):
        for replicate in range(replicates):
            rng = np.random.default_rng([n, i, replicate])
            for name, outcomes in trial(truth, n, rng, method).items():
                rates[name].append(np.mean(outcomes))
    print(f"\n| n = {n:,} | {' | '.join(TRUTHS)} | all |\n|{'---|' * (len(TRUTHS) + 2)}")
    for name, values in rates.items():
        cells = [f"{rate:.0%}" for rate in np.reshape(values, (len(TRUTHS), -1)).mean(axis=1)]
        overall = f"{np.mean(values):.1%} ± {stats.sem(values):.1%}"
        print(f"| {name} | {' | '.join(cells)} | {overall} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=100, help="pairs for each distribution")
    parser.add_argument("--method", default="laplace")
    options = parser.parse_args()
    for trial, n in [(false_alarms, 1000), (coverage, 200), (coverage, 5000)]:
        report(trial, n, options.replicates, options.method)
