"""Plots of one fit."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
from matplotlib.axes import Axes
from scipy.special import ndtr, ndtri

from stepdensity.inference.bands import BandKind, check_band
from stepdensity.models.arrays import Floats
from stepdensity.progress import printable
from stepdensity.results.answers.questions import Answers
from stepdensity.results.plots.frame import Frame, histogram
from stepdensity.results.plots.legends import ATOM, ATOM_LABEL, CUMULATIVE, SURVIVAL, legend
from stepdensity.results.plots.levels import are_counts, observed_shares, possible_values, set_axis
from stepdensity.results.plots.survival import draw_numbers_at_risk, draw_steps, usual_curve
from stepdensity.results.survival.hazard import Hazard

type PlotKind = Literal["density", "pmf", "steps", "draws", "cdf", "sf", "hazard", "qq"]

REFERENCE: dict[str, Any] = {"color": "0.15", "linewidth": 1.0, "linestyle": "--"}
_DRAWS_SHOWN = 30


@dataclass(frozen=True)
class Style:
    """The options of `Fit.plot` that say how one fit is drawn."""

    band: BandKind | None = "pointwise"
    prob: float = 0.95
    color: Any = None
    label: str | None = None
    histogram: bool = True

    @property
    def band_label(self) -> str:
        """The band's name in a legend."""
        names = {"hdi": "highest-density band", "ball": "credible ball"}
        return f"{100 * self.prob:g}% {names.get(str(self.band), f'{self.band} band')}"


def plot_fit(
    fit: Answers,
    ax: Axes | None,
    kind: PlotKind | None,
    style: Style,
    *,
    reference: Any,
    log: bool | None,
) -> Axes:
    """Draw `fit`, as `Fit.plot` describes."""
    kind = kind or usual_curve([fit])
    if kind is None:
        kind = "pmf" if are_counts([fit]) and not log and _has(reference, "pmf") else "density"
    if kind not in (kinds := get_args(PlotKind.__value__)):
        raise ValueError(f"kind must be one of {', '.join(map(repr, kinds))}; got {kind!r}")
    check_band(style.prob, style.band or "pointwise")
    needed = {"cdf": "cdf", "sf": "sf", "hazard": "sf", "qq": "ppf", "pmf": "pmf"}.get(kind, "pdf")
    if not _has(reference, needed):
        raise TypeError(f"reference needs a {needed} method, as scipy.stats.norm(0, 1) has")
    ax = axes(ax)
    first = not ax.has_data()
    if kind == "qq":
        _draw_qq(fit, ax, style, reference, log)
    else:
        frame = Frame.around([fit], ax, bool(log) if kind in ("pmf", "sf", "hazard") else log)
        draw(fit, ax, frame, kind, style)
        if reference is not None and kind == "pmf":
            x = possible_values([fit])
            ax.plot(x, reference.pmf(x), label="Reference", marker="x", **REFERENCE)
            _raise_top(ax, reference.pmf(x).max())
        elif reference is not None:
            x = frame.points(fit)
            y = getattr(reference, needed)(x)
            y = (
                reference.pdf(x) / y
                if kind == "hazard"
                else y * frame.stretch(x) ** (needed == "pdf")
            )
            ax.plot(x, y, label="Reference", **REFERENCE)
            _raise_top(
                ax, min(np.max(y), 1.5 * ax.get_ylim()[1]) if kind not in ("cdf", "sf") else 0
            )
        frame.apply(ax, fit.name)
        if kind == "pmf" and frame.scale == "linear":
            set_axis(ax, np.union1d(possible_values([fit]), _atoms_drawn(ax)))
        if kind in ("sf", "hazard"):
            draw_numbers_at_risk({"": fit} if first else {}, ax)
        elif not usual_curve([fit]):
            _say_what_is_hidden(fit, ax)
    if first or style.label is not None:
        legend(ax, named_only=style.label is not None)
    return ax


def _has(reference: Any, method: str) -> bool:
    return reference is None or hasattr(reference, method)


def axes(ax: Axes | None) -> Axes:
    """Return `ax`, or the axes of a new figure."""
    if ax is None:
        import matplotlib.pyplot as plt

        _, ax = plt.subplots(figsize=(6.4, 3.8), layout="constrained")
        ax.spines[["top", "right"]].set_visible(False)
    elif not isinstance(ax, Axes):
        raise TypeError(f"ax must be Matplotlib axes; got {ax!r}. Other options need their names")
    return ax


def draw(
    fit: Answers,
    ax: Axes,
    frame: Frame,
    kind: PlotKind,
    style: Style,
    *,
    beside_density: bool = False,
    offset: float = 0.0,
) -> None:
    """Draw the curve, its band and its atoms, and make room for them.

    Probabilities are moved sideways by `offset`, so that those of several fits do not overlap.
    """
    if not ax.has_data():
        ax.set_ylim(0, np.finfo(float).tiny ** 0.5)
    x = frame.points(fit)
    if kind in ("cdf", "sf"):
        band = style.band and fit.band(x, prob=style.prob, kind=style.band, of="cdf")
        if kind == "sf":
            band = band and (1 - band[1], 1 - band[0])
        color = _draw_curve(ax, x, getattr(fit, kind)(x), band, style)
        draw_steps(fit, ax, kind, color, named=style.label is not None)
        ax.set(ylim=(-0.01, 1.01), ylabel=CUMULATIVE if kind == "cdf" else SURVIVAL)
    elif kind == "hazard":
        _draw_hazard(fit, ax, x[(x >= fit.seen[0]) & (x < fit.seen[1])], style)
    elif kind == "pmf":
        _draw_probabilities(fit, ax, style, offset)
    elif fit.edges.size:
        color = _draw_density(fit, ax, frame, kind, style)
        color = "0.15" if style.label is None and style.color is None else color  # not the curve's
        _draw_atoms_beside_density(fit, ax, Style(style.band, style.prob, color))
    elif beside_density:
        _draw_atoms_beside_density(fit, ax, style)
    else:
        _draw_probabilities(fit, ax, style, offset)


def _draw_hazard(fit: Answers, ax: Axes, x: Floats, style: Style) -> None:
    hazard = Hazard(fit.distribution, fit.seen)
    y, band = hazard(x), style.band and hazard.band(x, style.prob, style.band)
    _draw_curve(ax, x, y, band, style)
    # Where few are left the band flares, which must not flatten the rest.
    most = np.interp(np.linspace(x[0], x[-1], 100), x, band[1] if band else y)
    _raise_top(ax, min(1.3 * np.quantile(most, 0.85, method="lower"), np.nanmax(most)))
    ax.set_ylabel("Hazard")


def _draw_probabilities(fit: Answers, ax: Axes, style: Style, offset: float) -> None:
    x = possible_values([fit])
    mass, lower, upper = np.array(list(fit.distribution.mass_estimates(x, style.prob).values())).T
    tallest, gap = upper.max(), np.diff(x).min() if x.size > 1 else 1.0
    size = float(np.clip(150 / x.size, 2.5, 5.5))
    if style.histogram and fit.n:
        shares = observed_shares(fit, x)
        width = 0.85 * max(gap, np.ptp(x) / 150)
        ax.bar(x, shares, width, color="0.5", alpha=0.25, linewidth=0, zorder=0, label="Data")
        tallest = max(tallest, shares.max())
    x = x + offset
    naming = _naming(style, "Estimate")
    (dots,) = ax.plot(x, mass, "o", color=style.color, markersize=size, zorder=3, **naming)
    shared: dict[str, Any] = {"color": dots.get_color(), "gid": "atoms"}
    ax.vlines(x, 0, mass, linewidth=0 if style.histogram else 0.6, **shared)
    if style.band:
        label = f"{100 * style.prob:g}% interval"
        ax.vlines(x, lower, upper, linewidth=size, alpha=0.35, label=label, color=dots.get_color())
    _raise_top(ax, tallest)
    ax.set_ylabel("Probability")


def _draw_density(fit: Answers, ax: Axes, frame: Frame, kind: PlotKind, style: Style) -> Any:
    distribution, x = fit.distribution, frame.points(fit)
    x = np.unique(x.clip(*distribution.edges[[0, -1]]))
    stretch, band = frame.stretch(x), None
    if kind == "steps":
        bins = np.searchsorted(distribution.edges[1:-1], x, side="right")
        y = distribution.mean_heights[bins] * stretch
        if style.band:
            band = distribution.limits("heights", style.prob, style.band)[:, bins] * stretch
    else:
        y = fit.pdf(x) * stretch
        if style.band and kind == "density":
            band = np.array(fit.band(x, prob=style.prob, kind=style.band)) * stretch
    color = _draw_curve(ax, x, y, band, style)
    # A pole at an end, or a band that flares in one narrow bin, must not flatten the rest.
    across = frame.even(200)[1:-1]
    inner = np.interp(x.clip(across[0], across[-1]), x, y)
    is_pole = y.argmax() in (0, y.size - 1) and y.max() > 3 * inner.max()
    peak = tallest = 1.2 * inner.max() if is_pole else y.max()
    most = (2 if is_pole else 4 if fit.counts.any() else 6) * peak
    if band is not None:
        upper = np.interp(across, x, band[1])
        tallest = upper.max() if is_pole else band[1].max()
        most = max(most, np.quantile(upper, 0.9))
    if kind == "draws":
        curves = distribution.pdf_draws(x)
        curves = curves[:: max(1, len(curves) // _DRAWS_SHOWN)] * stretch
        lines = ax.plot(x, curves.T, color=color, linewidth=0.6, alpha=0.3, zorder=1.5)
        lines[0].set_label("Posterior draws")
        tallest = curves.max(initial=0)
    if style.histogram and fit.counts.any():
        heights, edges = histogram(fit, frame)
        ax.stairs(
            heights,
            edges,
            fill=True,
            color="0.5",
            alpha=0.2,
            lw=0,
            zorder=0,
            label="Readings" if "noisy" in fit.recording.kinds else "Data",
        )
        tallest = max(tallest, heights.max(initial=0))
    _raise_top(ax, np.clip(tallest, peak, most))
    ax.set_ylabel(frame.density_label())
    return color


def _draw_curve(ax: Axes, x: Floats, y: Floats, band: Any, style: Style) -> Any:
    (line,) = ax.plot(x, y, color=style.color, linewidth=1.6, **_naming(style, "Estimate"))
    if band is not None:
        shade: dict[str, Any] = {"color": line.get_color(), "alpha": 0.25, "linewidth": 0}
        ax.fill_between(x, *band, label=style.band_label, gid="band", **shade)
    return line.get_color()


def _naming(style: Style, default: str) -> dict[str, Any]:
    if style.label is None:
        return {"label": default}
    return {"label": printable(style.label), "gid": "named"}


def _draw_atoms_beside_density(fit: Answers, ax: Axes, style: Style) -> None:
    """Probability is not density, so atoms get a scale of their own, from 0 to 1, on the right."""
    if not fit.distribution.atoms.size:
        return
    if not _atoms_drawn(ax).size:
        right = ax.secondary_yaxis(
            "right",
            functions=(
                lambda y: np.divide(y, ax.get_ylim()[1]),
                lambda p: np.multiply(p, ax.get_ylim()[1]),
            ),
        )
        right.set_ylabel("Probability of an atom")
    x = fit.distribution.atoms
    mass, lower, upper = np.array(list(fit.distribution.mass_estimates(x, style.prob).values())).T
    shared: dict[str, Any] = {"transform": ax.get_xaxis_transform(), "zorder": 3}
    (dots,) = ax.plot(x, mass, color=style.color, **ATOM, **shared, **_naming(style, ATOM_LABEL))
    shared["color"] = dots.get_color()
    ax.vlines(x, 0, mass, linewidth=1.2, linestyle=":", gid="atoms", **shared)
    if x.size <= 3 and not any(line.get_gid() == "named" for line in ax.lines):
        for value, p in zip(x, mass, strict=True):
            side, offset = ("right", -7) if value > fit.ppf(0.5) else ("left", 7)  # inwards
            place: dict[str, Any] = {"textcoords": "offset points", "ha": side, "va": "center"}
            place |= {"xycoords": shared["transform"], "annotation_clip": True, "size": "small"}
            ax.annotate(f"P = {p:.2g}", (value, p), (offset, 0), **place)
    if style.band:
        ax.vlines(x, lower, upper, linewidth=7, alpha=0.25, **shared)


def _atoms_drawn(ax: Axes) -> Floats:
    stems: list[Any] = [lines for lines in ax.collections if lines.get_gid() == "atoms"]
    return np.array([stem[0, 0] for lines in stems for stem in lines.get_segments()])


def _raise_top(ax: Axes, height: float) -> None:
    ax.set_ylim(top=max(ax.get_ylim()[1], 1.06 * height))


def _say_what_is_hidden(fit: Answers, ax: Axes) -> None:
    """Say how much of the data lies off the plot, as an outlier or an open bucket does."""
    cells, (low, high) = fit.recording.cells, ax.get_xlim()
    if not cells.counts.any() or ax.get_title(loc="right"):
        return
    hidden = (cells.upper <= low) & (cells.lower < low) | (cells.lower >= high) & (
        cells.upper > high
    )
    hidden |= np.isinf(cells.upper - cells.lower)
    distribution = fit.distribution
    share = distribution.share * cells.counts[hidden].sum() / cells.counts.sum()
    share += distribution.atom_masses @ (distribution.atoms.clip(low, high) != distribution.atoms)
    if share:
        percent = np.format_float_positional(100 * share, 2, fractional=False, trim="-")
        text = f"{percent}% of the data lie beyond the axis"
        ax.set_title(text, loc="right", fontsize="x-small", color="0.4")


def _draw_qq(fit: Answers, ax: Axes, style: Style, reference: Any, log: bool | None) -> None:
    reach = ndtri(1 - 1 / np.clip(fit.n or 200, 20, 1000))
    scores = np.linspace(-reach, reach, 121)
    q = ndtr(scores)
    y = fit.ppf(q)
    if reference is None:
        first, third = fit.ppf([0.25, 0.75])
        spread = (third - first) / (2 * ndtri(0.75)) or fit.std().value
        x = (first + third) / 2 + spread * scores
    else:
        x = np.asarray(reference.ppf(q))
    band = None
    if style.band:
        # The band of the distribution function, read sideways.
        levels = fit.distribution.levels
        lower, upper = fit.distribution.cdf_limits(style.prob, style.band)
        band = [fit.ppf(np.interp(q, limit, levels)) for limit in (upper, lower)]
    shown = (y >= fit.distribution.known[0]) & (y <= fit.distribution.known[1])
    x, y, band = x[shown], y[shown], band and [limit[shown] for limit in band]
    ax.plot(x, x, label="Equal quantiles", **REFERENCE)
    _draw_curve(ax, x, y, band, style)
    if log:
        ax.set(xscale="log", yscale="log")
    elif x.size:
        low, high = min(x[0], y[0]), max(x[-1], y[-1])
        ax.set_ylim(low - 0.1 * (high - low), high + 0.1 * (high - low))
    ax.set_xlabel("Normal quantile" if reference is None else "Reference quantile")
    ax.set_ylabel(printable(f"Quantile of {fit.name or 'the estimate'}"), parse_math=False)
