"""`--given`: one fit of how the values depend on other columns, and its table of centiles."""

import math
from argparse import Namespace
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from stepdensity.commands import reports
from stepdensity.commands.overview import write_csv
from stepdensity.commands.terminal import note, say, say_json
from stepdensity.conditional import ConditionalFit, fit_conditional
from stepdensity.conditional.model.covariates import Covariate, Factor
from stepdensity.conditional.results.answers import CENTILES
from stepdensity.errors import DataError
from stepdensity.progress import printable, progress
from stepdensity.results import Estimate

_MAX_STEPS, _MAX_POINTS, _MAX_PANELS = 20, 5000, 6


def fitted(values: pd.Series, given: pd.DataFrame, args: Namespace) -> ConditionalFit:
    """Fit the values. Columns of ISO dates are smooth, as numbers are."""
    for name in given.select_dtypes("category").columns[len(args.by) :]:
        with suppress(ValueError):
            given[name] = pd.to_datetime(given[name].astype(object), format="ISO8601")
    options = {
        key: getattr(args, key) for key in ("bounds", "resolution", "atoms", "method", "seed")
    }
    return fit_conditional(values, given, **options)


def report(fit: ConditionalFit, args: Namespace) -> None:
    """Print the notes and the centiles, and write the files."""
    note(fit.notes)
    if args.save:
        fit.save(args.save)
    levels = sorted({*CENTILES, *args.quantile})
    with progress("Finding the centiles"):
        table = fit.centiles(levels, _points(fit.covariates), prob=args.prob)
    header, rows = list(table), [list(map(_plain, row)) for row in table.itertuples(index=False)]
    if args.json:
        centiles = [
            {"given": dict(zip(header[:-4], row[:-4], strict=True))}
            | dict(zip(header[-4:], row[-4:], strict=True))
            for row in rows
        ]
        facts = {"name": fit.name, "n": fit.n, "prob": args.prob, "given": header[:-4]}
        say_json({**facts, "centiles": centiles, "notes": list(fit.notes)})
    elif args.summary != "-":
        say(_laid_out(fit, table, args.prob))
    for path in filter(None, (args.summary, args.table)):
        write_csv(path, [header, *rows])
    note(reports.plot(lambda ax: _draw(fit, ax, levels, args.prob), args))


def _draw(fit: ConditionalFit, ax: Any, levels: list[float], prob: float) -> None:
    """Give each of a few groups a panel, as a growth chart does each sex."""
    factors = {own.name: sorted(own.labels) for own in fit.covariates if isinstance(own, Factor)}
    count, figure = math.prod(map(len, factors.values())), ax.figure
    if not (1 < count <= _MAX_PANELS and len(factors) < len(fit.covariates)):
        fit.plot(ax, q=levels, prob=prob)
        return
    ax.remove()
    rows = math.ceil(count / 2)
    figure.set_size_inches(10, 4.2 * rows)
    for i, labels in enumerate(product(*factors.values()), 1):
        panel = figure.add_subplot(rows, 2, i)
        fit.plot(panel, at=dict(zip(factors, labels, strict=True)), q=levels, prob=prob)
    limits = [limit for panel in figure.axes for limit in panel.get_ylim()]
    for panel in figure.axes:
        panel.set_ylim(min(limits), max(limits))


def _points(covariates: tuple[Covariate, ...]) -> pd.DataFrame:
    """Return every group, at round values across each number's range."""
    axes: dict[str, Any] = {}
    for own in sorted(covariates, key=lambda own: not isinstance(own, Factor)):
        if isinstance(own, Factor):
            axes[own.name] = sorted(own.labels)
        elif own.dates:
            axes[own.name] = own.shown(np.linspace(own.low, own.high, _MAX_STEPS + 1))
        else:
            axes[own.name] = _round_values(own.low, own.high)
    if (size := math.prod(map(len, axes.values()))) > _MAX_POINTS:
        raise DataError(
            f"a table of every combination would have {size:,} points, over the limit of "
            f"{_MAX_POINTS:,}; give fewer columns, or --save the fit and ask it in Python"
        )
    return pd.MultiIndex.from_product(list(axes.values()), names=list(axes)).to_frame(index=False)


def _round_values(low: float, high: float) -> list[float]:
    power = math.floor(math.log10((high - low) / _MAX_STEPS))
    step = next(s for m in (1, 2, 5, 10) if (s := m * 10.0**power) * _MAX_STEPS >= high - low)
    first, last = math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9)
    return [round(i * step, -power) for i in range(first, last + 1)]


def _plain(cell: Any) -> Any:
    if isinstance(cell, float):
        return cell if math.isfinite(cell) else None
    return str(cell)


def _laid_out(fit: ConditionalFit, table: pd.DataFrame, prob: float) -> str:
    rows = [
        [*map(printable, table.columns[:-4]), "centile", "estimate", f"{100 * prob:g}% interval"]
    ]
    for *given, q, value, lower, upper in table.itertuples(index=False):
        value, lower, upper = Estimate(value, lower, upper).texts()
        labels = (f"{cell:.12g}" if isinstance(cell, float) else printable(cell) for cell in given)
        rows.append([*labels, f"{100 * q:.12g}", value, f"{lower} to {upper}"])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join([*map(str.rjust, row[:-1], widths), row[-1]]) for row in rows)
    return "\n".join([printable(f"{fit.name or 'Values'}: n = {fit.n:,}"), "", *lines])
