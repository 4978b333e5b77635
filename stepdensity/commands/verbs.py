"""What `stepdensity fit` and `stepdensity show` do.

Each stage is imported once the one before has passed, so that a mistake is reported at once.
"""

from argparse import Namespace

from stepdensity.commands.paths import check_outputs
from stepdensity.commands.terminal import note
from stepdensity.errors import DataError
from stepdensity.progress import progress

_DESCRIBING = "bounds", "period", "resolution", "atoms", "missing"
_READING = "column", "by", "frequencies", "weights", "delimiter", "decimal", "encoding"


def fit(args: Namespace) -> None:
    """Fit a column of a file, or each group of its rows."""
    check_outputs(args)

    from stepdensity.data import Options
    from stepdensity.data.files.tallying import tally_file

    options = Options.checked(**{key: getattr(args, key) for key in _DESCRIBING})
    source = "standard input" if args.file == "-" else args.file
    try:
        with progress(f"Reading {source}"):
            tallies, remarks = tally_file(
                args.file, options=options, **{key: getattr(args, key) for key in _READING}
            )
    except DataError as error:
        raise DataError(f"{source}: {error}") from error
    note(remarks)

    from stepdensity.commands import groups, reports

    if args.by is None:
        reports.report(reports.fitted(tallies[None], args), args)
    else:
        groups.fit_groups({str(label): tally for label, tally in tallies.items()}, args)


def show(args: Namespace) -> None:
    """Report on a saved fit."""
    check_outputs(args)

    from stepdensity.commands.reports import report
    from stepdensity.results import load

    report(load(args.file), args)
