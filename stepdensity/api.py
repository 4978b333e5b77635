"""The front door: `fit` and `fit_counts`."""

from typing import Any

from stepdensity.data import tally, tally_counts
from stepdensity.results import Fit


def fit(
    x: Any,
    *,
    prior: Any = None,
    method: Any = "nuts",
    seed: Any = None,
    progressbar: Any = None,
    **options: Any,
) -> Fit:
    """Estimate the distribution of `x`."""
    return Fit.from_tally(
        tally(x, **options), prior=prior, method=method, seed=seed, progressbar=progressbar
    )


def fit_counts(counts: Any, edges: Any, **options: Any) -> Fit:
    """Estimate a distribution from counts that are already binned."""
    return Fit.from_tally(tally_counts(counts, edges), **options)
