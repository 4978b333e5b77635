"""`stepdensity compare`: the first of two distributions minus the second."""

from argparse import Namespace
from pathlib import Path

from stepdensity.commands import reports
from stepdensity.commands.groups import named_groups
from stepdensity.commands.reading import read
from stepdensity.commands.terminal import note, say, say_json
from stepdensity.data import Tally
from stepdensity.data.files.columns import listed
from stepdensity.errors import DataError, SamplingError
from stepdensity.progress import progress
from stepdensity.results import Fit, compare

_NETCDF = b"\x89HDF"


def report_difference(args: Namespace) -> None:
    """Print the notes on each side and the summary of their difference, and write its plot."""
    sides = _groups(args) if args.by else _files(args)
    fits = {name: _fitted(name, side, args) for name, side in sides.items()}
    note(reports.gathered({name: fit.notes for name, fit in fits.items()}, "", every="Both"))
    difference = compare(*fits.values(), names=fits)
    summary = difference.summary(
        prob=args.prob, quantiles=args.quantile, above=args.above, below=args.below
    )
    if args.json:
        each = [reports.summarised(fit, args).to_dict() for fit in fits.values()]
        say_json({**summary.to_dict(), "fits": each})
    else:
        say(summary)
    note(reports.plot(lambda ax: difference.plot(ax, prob=args.prob), args))


def _groups(args: Namespace) -> dict[str, Tally | Fit]:
    tallies = read(args.files[0], args)
    groups = {name: tallies[labels] for name, labels in named_groups(tallies).items()}
    chosen = dict.fromkeys(args.groups or groups)
    if len(chosen) != 2 or not chosen.keys() <= groups.keys():
        raise DataError(
            f"compare needs two groups; choose them with --groups, from {listed(list(groups))}"
        )
    return {name: groups[name] for name in chosen}


def _files(args: Namespace) -> dict[str, Tally | Fit]:
    if args.files[0] == args.files[1]:
        raise DataError("compare needs two different files, since it takes them to be independent")
    stems = [Path(file).stem for file in args.files]
    names = args.files if stems[0] == stems[1] else stems
    return {
        name: reports.loaded(file) if _is_saved_fit(Path(file)) else read(file, args)[()]
        for name, file in zip(names, args.files, strict=True)
    }


def _is_saved_fit(path: Path) -> bool:
    if not path.is_file():  # a pipe can be read only once
        return False
    with path.open("rb") as file:
        return file.read(len(_NETCDF)) == _NETCDF


def _fitted(name: str, side: Tally | Fit, args: Namespace) -> Fit:
    try:
        with progress(f"Fitting {name}"):
            return side if isinstance(side, Fit) else reports.fitted(side, args)
    except (DataError, SamplingError) as error:
        raise type(error)(f"{name}: {error}") from error
