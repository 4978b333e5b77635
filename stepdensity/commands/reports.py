"""One fit's summary and files."""

import warnings
from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from stepdensity.api import load
from stepdensity.commands.overview import write_tidy
from stepdensity.commands.terminal import note, say, say_json
from stepdensity.data import Tally
from stepdensity.errors import DataError
from stepdensity.progress import progress
from stepdensity.results import Fit, Summary
from stepdensity.results.storage.table import curves, write_table
from stepdensity.results.storage.writing import replacing

_NO_GLYPH = (
    "The font lacks some characters of the names, which are drawn as boxes. Name a font that has "
    "them in a file called matplotlibrc in this folder, as in 'font.family: Noto Sans CJK JP'."
)


def fitted(tally: Tally, args: Namespace) -> Fit:
    """Fit counted data."""
    return Fit.from_tally(tally, method=args.method, seed=args.seed)


def loaded(path: str) -> Fit:
    """Read a saved fit of one distribution."""
    if not isinstance(fit := load(path), Fit):
        raise DataError(f"{path} was fitted with --given, so only `show` takes it")
    return fit


def summarised(fit: Fit, args: Namespace) -> Summary:
    """Answer the usual questions, and those that were asked."""
    return fit.summary(
        prob=args.prob, notes=False, quantiles=args.quantile, above=args.above, below=args.below
    )


def gathered(notes: Mapping[str, Iterable[str]], prefix: str, *, every: str) -> list[str]:
    """Give each distinct note once, after the names of the fits that it is about."""
    about = defaultdict(list)
    for name, texts in notes.items():
        for text in texts:
            about[text].append(name)
    separator = "; " if any("," in name for name in notes) else ", "
    return [
        f"{every if len(names) == len(notes) > 1 else prefix + separator.join(names)}: {text}"
        for text, names in about.items()
    ]


def report(fit: Fit, args: Namespace) -> None:
    """Print the notes and the summary, and write the files."""
    note(fit.notes)
    summary = summarised(fit, args)
    if args.json:
        say_json(summary.to_dict())
    elif args.summary != "-":
        say(summary)
    if args.summary:
        write_tidy(args.summary, [], [([], summary.to_dict())])
    with progress("Writing"):
        if args.table:
            write_table(args.table, {None: curves(fit, args.prob)})
        remarks = write_own_files(fit, args) + plot(lambda ax: fit.plot(ax, prob=args.prob), args)
    note(remarks)


def write_own_files(fit: Fit, args: Namespace) -> list[str]:
    """Write the files that each group has to itself. Return any notes on them."""
    if args.save:
        fit.save(args.save)
    with _font_notes() as notes:
        if args.dashboard:
            fit.dashboard(args.dashboard)
    return notes


def plot(draw: Callable[[Any], object], args: Namespace) -> list[str]:
    """Write what `draw` puts on the axes, if a plot is wanted. Return any notes on it."""
    if not args.plot:
        return []
    with progress("Plotting"), _font_notes() as notes, replacing(args.plot) as path:
        from matplotlib.figure import Figure  # not pyplot, which would look for a screen

        figure = Figure(figsize=(7, 4.2), layout="constrained")
        draw(figure.subplots())
        figure.savefig(path, dpi=150)
    return notes


@contextmanager
def _font_notes() -> Iterator[list[str]]:
    """Yield a list that gets a plain note in place of Matplotlib's warning on a missing glyph."""
    notes: list[str] = []
    with warnings.catch_warnings():
        warnings.filterwarnings("always", "Glyph ", UserWarning)
        show = warnings.showwarning
        warnings.showwarning = lambda message, *where: (
            notes.append(_NO_GLYPH) if str(message).startswith("Glyph ") else show(message, *where)
        )
        yield notes
