"""The dashboard's figures."""

import base64
import io
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from stepdensity.inference.bands import credible_band
from stepdensity.inference.diagnostics import MAX_RHAT, MIN_ESS, Diagnostics
from stepdensity.models.arrays import midpoints
from stepdensity.progress import printable
from stepdensity.results.answers.estimate import format_number
from stepdensity.results.answers.questions import Answers
from stepdensity.results.dashboard.checks import PredictiveCheck
from stepdensity.results.plots.fits import REFERENCE, Style, plot_fit
from stepdensity.results.plots.frame import Frame
from stepdensity.results.plots.legends import legend

_WORST = 3
_WIDTH = 10.0
_ARVIZ_PLOTS = {
    "plot_rank": "Ranks. Each line is a chain, and stays near zero if the chains agree.",
    "plot_trace": "Traces. The chains should overlap, with no drift and no flat stretches.",
    "plot_ess_evolution": "Effective sample size in the bulk and the tails. Both should grow.",
    "plot_energy": "Energy. The two curves should be about as wide as each other.",
}


class Panel(NamedTuple):
    """A picture, as a data URL, and what to look for in it."""

    source: str
    caption: str


def estimate_panel(fit: Answers) -> Panel:
    """Draw the density and the distribution function."""
    figure = _figure(3.6)
    left, right = figure.subplots(1, 2, width_ratios=[3, 2])
    plot_fit(fit, left, None, Style(), reference=None, log=None)
    plot_fit(fit, right, "cdf", Style(), reference=None, log=None)
    return _panel(figure, "The estimate and its distribution function, with 95% credible bands.")


def along_the_axis_panel(fit: Answers, diagnostics: Diagnostics) -> Panel:
    """Draw each bin's R-hat and ESS where the bin lies."""
    figure = _figure(2.8)
    rows = ("R-hat", diagnostics.rhat, MAX_RHAT), ("Bulk ESS", diagnostics.ess, MIN_ESS)
    for ax, (name, values, limit) in zip(figure.subplots(1, 2), rows, strict=True):
        frame = Frame.around([fit], ax, None)
        # Bins beyond the axis are drawn at its ends, so that a bad one cannot hide.
        x = midpoints(fit.edges)
        x = (fit.distribution.wrap(x)[1] if fit.distribution.periodic else x).clip(
            frame.low, frame.high
        )
        ax.plot(x, values["heights"].values, ".", markersize=4, clip_on=False)
        ax.axhline(limit, **REFERENCE)
        ax.set_ylabel(name)
        frame.apply(ax, fit.name)
    caption = "Each bin's R-hat should lie below the dashed line, and its ESS above."
    return _panel(figure, f"{caption} Bins in the far tails are drawn at the ends of the axis.")


def predictive_panel(check: PredictiveCheck) -> Panel:
    """Draw the observed counts against the range of replicated ones."""
    figure = _figure(3.0)
    ax = figure.subplots()
    centre, spread = check.replicated.mean(axis=0), check.replicated.std(axis=0).clip(1e-9)
    lower, upper = (credible_band(check.replicated) - centre) / spread
    at = np.arange(centre.size + 1)
    label = "95% of samples from the fit"
    ax.stairs(upper, at, baseline=lower, fill=True, alpha=0.25, label=label)
    ax.plot(at[1:] - 0.5, (check.observed - centre) / spread, "o", color="0.15", label="Data")
    ticks = at[1 : -1 : 1 + at.size // 12]
    ax.set_xticks(ticks, [_edge_text(check.edges, tick) for tick in ticks])
    ax.set(xlabel="Stretches of about equal probability", ylabel="Count, standardised")
    ax.use_sticky_edges = False
    ax.margins(x=0, y=0.3)
    legend(ax)
    return _panel(figure, "The data's counts should mostly fall among those of simulated samples.")


def arviz_panels(
    idata: xr.DataTree, diagnostics: Diagnostics, fit: Answers | None
) -> Iterator[Panel | str]:
    """Yield ArviZ's plots of the elements that mixed worst, or why one cannot be drawn."""
    import arviz as az  # slow to import

    worst = _worst_elements(idata, diagnostics, fit)
    if not worst:
        return
    stats = idata["sample_stats"].to_dataset() if "sample_stats" in idata.children else xr.Dataset()
    posterior = xr.Dataset(worst)
    posterior = posterior.assign_coords(chain=posterior["chain"], draw=posterior["draw"])
    tree = xr.DataTree.from_dict({"posterior": posterior, "sample_stats": stats})
    for name, caption in _ARVIZ_PLOTS.items():
        if name == "plot_energy" and "energy" not in stats:
            continue
        options: dict[str, Any] = {
            "figure_kwargs": {"figsize": (_WIDTH, 2.8), "layout": "constrained"}
        }
        open_before = set(plt.get_fignums())
        try:
            # ArviZ warns about its own use of xarray, and about runs that the verdict fails.
            with plt.ioff(), plt.rc_context({"text.parse_math": False}), warnings.catch_warnings():
                warnings.simplefilter("ignore", FutureWarning)
                warnings.simplefilter("ignore", RuntimeWarning)
                warnings.filterwarnings("ignore", category=UserWarning, module="arviz")
                plots = getattr(az, name)(tree, backend="matplotlib", **options)
                panel: Panel | str = _panel(plots.viz["figure"].item(), caption)
        except (ValueError, IndexError, ArithmeticError) as error:  # a broken run needs its page
            panel = f"ArviZ's {name} cannot draw these draws: {error}"
        finally:
            for number in set(plt.get_fignums()) - open_before:
                plt.close(number)
        yield panel


def _worst_elements(
    idata: xr.DataTree, diagnostics: Diagnostics, fit: Answers | None
) -> dict[str, xr.DataArray]:
    """Return the draws of the element with the largest R-hat, and of those with the least ESS."""
    elements = [
        (rhat.values[index], diagnostics.ess[name].values[index], str(name), index)
        for name, rhat in diagnostics.rhat.items()
        for index in np.ndindex(rhat.shape)
        if not np.isnan(rhat.values[index])
    ]
    by_ess = sorted(elements, key=lambda element: element[1])
    chosen = dict.fromkeys(element[2:] for element in sorted(elements)[-1:] + by_ess)
    worst = {}
    for name, index in list(chosen)[:_WORST]:
        draws = idata["posterior"][name].transpose("chain", "draw", ...)[(..., *index)]
        label = f"{name}{list(index)}" if index else name
        if fit is not None:
            ends = (_edge_text(fit.edges, index[0] + side) for side in (0, 1))
            label = "height on {} to {}".format(*ends)
        worst[printable(label).replace("/", "∕")] = draws.reset_coords(drop=True)
    return worst


def _edge_text(edges: np.ndarray, i: int) -> str:
    return format_number(edges[i], np.diff(edges[max(i - 1, 0) : i + 2]).min())


def _figure(height: float) -> Figure:
    return Figure(figsize=(_WIDTH, height), layout="constrained")


def _panel(figure: Figure, caption: str) -> Panel:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=130)
    return Panel(f"data:image/png;base64,{base64.b64encode(picture.getvalue()).decode()}", caption)
