"""Many summaries at a glance: a tidy table, and a plot with a row for each."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from stepdensity.commands.terminal import say
from stepdensity.progress import printable
from stepdensity.results.storage.table import as_text
from stepdensity.results.storage.writing import replacing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

type Answers = Mapping[str, Any]  # as `Summary.to_dict` returns them

_ENDS = {"value": "", "lower": "_lower", "upper": "_upper"}
_MAX_NAMED_ROWS = 60


def write_tidy(
    path: str, keys: Sequence[str], rows: Sequence[tuple[Sequence[str], Answers]]
) -> None:
    """Write each row's labels and answers as CSV."""
    flat = [_flattened(answers) for _, answers in rows]
    columns = max(flat, key=len)  # a group that was not fitted has fewer
    table: list[list[object]] = [[*keys, *columns]]
    for (labels, _), cells in zip(rows, flat, strict=True):
        table.append([*labels, *map(cells.get, columns)])
    write_csv(path, table)


def write_csv(path: str, table: Iterable[Iterable[object]]) -> None:
    """Write rows for a spreadsheet; "-" is standard output."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([map(_cell, row) for row in table])
    if path == "-":
        say(text.getvalue().removesuffix("\n"))
    else:
        with replacing(path) as new:  # Excel needs the byte-order mark to read UTF-8
            new.write_text(text.getvalue(), encoding="utf-8-sig")


def plot_quantiles(ax: "Axes", groups: Mapping[str, Answers], title: str) -> None:
    """Draw each group's quantiles on a row, in the order of their medians."""
    names = sorted(groups, key=lambda name: groups[name]["quantiles"]["0.5"]["value"] or 0)
    first, rows = groups[names[0]], np.arange(1, len(names) + 1)

    def across(level: str, end: str = "value") -> np.ndarray:
        return np.array([groups[name]["quantiles"][level][end] for name in names], float)

    ax.figure.set_figheight(min(1.5 + 0.13 * len(names), 9))  # type: ignore[union-attr]
    low, high = across("0.05"), across("0.95")
    spans = {
        "5% to 95% quantile": (low, high, 0.9, "#c6dbef"),
        "Quartiles": (across("0.25"), across("0.75"), 0.9, "#6baed6"),
        f"{100 * first['prob']:g}% interval of the median": (
            across("0.5", "lower"),
            across("0.5", "upper"),
            0.35,
            "#08519c",
        ),
    }
    for label, (left, right, height, color) in spans.items():
        ax.barh(rows, right - left, height, left, color=color, label=label, snap=False)
    named = len(names) <= _MAX_NAMED_ROWS
    ax.plot(across("0.5"), rows, "o", color="#e69f00", ms=3 if named else 1.5, label="Median")
    ax.use_sticky_edges = False
    if 0 < 100 * np.nanmin(low) < np.nanmax(high):
        ax.set_xscale("log")
    if named:
        ax.set_yticks(rows, [printable(n)[:30] for n in names], size="x-small", parse_math=False)
    ax.set_ylim(0, len(names) + 1)
    ax.set_ylabel(printable(title if named else f"{title}, ranked by median"), parse_math=False)
    ax.set_xlabel(printable(first["name"] or "Value"), parse_math=False)
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False, fontsize="small")


def _flattened(answers: Answers) -> dict[str, Any]:
    estimates = {name: answers[name] for name in ("mean", "std") if name in answers}
    for kind, prefix in ("quantiles", "q"), ("above", "above_"), ("below", "below_"):
        estimates |= {prefix + at: estimate for at, estimate in answers.get(kind, {}).items()}
    cells = {name + tag: e[end] for name, e in estimates.items() for end, tag in _ENDS.items()}
    return {"n": answers["n"], **cells, "notes": " ".join(answers["notes"])}


def _cell(value: object) -> object:
    return as_text(printable(value)) if isinstance(value, str) else value
