"""What `stepdensity fit` and `stepdensity show` do.

Each stage is imported once the one before has passed, so that a mistake is reported at once.
"""

from argparse import Namespace

from stepdensity.commands.paths import check_outputs


def fit(args: Namespace) -> None:
    """Fit a column of a file, or each group of its rows."""
    check_outputs(args)

    from stepdensity.commands.reading import read

    tallies = read(args)

    from stepdensity.commands import groups, reports

    if args.by is None:
        reports.report(reports.fitted(tallies[()], args), args)
    else:
        groups.fit_groups({label: tally for (label,), tally in tallies.items()}, args)


def show(args: Namespace) -> None:
    """Report on a saved fit."""
    check_outputs(args)

    from stepdensity.commands.reports import report
    from stepdensity.results import load

    report(load(args.file), args)
