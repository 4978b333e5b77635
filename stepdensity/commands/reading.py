"""From the command's arguments to the tallies of its file."""

import math
from argparse import Namespace
from contextlib import suppress
from dataclasses import replace

from stepdensity.commands.terminal import note
from stepdensity.data import Options, Tally
from stepdensity.data.files.formats import Dialect
from stepdensity.data.files.numerals import MISSING
from stepdensity.data.files.tallying import Labels, tally_file
from stepdensity.errors import DataError
from stepdensity.progress import progress

_DESCRIBING = "bounds", "period", "resolution", "atoms", "dependent"
_WRITTEN = "delimiter", "decimal", "encoding", "header_rows", "sheet"
_ROLES = "frequencies", "weights", "right_censored", "left_censored", "event", "error"


def read(file: str, args: Namespace, *, like: Tally | None = None) -> dict[Labels, Tally]:
    """Count a file's values by group, with the options of `like` if given. Print any notes."""
    codes = [code for text in args.missing if (code := _code(text)) is not None]
    words = [text.strip().lower() for text in args.missing if _code(text) is None]
    if like is None:
        start = Tally(Options.checked(**_picked(args, _DESCRIBING), missing=codes))
    else:
        start = Tally(replace(like.options, missing=(*like.options.missing, *codes)), like.name)
    dialect = Dialect(**_picked(args, _WRITTEN), missing=(*MISSING, *words))
    source = "standard input" if file == "-" else file
    try:
        with progress(f"Reading {source}"):
            tallies, remarks = tally_file(
                file,
                args.column,
                by=args.by,
                start=start,
                dialect=dialect,
                **roles(args),
            )
    except DataError as error:
        raise DataError(f"{source}: {error}") from error
    note(remarks)
    return tallies


def roles(args: Namespace) -> dict:
    """Return the names of the other columns, or None, by their roles in a tally."""
    return _picked(args, _ROLES) | {"truncation[0]": args.entry}


def _code(text: str) -> float | None:
    """Return the number that `text` is, since -999 also stands for the cell -999.0."""
    with suppress(ValueError):
        if math.isfinite(number := float(text)):
            return number
    return None


def _picked(args: Namespace, keys: tuple[str, ...]) -> dict:
    return {key: getattr(args, key) for key in keys}
