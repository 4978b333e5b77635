"""Time the everyday features through Python and the command, and start-up against references."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import stepdensity as sd

FAITHFUL = Path(__file__).parents[1] / "examples" / "faithful.csv"
# A flat Dirichlet on the bin masses, with the lognormal density and the likelihood as Potentials.
PLAIN_SCRIPT = """
import arviz as az, numpy as np, pandas as pd, pymc as pm, pytensor.tensor as pt
from stepdensity.models import gaussian_covariance, matern_covariance
counts, _ = np.histogram(pd.read_csv({path!r})["eruptions"], 100)
edges = np.linspace(0, 1, 101)
precision = np.linalg.inv({covariance})
with pm.Model():
    log_heights = pt.log(100 * pm.Dirichlet("masses", np.ones(100)))
    gap = log_heights - 1
    pm.Potential("prior", -gap @ precision @ gap / 2 - log_heights.sum())
    pm.Potential("likelihood", counts @ log_heights)
    idata = pm.sample(nuts_sampler="nutpie", chains=4, random_seed=0, progressbar=False)
az.rhat(idata), az.ess(idata)
"""
PLAIN_PRIORS = {
    "Example 4.1's prior": "gaussian_covariance(edges, 0.05, 22_000)",
    "a Matérn prior": "matern_covariance(edges, 2, 0.2)",
}


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def process(*words: object, runs: int = 2) -> float:
    """Return the wall time of Python's fastest run, which leaves filling the caches out."""
    command = [sys.executable, *map(str, words)]
    run = partial(subprocess.run, command, check=True, capture_output=True)
    return min(seconds(run) for _ in range(runs))


def in_python(n: int, folder: Path) -> dict[str, float]:
    rng = np.random.default_rng(n)
    x, levels = rng.standard_t(5, n) + 4 * (rng.random(n) < 0.3), rng.random(10**6)
    fit, other = (sd.fit(values, seed=1) for values in (x, x + 0.1))
    points = 10 * levels - 3
    jobs = {
        "`fit`": lambda: sd.fit(x, seed=2),
        '`fit(method="laplace")`': lambda: sd.fit(x, method="laplace", seed=2),
        "`pdf`, 10⁶ points": lambda: fit.pdf(points),
        "`ppf`, 10⁶ points": lambda: fit.ppf(levels),
        "`rvs`, 10⁶ values": lambda: fit.rvs(10**6, seed=1),
        "pointwise `band`, 10⁶ points": lambda: fit.band(points),
        "simultaneous `band`, 10⁶ points": lambda: fit.band(points, kind="simultaneous"),
        "`quantile`": lambda: fit.quantile(0.99),
        "`expectation`": lambda: fit.expectation(np.square),
        "`modes`": fit.modes,
        "`summary`": fit.summary,
        "`compare`, with its band": lambda: sd.compare(fit, other).band(points[:1000]),
        "`update`, 1,000 values": lambda: fit.update(x[:1000], seed=1),
        "`plot`": fit.plot,
        "`save`": lambda: fit.save(folder / "fit.nc"),
        "`load`": lambda: sd.load(folder / "fit.nc"),
        "`dashboard`": lambda: fit.dashboard(folder / "fit.html"),
    }
    return {name: seconds(job) for name, job in jobs.items()}


def as_processes(folder: Path) -> dict[str, float]:
    rng = np.random.default_rng(0)
    groups = rng.integers(200, size=100_000)
    table = pd.DataFrame({"x": rng.gamma(2 + groups / 50), "group": groups})
    table.to_csv(folder / "groups.csv", index=False)
    command = partial(process, "-m", "stepdensity")
    faithful = "fit", FAITHFUL, "--column", "eruptions"
    grouped = "fit", folder / "groups.csv", "--column", "x", "--by", "group"
    return {
        "`import scipy.stats`": process("-c", "import scipy.stats", runs=5),
        "`import stepdensity`": process("-c", "import stepdensity", runs=5),
        "`from stepdensity import fit`": process("-c", "from stepdensity import fit", runs=5),
        "`stepdensity --help`": command("--help", runs=5),
        "the README's command": command(*faithful, "--plot", folder / "fit.png"),
        **{
            f"a plain PyMC script on the same data, with {name}": process(
                "-c", PLAIN_SCRIPT.format(path=str(FAITHFUL), covariance=covariance)
            )
            for name, covariance in PLAIN_PRIORS.items()
        },
        "`fit --method laplace`": command(*faithful, "--method", "laplace"),
        "`fit --save --dashboard`": command(
            *faithful, "--save", folder / "f.nc", "--dashboard", folder / "f.html"
        ),
        "`show`": command("show", folder / "f.nc"),
        "`fit --by`, 200 groups of 500": command(*grouped, runs=1),
        "the same, with `--method laplace`": command(*grouped, "--method", "laplace", runs=1),
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        in_python(200, folder)  # imports and compiles
        small, large = in_python(1_000, folder), in_python(10**7, folder)
        print("| in Python, seconds | n = 1,000 | n = 10⁷ |\n|---|---|---|")
        for job in small:
            print(f"| {job} | {small[job]:.3f} | {large[job]:.3f} |")
        print("\n| whole process | seconds |\n|---|---|")
        for job, time_taken in as_processes(folder).items():
            print(f"| {job} | {time_taken:.2f} |")


if __name__ == "__main__":
    main()
