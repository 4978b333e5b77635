"""Refit the automatic prior's odds and its discrepancy, on the random densities of `training`.

    uv run python benchmarks/hyperpriors.py

Each sample's submodels are weighed once, and their posteriors kept as Gaussians at the modes. The
hyperpriors then only weigh these, so they are cheap to fit. They minimise the log of the error plus
a proper score of the band. `--write` puts them in stepdensity/priors/automatic/hyperpriors.py.
"""

import argparse
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import minimize
from scipy.special import ndtr, softmax
from suites import Truth
from threadpoolctl import threadpool_limits
from training import training_sample

from stepdensity.models import Likelihood, Observations
from stepdensity.models.arrays import Floats
from stepdensity.priors.automatic import AutomaticPrior, discrepancy, hyperpriors
from stepdensity.priors.automatic.evidence import Weighed
from stepdensity.priors.automatic.search import search

# The others are references, or belong to data of other kinds: circles, buckets and censoring.
FITTED = [
    *("very smooth", "smooth", "rough", "uneven", "normals", "similar normals", "another normal"),
    *("flat", "exponential", "normal", "hyperbolic", "Gumbel", "gamma"),
    *("plain axis with powers", "log axis", "shifted log axis", "slope's log axis", "asinh axis"),
    *("cliff", "slope", "jump", "kink"),
]
LEVELS = (np.arange(40) + 0.5) / 40
LIMIT = 3.0  # of the log odds: what these densities do not need, others may
SHRINKAGE = 0.2  # of the log odds, toward zero
# Set so that bands hold the truth about 95% of the time. Small samples need the higher cost.
MISS_COSTS = {100: 3.5, 1_000: 1.5, 10_000: 1.5}
# Takes the log odds of τ at its named sizes to those at all its scales.
SIZES = np.array(
    [
        np.interp(np.log(discrepancy.SCALES), np.log(hyperpriors.DISCREPANCY_SIZES), unit)
        for unit in np.eye(len(hyperpriors.DISCREPANCY_SIZES))
    ]
)


class Case(NamedTuple):
    """One sample. The last three have the dimensions (submodel × τ, point)."""

    n: int
    traits: Floats
    log_weights: Floats
    errors: Floats
    densities: Floats
    below: Floats


def gaussians(weighed: Weighed, likelihood: Likelihood, bins: np.ndarray) -> tuple[Floats, Floats]:
    """Return the posterior mean and variance of the log masses of `bins`, for each τ."""
    mode, waves = weighed.mode, discrepancy.waves(weighed.submodel)
    masses, own = np.exp(mode.log_masses), weighed.submodel.latent.basis
    own, waves = own - masses @ own, waves - masses @ waves
    white = solve_triangular(mode.root, own.T, lower=True)
    left = waves - white.T @ (white * likelihood.n * masses @ waves)  # what the submodel leaves
    spectrum, vectors = np.linalg.eigh((waves.T * likelihood.n * masses) @ left)
    gradient = (likelihood.exact - likelihood.n * masses) @ waves @ vectors
    variances = 1 / (discrepancy.SCALES[:, None] ** -2 + spectrum.clip(0))
    left = (left[bins] @ vectors).T
    means = mode.log_masses[bins] + (variances * gradient) @ left
    return means, np.sum(white[:, bins] ** 2, axis=0) + variances @ left**2 + 1e-12


def prepare(truth: Truth, x: Floats) -> Case:
    low, high = truth.bounds
    support = -np.inf if low is None else low, np.inf if high is None else high
    observations = Observations(x := np.sort(x), x, np.ones(x.size), support)
    prior = AutomaticPrior.of(observations)
    likelihood = observations.on(prior.partition)
    found = search(prior.catalogues, likelihood)

    below = sum(weight * part.cdf(prior.edges) for weight, part in truth.parts)
    bins = np.searchsorted(below[1:-1], LEVELS)
    masses = np.diff(below)[bins]
    means, variances = np.hstack([gaussians(weighed, likelihood, bins) for weighed in found])
    scores = (np.log(masses) - means) / np.sqrt(variances)
    heights = masses / prior.partition.widths[bins]
    traits = np.array([[w.submodel.all_traits.count(name) for name in FITTED] for w in found])
    rest = [w.log_posterior for w in found] - traits @ [hyperpriors.LOG_ODDS[t] for t in FITTED]
    return Case(
        x.size,
        traits,
        rest[:, None] + [discrepancy.log_bayes_factors(weighed, likelihood) for weighed in found],
        (np.exp((means - np.log(masses)).clip(max=5)) - 1) * np.sqrt(heights / heights.mean()),
        np.exp(-(scores**2) / 2) / np.sqrt(variances * x.size),
        ndtr(scores),
    )


def weights(parameters: Floats, case: Case) -> Floats:
    odds, by_size = np.split(parameters, [len(FITTED)])
    return softmax(case.log_weights + (case.traits @ odds)[:, None] + by_size @ SIZES).ravel()


def loss(parameters: Floats, cases: list[Case]) -> tuple[float, Floats]:
    """Return the sum of the scores over samples, and its gradient."""
    total, gradient = SHRINKAGE * parameters @ parameters / 2, SHRINKAGE * parameters
    for case in cases:
        shares = weights(parameters, case)
        errors, densities, below = (shares @ own for own in case[-3:])
        misses = (1 + (np.array([below, 1 - below]) / 0.025) ** 2) ** -1  # a smoothed count
        total += np.log(errors @ errors) / 2 + np.mean(
            MISS_COSTS[case.n] * misses.sum(axis=0) - np.log(densities + 1e-3)
        )
        by_below = 2 * (misses[1] ** 2 * (1 - below) - misses[0] ** 2 * below) / 0.025**2
        slopes = case.errors @ errors / (errors @ errors)
        slopes += (
            MISS_COSTS[case.n] * case.below @ by_below - case.densities @ (1 / (densities + 1e-3))
        ) / LEVELS.size
        slopes = (shares * (slopes - shares @ slopes)).reshape(case.log_weights.shape)
        gradient += np.append(slopes.sum(axis=1) @ case.traits, SIZES @ slopes.sum(axis=0))
    return total, gradient


def describe(parameters: Floats, cases: list[Case]) -> str:
    shares = [weights(parameters, case) for case in cases]
    errors = [np.mean((own @ case.errors) ** 2) for own, case in zip(shares, cases, strict=True)]
    below = np.array([own @ case.below for own, case in zip(shares, cases, strict=True)])
    return (
        f"loss {loss(parameters, cases)[0] / len(cases):.4f}, "
        f"log error {np.log(errors).mean():.4f}, "
        f"coverage {np.mean(np.abs(below - 0.5) < 0.475):.3f}"
    )


def current() -> Floats:
    odds = [hyperpriors.LOG_ODDS[name] for name in FITTED]
    return np.array([*odds, *hyperpriors.DISCREPANCY_LOG_ODDS])


def refit(cases: list[Case]) -> Floats:
    limits = [(-LIMIT, LIMIT)] * current().size
    return minimize(loss, current(), (cases,), "L-BFGS-B", jac=True, bounds=limits, tol=1e-4).x


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=1120)
    parser.add_argument("--write", action="store_true")
    options = parser.parse_args()
    threadpool_limits(1)
    cases = [prepare(*training_sample(i)[1:]) for i in range(options.samples)]
    fitted = refit(cases)
    print(f"before: {describe(current(), cases)}\nafter:  {describe(fitted, cases)}")
    values = {
        f'"{name}":': round(odds, 1) + 0.0 for name, odds in zip(FITTED, fitted, strict=False)
    }
    values["DISCREPANCY_LOG_ODDS ="] = ", ".join(f"{odds:.1f}" for odds in fitted[len(FITTED) :])
    source = (path := Path(hyperpriors.__file__)).read_text()
    for name, value in values.items():
        print(name, value)
        source = re.sub(rf"(?m)^( *{name}) [-.\d]+(, [-.\d]+)*", rf"\1 {value}", source)
    if options.write:
        path.write_text(source)


if __name__ == "__main__":
    main()
