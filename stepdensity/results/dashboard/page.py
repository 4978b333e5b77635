"""The diagnostics dashboard: one HTML page that loads nothing."""

from os import PathLike
from typing import Any

import numpy as np
import xarray as xr

from stepdensity.inference.diagnostics import Diagnostics, diagnose
from stepdensity.progress import progress
from stepdensity.results.answers.estimate import Estimate, format_number
from stepdensity.results.answers.questions import Answers, has_heights
from stepdensity.results.answers.summary import describe_run, summarise_fit, templates
from stepdensity.results.dashboard.checks import PredictiveCheck, judge
from stepdensity.results.storage.writing import replacing

type Table = list[tuple[str, ...]]

_MAX_ROWS = 15


def dashboard(draws: Any, path: str | PathLike[str], *, title: str | None = None) -> None:
    """Write a self-contained HTML page that opens with a verdict on a run, and gives the evidence.

    Parameters
    ----------
    draws : Fit, xarray.DataTree, or a result with the attribute `idata`
        Any tree with a posterior group, such as a result of `sample` or `pm.sample`. If it has a
        group "comparison", the page shows it and the verdict heeds it. That group has the
        variables `estimate`, `reference` and `error` along "quantity", and the attributes `title`
        and `passed`.
    path : path
    title : str, optional
    """
    from stepdensity.results.dashboard import panels  # Matplotlib is slow to import

    fit, idata = _fit_and_tree(draws)
    with progress("Drawing the dashboard"):
        exact = fit is not None and not fit.edges.size
        diagnostics = None if exact else diagnose(idata)
        predictive = PredictiveCheck.of(fit) if fit else None
        verdict = judge(idata, diagnostics, predictive, fit.recording.cautions if fit else ())
        parts: dict[str, Any] = {"verdict": verdict}
        if fit is not None:
            parts |= {"estimate": panels.estimate_panel(fit), "summary": summarise_fit(fit, 0.95)}
        if diagnostics is not None:
            parts["mixing"] = list(panels.arviz_panels(idata, diagnostics, fit))
            parts["resampled"] = idata.attrs.get("method") == "laplace"
            if fit is None:
                parts["parameters"] = _parameter_table(idata, diagnostics)
            else:
                parts["mixing"].append(panels.along_the_axis_panel(fit, diagnostics))
        if predictive:
            parts["predictive"] = panels.predictive_panel(predictive)
        if "candidates" in idata.children:
            parts["evidence"] = _evidence_table(idata["candidates"].to_dataset())
        if "comparison" in idata.children:
            comparison = idata["comparison"].to_dataset()
            parts["comparison"] = _comparison_table(comparison)
            parts["comparison_title"] = comparison.attrs.get("title", "Comparison")
        page = templates().get_template("dashboard.html")
        title = title or (fit and fit.name) or "Diagnostics"
    with replacing(path) as temporary:
        temporary.write_text(page.render(parts, title=title, run=describe_run(idata)), "utf-8")


def _fit_and_tree(draws: object) -> tuple[Answers | None, xr.DataTree]:
    if isinstance(draws, Answers):
        return draws, draws.idata
    draws = getattr(draws, "idata", draws)
    if not (isinstance(draws, xr.DataTree) and "posterior" in draws.children):
        raise TypeError(
            f"draws must be a fit, or a DataTree with a posterior group; got {type(draws).__name__}"
        )
    return (Answers.from_draws(draws) if has_heights(draws) else None), draws


def _parameter_table(idata: xr.DataTree, diagnostics: Diagnostics) -> Table:
    rows = []
    for name, rhat in diagnostics.rhat.items():
        values = idata["posterior"][str(name)].transpose("chain", "draw", ...).values.astype(float)
        for index in np.ndindex(rhat.shape):
            column, ess = values[(..., *index)].ravel(), diagnostics.ess[name].values[index]
            label = f"{name}{list(index)}" if index else str(name)
            estimate = Estimate.from_draws(np.median(column), column, 0.95)
            rows.append((ess, (label, str(estimate), f"{rhat.values[index]:.3f}", f"{ess:,.0f}")))
    worst = [row for _, row in sorted(rows)[:_MAX_ROWS]]
    return [("", "median and 95% interval", "R-hat", "bulk ESS"), *worst]


def _evidence_table(candidates: xr.Dataset) -> Table:
    by_label = candidates.to_dataframe().groupby("label")
    totals = by_label.agg({"probability": "sum", "log_evidence": "max"})
    totals["log_evidence"] -= totals["log_evidence"].max()
    best = totals.nlargest(_MAX_ROWS, "probability")
    rows = [
        (str(label), f"{share:.1%}", f"{gap:.1f}" if np.isfinite(gap) else "not computed")
        for label, share, gap in best.itertuples()
    ]
    return [("prior", "posterior probability", "log evidence, less the best"), *rows]


def _comparison_table(comparison: xr.Dataset) -> Table:
    """Return the rows that are furthest from their reference values."""
    estimate, reference, error = (
        comparison[key].values for key in ("estimate", "reference", "error")
    )
    gaps = np.divide(estimate - reference, error, out=np.zeros(error.size), where=error > 0)
    rows = [
        (
            str(comparison["quantity"].values[i]),
            *(format_number(column[i], error[i]) for column in (estimate, reference, error)),
            f"{gaps[i]:+.1f}",
        )
        for i in np.sort(np.argsort(-np.abs(gaps))[:_MAX_ROWS])
    ]
    shown = f"the {len(rows)} furthest of {gaps.size:,}" if gaps.size > len(rows) else ""
    return [(shown, "estimate", "reference", "Monte Carlo error", "gap, in errors"), *rows]
