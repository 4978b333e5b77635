"""What `stepdensity fit` and `stepdensity show` do."""

import json
import os
import re
import sys
from argparse import Namespace
from collections.abc import Iterable, Mapping
from functools import reduce
from pathlib import Path

from stepdensity.data import Options, Tally
from stepdensity.data.files import tally_file
from stepdensity.data.refusals import check_seen
from stepdensity.results import Fit, load, plot_groups
from stepdensity.results.progress import printable, progress
from stepdensity.results.storage import replacing

_PICTURES = ".png", ".svg", ".pdf", ".jpg", ".jpeg", ".eps"


def fit(args: Namespace) -> None:
    """Fit a column of a file, or each group of its rows."""
    options = Options.checked(
        bounds=args.bounds, period=args.period, resolution=args.resolution, atoms=args.atoms
    )
    _check_outputs(args)
    tallies = _read(args, options)
    if args.by is None:
        _report(_fitted(tallies[None], args), args)
    else:
        _fit_groups({str(label): tally for label, tally in tallies.items()}, args)


def show(args: Namespace) -> None:
    """Report on a saved fit."""
    _check_outputs(args)
    _report(load(args.file), args)


def tell(message: str) -> None:
    """Write one line to standard error."""
    print(printable(message), file=sys.stderr)


def _read(args: Namespace, options: Options) -> dict[str | None, Tally]:
    source = "standard input" if args.file == "-" else args.file
    keys = "column", "by", "frequencies", "weights", "delimiter", "decimal", "encoding"
    try:
        with progress(f"Reading {source}"):
            tallies, remarks = tally_file(
                args.file, options=options, **{key: getattr(args, key) for key in keys}
            )
    except ValueError as error:
        raise ValueError(f"{source}: {error}") from error
    _note(remarks)
    return tallies


def _fitted(tally: Tally, args: Namespace) -> Fit:
    return Fit.from_tally(tally, method=args.method, seed=args.seed)


def _report(result: Fit, args: Namespace) -> None:
    _note(result.notes)
    if args.json:
        _print_json(result.to_dict(prob=args.prob))
    else:
        print(result.summary(prob=args.prob, notes=False))
    _write_files(result, args.save, args.dashboard)
    if args.plot:
        _plot(result, args)


def _fit_groups(tallies: dict[str, Tally], args: Namespace) -> None:
    pooled = reduce(Tally.merged, tallies.values()) if tallies else Tally()
    check_seen(pooled)
    labels = sorted(tallies, key=_natural_order)
    tags = _file_tags(labels)
    paths = {
        label: [_tagged(p, tags[label]) for p in (args.save, args.dashboard)] for label in labels
    }
    _check_writable([args.plot, *(path for pair in paths.values() for path in pair)], args.file)
    answers: dict[str, object] = {}
    fits, skipped = {}, {}
    for i, label in enumerate(labels, 1):
        heading = f"{args.by} = {label}"
        try:
            with progress(f"Fitting {heading} ({i} of {len(labels)})"):
                result = _fitted(tallies[label], args)
                summary = result.summary(prob=args.prob, notes=False)
        except ValueError as error:
            skipped[label] = str(error)
            _note([f"{heading} was not fitted: {error}"])
            continue
        _note(f"{heading}: {note}" for note in result.notes)
        if not args.json:
            print(*[""] * bool(answers), printable(heading), summary, sep="\n", flush=True)
        answers[label] = summary.to_dict()
        _write_files(result, *paths[label])
        if args.plot:
            fits[label] = result
    if not answers:
        raise ValueError(f"no group of {args.by!r} could be fitted; the notes above say why")
    if args.json:
        overall = _fitted(pooled, args).to_dict(prob=args.prob)
        _print_json({**overall, "by": args.by, "groups": answers, "skipped": skipped})
    if args.plot:
        _plot(fits, args)


def _note(notes: Iterable[str]) -> None:
    for note in notes:
        tell(f"Note: {note}")


def _print_json(values: dict[str, object]) -> None:
    print(json.dumps(values, indent=2, allow_nan=False))


def _write_files(result: Fit, save: str | None, dashboard: str | None) -> None:
    with progress("Writing"):
        if save:
            result.save(save)
        if dashboard:
            result.dashboard(dashboard)


def _plot(result: Fit | Mapping[str, Fit], args: Namespace) -> None:
    with progress("Plotting"), replacing(args.plot) as path:
        from matplotlib.figure import Figure  # not pyplot, which would look for a screen

        figure = Figure(figsize=(7, 4.2), layout="constrained")
        if isinstance(result, Fit):
            result.plot(figure.subplots(), prob=args.prob)
        else:
            plot_groups(result, figure.subplots(), prob=args.prob, title=args.by)
        figure.savefig(path, dpi=150)


def _check_outputs(args: Namespace) -> None:
    if args.plot is not None and Path(args.plot).suffix.lower() not in _PICTURES:
        raise ValueError(f"cannot write {args.plot}: end a plot's name in {', '.join(_PICTURES)}")
    _check_writable([args.plot, args.save, args.dashboard], args.file)


def _check_writable(paths: Iterable[str | None], source: str) -> None:
    """Refuse, before any work, a path that cannot be written or would destroy another file."""
    taken = {Path(source).resolve(): "it is the input"}
    for name in (name for name in paths if name is not None):
        path = Path(name).expanduser().resolve()
        if path in taken:
            problem = taken[path]
        elif not path.parent.is_dir():
            problem = f"there is no folder {Path(name).parent}"
        elif path.exists() and not path.is_file():
            problem = "it is not an ordinary file"
        elif not all(os.access(p, os.W_OK) for p in (path.parent, path) if p.exists()):
            problem = "permission is denied"
        else:
            taken[path] = "another output has the same name"
            continue
        raise ValueError(f"cannot write {name}: {problem}; give another path")


def _natural_order(label: str) -> tuple[float, str]:
    """Put numbers first, by value."""
    return float(label) if re.fullmatch(r"-?\d+(\.\d+)?", label) else float("inf"), label


def _file_tags(labels: list[str]) -> dict[str, str]:
    """Return a different piece of a file's name for each group, even where case is ignored."""
    tags: dict[str, str] = {}
    used = set()
    for label in labels:
        tag = stem = re.sub(r"[^\w.-]+", "_", label).strip("_")[:50] or "group"
        copies = 1
        while tag.casefold() in used:
            tag = f"{stem}-{(copies := copies + 1)}"
        used.add(tag.casefold())
        tags[label] = tag
    return tags


def _tagged(path: str | None, tag: str) -> str | None:
    return path and str(Path(path).with_stem(f"{Path(path).stem}-{tag}"))
