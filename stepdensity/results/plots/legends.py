"""Legends in plain text, which cover nothing."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from stepdensity.progress import printable

CUMULATIVE = "Cumulative probability"
SURVIVAL = "Survival probability"
ATOM: dict[str, Any] = {"marker": "D", "markersize": 5, "markeredgecolor": "0.1", "linestyle": ""}
ATOM_LABEL = "Atom (right scale)"

_MAX_ROWS = 14
_MAX_NAMES = 26
_MAX_RISE = 2.2  # making more room would flatten the curves
_FOOT = 0.05  # of the axes, kept for marks


def legend(ax: Axes, *, title: str | None = None, named_only: bool = False) -> None:
    """Add a legend of everything, or of the fits that the user named and what they share."""
    handles, heading = ax.get_legend_handles_labels()[0], printable(title or "")
    if named_only:
        named = [line for line in ax.lines if line.get_gid() == "named"]
        step = 1 + (len(named) - 1) // _MAX_NAMES or 1  # so many are coloured in order
        handles = [*named[::step], *_shared_handles(ax)]
        heading += f" (1 in {step} named)" * (step > 1)
    if not handles:
        return
    box = ax.legend(
        handles,
        [str(handle.get_label()) for handle in handles],
        loc="lower right" if ax.get_ylabel() == CUMULATIVE else "best",
        edgecolor="none",
        framealpha=0.6,
        fontsize="small",
        title=heading or None,
        ncols=-(-len(handles) // _MAX_ROWS),
    )
    for text in (*box.get_texts(), box.get_title()):
        text.set_parse_math(False)
    if ax.get_ylabel() not in (CUMULATIVE, SURVIVAL):
        _make_room(ax, box)


def _shared_handles(ax: Axes) -> list[Any]:
    bands = {shade.get_label(): None for shade in ax.collections if shade.get_gid() == "band"}
    handles: list[Any] = [Patch(color="0.5", alpha=0.3, lw=0, label=band) for band in bands]
    if any(line.get_label() == ATOM_LABEL for line in ax.lines):
        handles.append(Line2D([], [], color="0.7", label=ATOM_LABEL, **ATOM))
    return handles


def _make_room(ax: Axes, box: Legend) -> None:
    """Put the legend in a free corner, or raise the top until the curves pass below it."""
    to_axes = ax.transAxes.inverted()
    curves: list[Any] = [*ax.lines, *ax.patches]
    outlines = [(curve, curve.get_path()) for curve in curves]
    outlines += [(shade, path) for shade in ax.collections for path in shade.get_paths()]
    points = np.vstack([(a.get_transform() + to_axes).transform(p.vertices) for a, p in outlines])
    x, y = points[points[:, 1] > _FOOT].T
    box.set_bbox_to_anchor((0, _FOOT, 1, 1 - _FOOT))
    corners: list[Any] = ["upper right", "upper left", "lower right", "lower left"]
    rises = {}
    for corner in corners[: 4 if ax.get_ylim()[0] < 0 else 2]:
        box.set_loc(corner)
        extent = box.get_window_extent().transformed(to_axes).padded(0.02)
        heights = y[(x > extent.x0) & (x < extent.x1)].clip(max=1)
        if corner.startswith("upper"):
            rises[corner] = max(1, heights.max(initial=0) / max(extent.y0, 0.01))
        elif (heights > extent.y1).all():
            rises[corner] = 1
    corner = min(rises, key=rises.__getitem__)
    if rises[corner] > _MAX_RISE:
        box.set_loc("upper left")
        box.set_bbox_to_anchor((1.12 if ax.child_axes else 1, 1))
    else:
        box.set_loc(corner)
        ax.set_ylim(top=(ax.transAxes + ax.transData.inverted()).transform((0, rises[corner]))[1])
