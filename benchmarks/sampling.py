"""`sample` beside a plain PyMC model: smallest bulk ESS per CPU second, at k = 100.

Both sides run nutpie for 4 × 1,000 draws and the same diagnostics. Compiling is left out.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import nutpie
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from scipy.stats import beta

from stepdensity.inference import diagnose, sample
from stepdensity.models import SimpleRandomDensity, gaussian_covariance, matern_covariance
from stepdensity.threads import one_blas_thread

EDGES = np.linspace(0, 1, 101)
MASSES = np.mean([np.diff(beta(*ab).cdf(EDGES)) for ab in [(1, 10), (10, 10), (30, 5)]], axis=0)
COVARIANCES = {
    "Example 4.1": gaussian_covariance(EDGES, rho=0.05, theta=22_000),
    "Matérn 5/2": matern_covariance(EDGES, rho=1.0, length=0.2),
}


def compile_plain(prior: SimpleRandomDensity) -> Any:
    """A flat Dirichlet on the masses, with the lognormal and the likelihood as Potentials."""
    with pm.Model() as model:
        masses = pm.Dirichlet("masses", np.ones(prior.k))
        logs = pt.log(pm.Deterministic("heights", masses / prior.widths))
        normal = pm.MvNormal.dist(np.array(prior.mu), chol=np.linalg.cholesky(prior.cov))
        pm.Potential("lognormal", pm.logp(normal, logs) - logs.sum())
        pm.Potential("likelihood", pm.Data("counts", np.zeros(prior.k)) @ logs)
    return nutpie.compile_pymc_model(model)


def run_plain(compiled: Any, counts: np.ndarray) -> xr.DataTree:
    with one_blas_thread():
        bound = compiled.with_data(counts=counts)
        idata = nutpie.sample(bound, draws=1000, chains=4, cores=1, seed=1, progress_bar=False)
        idata.attrs["min_ess"] = diagnose(idata).min_ess
    return idata


def ess_per_second(run: Callable[[], xr.DataTree]) -> float:
    start = time.process_time()
    return run().attrs["min_ess"] / (time.process_time() - start)


def main() -> None:
    print("| prior | n | plain PyMC model | `sample` | ratio |")
    print("|---" * 5 + "|")
    for name, cov in COVARIANCES.items():
        prior = SimpleRandomDensity(EDGES, 1.0, cov)
        compiled = compile_plain(prior)
        sample(prior, draws=50, seed=1, check=False)  # compiles
        for n in (10**3, 10**6):
            counts = np.random.default_rng(1).multinomial(n, MASSES).astype(float)
            plain = ess_per_second(partial(run_plain, compiled, counts))
            ours = ess_per_second(partial(sample, prior, counts, seed=1))
            print(
                f"| {name} | {n:,} | {plain:,.0f} | {ours:,.0f} | {ours / plain:.1f} |", flush=True
            )


if __name__ == "__main__":
    main()
