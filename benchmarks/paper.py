"""Time the paper's computations: choosing a partition, the evidence, and smoothing."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import stats

from stepdensity.inference import log_evidence, select_partition
from stepdensity.models import SimpleRandomDensity, gaussian_covariance
from stepdensity.smoothing import BernsteinBasis, bayes_decision, smooth_estimate


def cpu_seconds(call: Callable[[], object]) -> float:
    """Return the best of three runs, which leaves compiling out."""
    times = []
    for _ in range(3):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return min(times)


def normal_steps(k: int) -> tuple[np.ndarray, np.ndarray]:
    edges = np.linspace(-5, 5, k + 1)
    return edges, np.diff(stats.norm.cdf(edges)) / np.diff(edges)


def main() -> None:
    rng = np.random.default_rng(1)
    x = stats.truncexpon(2, scale=0.5).rvs(5000, random_state=rng)
    best = select_partition(x, bounds=(0, 1))
    edges = np.linspace(0, 1, 101)
    example = SimpleRandomDensity(edges, 1.0, gaussian_covariance(edges, 0.05, 22_000))
    smooth, points = smooth_estimate(*normal_steps(200)), rng.random(10**6)
    jobs: dict[str, Callable[[], object]] = {
        "`select_partition`, k = 2…50, n = 5,000": partial(select_partition, x, bounds=(0, 1)),
        "`select_partition`, k = 2…50, n = 10⁶": partial(
            select_partition, points**0.99, bounds=(0, 1), rho=(1e-5, 100)
        ),
        f"`log_evidence`, k = {best.k}": partial(log_evidence, best.prior, best.counts, seed=1),
        "`log_evidence`, k = 100": partial(
            log_evidence, example, np.histogram(x, edges)[0], seed=1
        ),
        "`bayes_decision`, Bernstein degree 200, k = 200": partial(
            bayes_decision, *normal_steps(200), BernsteinBasis(200, bounds=(-5, 5))
        ),
        "`smooth_estimate`, k = 200": partial(smooth_estimate, *normal_steps(200)),
        "`smooth_estimate`, k = 5,000": partial(smooth_estimate, *normal_steps(5000)),
        "its `pdf` at 10⁶ unsorted points": partial(smooth.pdf, 10 * points - 5),
        "its `ppf` at 10⁶ unsorted points": partial(smooth.ppf, points),
    }
    print("| computation | CPU seconds |\n|---|---|")
    for name, job in jobs.items():
        print(f"| {name} | {cpu_seconds(job):.3f} |")


if __name__ == "__main__":
    main()
