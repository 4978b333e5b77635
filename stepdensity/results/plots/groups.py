"""Plots of several fits, and of the difference between two."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from stepdensity.inference.bands import BandKind, check_band
from stepdensity.progress import printable
from stepdensity.results.answers.questions import Answers
from stepdensity.results.comparison.questions import Comparison
from stepdensity.results.plots.frame import Frame
from stepdensity.results.plots.levels import are_counts, possible_values, set_axis
from stepdensity.results.plots.survival import draw_numbers_at_risk, usual_curve

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_groups(
    fits: Mapping[Any, Answers],
    ax: "Axes | None" = None,
    *,
    kind: Literal["density", "pmf", "steps", "cdf", "sf", "hazard"] | None = None,
    band: BandKind | None = "pointwise",
    prob: float = 0.95,
    log: bool | None = None,
    title: str | None = None,
) -> "Axes":
    """Draw several fits on one scale, and return the axes.

    Parameters
    ----------
    fits : mapping
        From each group's name to its fit.
    title : str, optional
        Heads the legend; usually the name of the column that was grouped by.
    ax, kind, band, prob, log
        As for `Fit.plot`.
    """
    from matplotlib import colormaps, rcParams  # slow to import

    from stepdensity.results.plots.fits import Style, axes, draw
    from stepdensity.results.plots.legends import legend

    members = list(fits.values()) if isinstance(fits, Mapping) else []
    if not (members and all(isinstance(fit, Answers) for fit in members)):
        raise TypeError("fits must map names to fits, as {'a': fit_a, 'b': fit_b} does")
    kind = kind or usual_curve(members) or ("pmf" if are_counts(members) and not log else "density")
    if kind not in ("density", "pmf", "steps", "cdf", "sf", "hazard"):
        raise ValueError(
            f"kind must be 'density', 'pmf', 'steps', 'cdf', 'sf' or 'hazard'; got {kind!r}"
        )
    check_band(prob, band or "pointwise")
    ax = axes(ax)
    frame = Frame.around(members, ax, bool(log) if kind in ("pmf", "sf", "hazard") else log)
    colors: list[Any] = [None] * len(members)
    if len(members) > len(rcParams["axes.prop_cycle"]):  # no two groups may share a colour
        colors = list(colormaps["turbo"](np.linspace(0.05, 0.95, len(members))))
    mixed = any(fit.edges.size for fit in members)
    x = possible_values(members) if kind == "pmf" else np.zeros(1)
    offsets = np.diff(x).min(initial=np.ptp(x)) * np.linspace(-0.4, 0.4, len(members) + 2)[1:-1]
    for (name, fit), color, offset in zip(fits.items(), colors, offsets, strict=True):
        style = Style(band, prob, color, str(name), histogram=False)
        draw(fit, ax, frame, kind, style, beside_density=mixed, offset=offset)
    names = {fit.name for fit in members}
    frame.apply(ax, names.pop() if len(names) == 1 else None)
    if kind == "pmf" and frame.scale == "linear":
        set_axis(ax, x)
    if kind in ("sf", "hazard"):
        draw_numbers_at_risk({str(name): fit for name, fit in fits.items()}, ax)
    legend(ax, title=title, named_only=True)
    return ax


def plot_difference(
    difference: Comparison, ax: "Axes | None", *, prob: float, log: bool | None, color: Any
) -> "Axes":
    """Draw a difference, as `Difference.plot` describes."""
    from stepdensity.results.plots.fits import Style, axes
    from stepdensity.results.plots.legends import ATOM, ATOM_LABEL, legend

    regions, a, b = difference.regions(prob=prob), difference.a, difference.b
    first, second = map(printable, difference.names)
    ax = axes(ax)
    smooth = bool(a.edges.size or b.edges.size) and (log or not are_counts([a, b]))
    frame = Frame.around([a, b], ax, log if smooth else bool(log))
    values = None if smooth else possible_values([a, b])
    if smooth:
        x = np.union1d(frame.points(a), frame.points(b))
        stretch = frame.stretch(x)
        (line,) = ax.plot(x, difference.pdf(x) * stretch, color=color, lw=1.6, label="Estimate")
        color = line.get_color()
        kinds: dict[BandKind, float] = {"pointwise": 0.28, "simultaneous": 0.14}
        for kind, alpha in kinds.items():
            band = np.array(difference.band(x, prob=prob, kind=kind)) * stretch
            label = Style(kind, prob).band_label
            ax.fill_between(x, *band, color=color, alpha=alpha, linewidth=0, label=label)
    ax.set_ylabel(frame.density_label("Difference in density"))
    if atoms := difference.mass_estimates(values, prob):
        gap, lower, upper = np.array(list(atoms.values())).T
        scale = 1.0
        if smooth:  # atoms share the zero line, and have their own scale on the right
            scale = 0.9 * np.abs(band).max() / np.abs([lower, upper]).max()
            right = ax.secondary_yaxis("right", (lambda y: y / scale, lambda p: p * scale))
            right.set_ylabel("Difference in an atom's probability")
        else:
            ax.set_ylabel("Difference in probability")
        color, label = ("0.15", ATOM_LABEL) if smooth else (color, "Estimate")
        (dots,) = ax.plot(list(atoms), scale * gap, color=color, label=label, **ATOM)
        color = dots.get_color()
        ax.vlines(list(atoms), 0, scale * gap, color=color, linestyle=":" if smooth else "-")
        ax.vlines(list(atoms), scale * lower, scale * upper, color=color, linewidth=7, alpha=0.25)
    ax.axhline(0, color="0.15", linewidth=0.8)
    if regions:
        bottom, top = ax.get_ylim()
        ax.set_ylim(bottom=bottom - 0.05 * (top - bottom))
    # The two signs differ in height as well as in colour, for print in grey.
    for sign, name, height, shade in (1, first, 0.045, "#e69f00"), (-1, second, 0.018, "0.15"):
        if ends := [end for r in regions if r.sign == sign for end in (r.start, r.end, np.nan)]:
            mark: dict[str, Any] = {"color": shade, "lw": 3, "marker": "s", "markersize": 2}
            foot, label = np.full(len(ends), height), f"Credibly higher in {name}"
            ax.plot(ends, foot, transform=ax.get_xaxis_transform(), label=label, **mark)
    frame.apply(ax, a.name if a.name == b.name else None)
    if values is not None and frame.scale == "linear":
        set_axis(ax, values)
    legend(ax, title=f"{first} minus {second}")
    return ax
