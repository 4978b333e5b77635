"""What each verb of the command does.

Each stage is imported once the one before has passed, so that a mistake is reported at once.
"""

from argparse import Namespace

from stepdensity.commands.paths import check_outputs
from stepdensity.commands.terminal import note
from stepdensity.errors import DataError

_NOT_WITH_GIVEN = (
    *("frequencies", "weights", "period", "dependent", "above", "below", "dashboard"),
    *("right-censored", "left-censored", "event", "entry", "error"),
)


def fit(args: Namespace) -> None:
    """Fit a column of a file, or each group of its rows."""
    check_outputs(args, [args.file])
    if args.given:
        return _fit_given(args)

    from stepdensity.commands.reading import read

    tallies = read(args.file, args)

    from stepdensity.commands import groups, reports

    if args.by:
        groups.fit_groups(tallies, args)
    else:
        reports.report(reports.fitted(tallies[()], args), args)


def show(args: Namespace) -> None:
    """Report on a saved fit."""
    check_outputs(args, [args.file])

    from stepdensity.api import load
    from stepdensity.commands.reports import report
    from stepdensity.results import Fit

    if isinstance(saved := load(args.file), Fit):
        return report(saved, args)
    _refuse_beside_given(args)

    from stepdensity.commands import centiles

    centiles.report(saved, args)


def update(args: Namespace) -> None:
    """Add a file's rows to a saved fit."""
    check_outputs(args, [args.file, args.fit], replaceable=args.fit)

    from stepdensity.commands.reading import read
    from stepdensity.commands.reports import loaded, report

    earlier = loaded(args.fit)
    added = read(args.file, args, like=earlier.tally)[()]
    report(earlier.update(added, seed=args.seed), args)
    if not args.save:
        note([f"{args.fit} is unchanged. To keep the new fit, give --save, with any name."])


def compare(args: Namespace) -> None:
    """Report how two files, two saved fits or two groups of one file differ."""
    if len(args.files) != (1 if args.by else 2) or (args.groups and not args.by):
        raise DataError("compare takes two files or saved fits, or else one file and --by")
    check_outputs(args, args.files)

    from stepdensity.commands.comparing import report_difference

    report_difference(args)


def _fit_given(args: Namespace) -> None:
    _refuse_beside_given(args)

    from stepdensity.commands.reading import read_rows

    values, given = read_rows(args.file, args)

    from stepdensity.commands import centiles

    centiles.report(centiles.fitted(values, given, args), args)


def _refuse_beside_given(args: Namespace) -> None:
    for option in _NOT_WITH_GIVEN:
        if getattr(args, option.replace("-", "_"), None) not in (None, False, []):
            raise DataError(f"a fit with --given takes no --{option}; one with --by alone does")
