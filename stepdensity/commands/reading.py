"""From the command's arguments to the tallies of its file."""

import math
from argparse import Namespace
from contextlib import suppress

from stepdensity.commands.terminal import note
from stepdensity.data import Options, Tally
from stepdensity.data.files.formats import Dialect
from stepdensity.data.files.numerals import MISSING
from stepdensity.data.files.tallying import Labels, tally_file
from stepdensity.errors import DataError
from stepdensity.progress import progress

_DESCRIBING = "bounds", "period", "resolution", "atoms"
_WRITTEN = "delimiter", "decimal", "encoding", "header_rows", "sheet"
_ROLES = "frequencies", "weights"


def read(args: Namespace) -> dict[Labels, Tally]:
    """Count the file's values by group, and print any notes on how it was read."""
    codes = [code for text in args.missing if (code := _code(text)) is not None]
    words = [text.strip().lower() for text in args.missing if _code(text) is None]
    options = Options.checked(**_picked(args, _DESCRIBING), missing=codes)
    dialect = Dialect(**_picked(args, _WRITTEN), missing=(*MISSING, *words))
    source = "standard input" if args.file == "-" else args.file
    try:
        with progress(f"Reading {source}"):
            tallies, remarks = tally_file(
                args.file,
                args.column,
                by=[] if args.by is None else [args.by],
                options=options,
                dialect=dialect,
                **_picked(args, _ROLES),
            )
    except DataError as error:
        raise DataError(f"{source}: {error}") from error
    note(remarks)
    return tallies


def _code(text: str) -> float | None:
    """Return the number that `text` is, since -999 also stands for the cell -999.0."""
    with suppress(ValueError):
        if math.isfinite(number := float(text)):
            return number
    return None


def _picked(args: Namespace, keys: tuple[str, ...]) -> dict:
    return {key: getattr(args, key) for key in keys}
