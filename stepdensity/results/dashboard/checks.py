"""What the dashboard judges a run by: its diagnostics, and whether it reproduces the data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import xarray as xr

from stepdensity.inference.diagnostics import MIN_ESS, Diagnostics
from stepdensity.inference.samplers.laplace import MAX_PARETO_K
from stepdensity.models.arrays import Floats
from stepdensity.results.answers.questions import Answers

type Status = Literal["fail", "caution", "pass"]

_HEADLINES: dict[Status, str] = {
    "fail": "Fail: do not trust these draws.",
    "caution": "Caution: the sampling is sound, but the answers may be off.",
    "pass": "Pass: the checks found nothing wrong.",
}
_HOPELESS_RHAT = 1.1  # whatever the method, and however short the run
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
        observations = fit.recording.observations
        if not n or observations is None or observations.rows:  # those are no plain sample
            return None
        masses = np.reshape(
            np.asarray(fit.idata["posterior/heights"]), (-1, fit.counts.size)
        ) * np.diff(fit.edges)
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

    status: Status
    headline: str
    reasons: list[str]


def cautions(idata: xr.DataTree, predictive: PredictiveCheck | None, ess: float) -> Iterator[str]:
    """Yield the reasons why a run's answers may be off, though its sampling is sound."""
    if predictive is not None and predictive.p_value < _SURPRISING:
        yield f"samples from the density are unlike the data (p < {_SURPRISING})"
    if idata.attrs.get("method") == "laplace" and ess < MIN_ESS / 4:
        yield f"some bins have few effective draws ({ess:.0f}); use method='nuts'"


def judge(
    idata: xr.DataTree,
    diagnostics: Diagnostics | None,
    predictive: PredictiveCheck | None,
    about_the_data: Sequence[str] = (),
) -> Verdict:
    """Judge a run afresh from its draws. Without `diagnostics`, the draws are exact."""
    findings = list(_findings(idata, diagnostics, predictive))
    about_the_run = cautions(idata, predictive, diagnostics.min_ess if diagnostics else np.inf)
    findings += [("caution", why) for why in (*about_the_data, *about_the_run)]
    status = next(s for s in _HEADLINES if any(found == s for found, _ in findings))
    return Verdict(status, _HEADLINES[status], [why for found, why in findings if found == status])


def _findings(
    idata: xr.DataTree, diagnostics: Diagnostics | None, predictive: PredictiveCheck | None
) -> Iterator[tuple[Status, str]]:
    if diagnostics is None:
        yield "pass", "the data are all atoms, so the draws are exact"
    else:
        yield from _sampling_findings(idata, diagnostics)
    if "comparison" in idata.children:
        if idata["comparison"].attrs["passed"]:
            yield "pass", "the draws agree with the reference values"
        else:
            yield "fail", "the draws disagree with the reference values"
    if predictive is not None:
        yield "pass", f"samples from the fit resemble the data (p = {predictive.p_value:.2f})"


def _sampling_findings(
    idata: xr.DataTree, diagnostics: Diagnostics
) -> Iterator[tuple[Status, str]]:
    drawn = idata["posterior"].to_dataset()[list(diagnostics.rhat)]
    if not all(np.isfinite(variable).all() for variable in drawn.values()):
        yield "fail", "some draws are not finite"
    elif drawn.sizes.get("bin") != 1 and all(r.isnull().all() for r in diagnostics.rhat.values()):
        yield "fail", "the chains never moved"
    rhat, ess = diagnostics.max_rhat, diagnostics.min_ess
    if idata.attrs.get("method") == "laplace":
        # These draws are resampled, not chained, so their weights are what vouches for them.
        k = idata.attrs["pareto_k"]
        if k < MAX_PARETO_K:
            yield "pass", f"the importance weights are steady (Pareto k {k:.2f})"
        else:
            yield "fail", f"the importance weights are erratic (Pareto k {k:.2f})"
        problems = []
    else:
        problems = diagnostics.problems(min_ess=MIN_ESS)
        yield "pass", f"the chains agree (largest R-hat {rhat:.3f})"
    if rhat > _HOPELESS_RHAT and not any("R-hat" in problem for problem in problems):
        problems.append(f"the chains disagree (R-hat {rhat:.3f})")
    yield from (("fail", problem) for problem in problems)
    yield "pass", f"there are enough effective draws (smallest ESS {ess:,.0f})"
