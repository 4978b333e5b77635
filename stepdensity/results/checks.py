"""What the dashboard judges a run by: its diagnostics, and whether it reproduces the data."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import xarray as xr

from stepdensity.inference.diagnostics import MIN_ESS, Diagnostics
from stepdensity.inference.laplace import MAX_PARETO_K
from stepdensity.models.arrays import Floats
from stepdensity.results.answers import Answers

_SURPRISING = 0.001


@dataclass(frozen=True)
class PredictiveCheck:
    """The counts in runs of neighbouring bins, beside those of samples from the posterior.

    Attributes
    ----------
    edges : shape (runs + 1,)
    observed : shape (runs,)
    replicated : shape (draws, runs)
    p_value : float
        How often a replicated sample is further from its draw than the data are, by Pearson's χ².
    """

    edges: Floats
    observed: Floats
    replicated: Floats
    p_value: float

    @classmethod
    def of(cls, fit: Answers) -> Self | None:
        """Check `fit`; there is nothing to check without continuous data."""
        n = round(float(fit.counts.sum()))
        if not n:
            return None
        masses = fit.distribution.height_draws * np.diff(fit.edges)
        levels = np.linspace(0, 1, np.clip(n // 8, 3, 30) + 1)[1:-1]
        cuts = np.searchsorted(masses.mean(axis=0).cumsum(), levels) + 1
        starts = np.unique(np.append(0, cuts[cuts < fit.counts.size]))
        shares = np.add.reduceat(masses, starts, axis=1)
        shares /= shares.sum(axis=1, keepdims=True)
        observed = np.add.reduceat(fit.counts, starts)
        # A fixed seed, so that one fit always gives one page.
        replicated = np.random.default_rng(0).multinomial(n, shares).astype(float)

        def distance(counts: Floats) -> Floats:
            return ((counts - n * shares) ** 2 / (n * shares).clip(1e-12)).sum(axis=1)

        p_value = np.mean(distance(replicated) >= distance(observed * n / observed.sum()) - 1e-9)
        return cls(
            np.append(fit.edges[starts], fit.edges[-1]), observed, replicated, float(p_value)
        )


@dataclass(frozen=True)
class Verdict:
    """A plain judgement, and the reasons for it."""

    status: Literal["pass", "caution", "fail"]
    headline: str
    reasons: list[str]


def judge(
    idata: xr.DataTree, diagnostics: Diagnostics | None, predictive: PredictiveCheck | None
) -> Verdict:
    """Judge a run afresh from its draws. Without `diagnostics`, the draws are exact."""
    resampled = idata.attrs.get("method") == "laplace"
    failures, passes = [], []
    if diagnostics is None:
        passes.append("the data are all atoms, so the draws are exact")
    else:
        # Resampled draws were judged by their weights, and repeat, which lowers ArviZ's ESS.
        failures += diagnostics.problems(min_ess=MIN_ESS / 4 if resampled else MIN_ESS)
        passes += [
            f"the chains agree (largest R-hat {diagnostics.max_rhat:.3f})",
            f"there are enough effective draws (smallest ESS {diagnostics.min_ess:,.0f})",
        ]
        drawn = idata["posterior"].to_dataset()[list(diagnostics.rhat)]
        if not all(np.isfinite(variable).all() for variable in drawn.values()):
            failures.append("some draws are not finite")
        elif drawn.sizes.get("bin") != 1 and all(
            r.isnull().all() for r in diagnostics.rhat.values()
        ):
            failures.append("the chains never moved")
    if resampled:
        k = idata.attrs["pareto_k"]
        steady = k < MAX_PARETO_K
        reason = (
            f"the importance weights are {'steady' if steady else 'erratic'} (Pareto k {k:.2f})"
        )
        (passes if steady else failures).append(reason)
    if "comparison" in idata.children:
        agrees = bool(idata["comparison"].attrs["passed"])
        reason = f"the draws {'agree' if agrees else 'disagree'} with the reference values"
        (passes if agrees else failures).append(reason)
    if failures:
        return Verdict("fail", "Fail: do not trust these draws.", failures)
    if predictive is not None:
        if predictive.p_value < _SURPRISING:
            reason = f"samples from the fit are unlike the data (predictive p < {_SURPRISING})"
            headline = "Caution: the sampling is sound, but the fit misses something in the data."
            return Verdict("caution", headline, [reason, *passes])
        passes.append(f"samples from the fit resemble the data (p = {predictive.p_value:.2f})")
    return Verdict("pass", "Pass: the checks found nothing wrong.", passes)
