"""From the command's arguments to the tallies of its file, or to its rows."""

import math
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from stepdensity.commands.terminal import note
from stepdensity.data import Options, Tally
from stepdensity.data.files.formats import Dialect
from stepdensity.data.files.numerals import MISSING
from stepdensity.data.files.tallying import Labels, open_columns, tally_file
from stepdensity.errors import DataError
from stepdensity.progress import progress

if TYPE_CHECKING:
    import pandas as pd

_DESCRIBING = "bounds", "period", "resolution", "atoms", "dependent"
_WRITTEN = "delimiter", "decimal", "encoding", "header_rows", "sheet"
_ROLES = "frequencies", "weights", "right_censored", "left_censored", "event", "error"


def read(file: str, args: Namespace, *, like: Tally | None = None) -> dict[Labels, Tally]:
    """Count a file's values by group, with the options of `like` if given. Print any notes."""
    if like is None:
        start = Tally(Options.checked(**_picked(args, _DESCRIBING), missing=_codes(args)))
    else:
        missing = (*like.options.missing, *_codes(args))
        start = Tally(replace(like.options, missing=missing), like.name)
    with _reading(file):
        tallies, remarks = tally_file(
            file, args.column, by=args.by, start=start, dialect=_dialect(args), **_roles(args)
        )
    note(remarks)
    return tallies


def read_rows(file: str, args: Namespace) -> "tuple[pd.Series, pd.DataFrame]":
    """Return the values, and the columns of `--by` and `--given`. Print any notes."""
    import pandas as pd

    opened = open_columns(file, args.column, args.by, {}, _dialect(args), given=args.given)
    with _reading(file), opened as columns:
        batches = [
            (part, [cells.dictionary_encode() for cells in labels]) for part, labels in columns
        ]
        if any("left_censored" in part for part, _ in batches):
            raise DataError("--given takes no censored cells, such as <0.5; fit groups with --by")
        if columns.clock:
            raise DataError("--given takes no times of day as the values; fit groups with --by")
    note(columns.remarks)
    blanked, given = Options.checked(missing=_codes(args)).blanked, pd.DataFrame()
    for i, name in enumerate(columns.label_names):
        cells = pa.chunked_array([labels[i] for _, labels in batches]).to_pandas()
        absent = [c for c in cells.cat.categories if c in ("", "NA", *args.missing)]
        given[name] = cells.cat.remove_categories(absent)
    for role in list(batches[0][0])[1:]:
        given[role.removeprefix("given ")] = blanked(np.concatenate([p[role] for p, _ in batches]))
    values = blanked(np.concatenate([part["x"] for part, _ in batches]))
    return pd.Series(values, name=columns.name), given


def _roles(args: Namespace) -> dict:
    """Return the names of the other columns, or None, by their roles in a tally."""
    return _picked(args, _ROLES) | {"truncation[0]": args.entry}


@contextmanager
def _reading(file: str) -> Iterator[None]:
    source = "standard input" if file == "-" else file
    try:
        with progress(f"Reading {source}"):
            yield
    except DataError as error:
        raise DataError(f"{source}: {error}") from error


def _dialect(args: Namespace) -> Dialect:
    words = [text.strip().lower() for text in args.missing if not _is_code(text)]
    return Dialect(**_picked(args, _WRITTEN), missing=(*MISSING, *words))


def _codes(args: Namespace) -> list[float]:
    """Return the `--missing` cells that are numbers, since -999 also stands for -999.0."""
    return [float(text) for text in args.missing if _is_code(text)]


def _is_code(text: str) -> bool:
    try:
        return math.isfinite(float(text))
    except ValueError:
        return False


def _picked(args: Namespace, keys: tuple[str, ...]) -> dict:
    return {key: getattr(args, key) for key in keys}
