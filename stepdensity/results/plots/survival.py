"""What a plot of censored or truncated values adds: the plain steps, and the numbers at risk."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from stepdensity.progress import printable
from stepdensity.results.answers.questions import Answers

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_RISK_ROWS = 6


def usual_curve(fits: Sequence[Answers]) -> Any:
    """Return the kind of plot that suits censored rows which make no histogram, or else None."""
    kinds = {kind for fit in fits if not fit.recording.is_histogram for kind in fit.recording.kinds}
    if kinds & {"right-censored", "interval-censored", "truncated"}:
        return "sf"
    return "cdf" if "left-censored" in kinds else None


def draw_steps(fit: Answers, ax: "Axes", kind: str, color: Any, *, named: bool) -> None:
    """Draw the nonparametric estimate faintly. Where it does not place a fall, the line slopes."""
    recording = fit.recording
    if not recording.follow_up:
        return
    (lower, upper, masses), (low, high) = recording.follow_up.steps, fit.seen
    x = np.r_[low, np.column_stack([lower, upper]).ravel(), high]
    y = np.repeat(np.append(0, masses.cumsum()), 2)
    shown = (x >= low) & (x <= high)
    shown[[0, -1]] = shown[[1, -2]]
    x, y = x[shown], y[shown]
    name = (
        "Turnbull"
        if {"left-censored", "interval-censored"} & set(recording.kinds)
        else "Kaplan-Meier"
    )
    look: dict[str, Any] = {
        "color": color if named else "0.3",
        "alpha": 0.55,
        "linewidth": 0.8,
        "zorder": 1,
    }
    ax.plot(x, 1 - y if kind == "sf" else y, label="" if named else name, **look)


def draw_numbers_at_risk(fits: dict[str, Answers], ax: "Axes") -> None:
    """Write under each tick how many rows of each fit were still under watch."""
    kinds = {kind for fit in fits.values() for kind in fit.recording.kinds}
    if "right-censored" not in kinds or len(fits) > _MAX_RISK_ROWS or ax.child_axes:
        return
    followed = all(fit.recording.follow_up for fit in fits.values())
    if not followed or kinds - {"exact", "right-censored", "truncated"}:
        return
    low, high = ax.get_xlim()
    times = np.array([tick for tick in ax.get_xticks() if low <= tick <= high])
    text: dict[str, Any] = {"size": "small", "color": "0.3", "va": "top", "annotation_clip": False}
    text |= {"textcoords": "offset points", "parse_math": False}
    for row, (name, fit) in enumerate(fits.items()):
        drop, label = -38 - 12 * row, f"{printable(name)} at risk" if name else "At risk"
        ax.annotate(label, (0, 0), (-18, drop), xycoords="axes fraction", ha="right", **text)
        assert fit.recording.follow_up is not None
        for time, count in zip(times, fit.recording.follow_up.at_risk(times), strict=True):
            place: dict[str, Any] = {"xycoords": ("data", "axes fraction"), "ha": "center"}
            ax.annotate(f"{count:,.0f}", (time, 0), (0, drop), **place, **text)
