"""The reference posteriors, from numerical integration, and how draws are held to them."""

import json
from pathlib import Path

import numpy as np
from arviz_stats.base import array_stats

from stepdensity.models import SimpleRandomDensity

_FILE = Path(__file__).parents[1] / "reference" / "simple_densities.json"
CASES = {case["name"]: case for case in json.loads(_FILE.read_text())["cases"]}

# About 2,000 comparisons are made in all; one passes 4.5 standard errors once in 150,000.
MAX_ERRORS = 4.5
MIN_ESS = 400


def prior_of(case):
    cov = case["cov"] if "cov" in case else np.diag(case["variances"])
    return SimpleRandomDensity(case["edges"], case["mu"], cov)


def worst_error(heights, case):
    """Return the largest miss of a mean or standard deviation, in Monte Carlo standard errors."""
    by_bin = np.moveaxis(np.asarray(heights), -1, 0)
    assert array_stats.ess(by_bin, method="bulk").min() > MIN_ESS
    estimates = {"mean": by_bin.mean(axis=(1, 2)), "sd": by_bin.std(axis=(1, 2), ddof=1)}
    return max(
        np.max(np.abs(estimate - case[name]) / array_stats.mcse(by_bin, method=name))
        for name, estimate in estimates.items()
    )
