"""From a file to a tally for each group, in one pass and in bounded memory."""

import csv
import lzma
import shutil
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stepdensity.data.counting.tally import Tally
from stepdensity.data.files.columns import Columns, listed
from stepdensity.data.files.formats import BLOCK_BYTES, Dialect, open_table
from stepdensity.errors import DataError, RowError
from stepdensity.models.arrays import Floats

MAX_GROUPS = 1000

type Labels = tuple[str, ...]


class Counted(NamedTuple):
    """A file's tallies by their labels, which are () without groups, and remarks on the file."""

    tallies: dict[Labels, Tally]
    remarks: list[str]


def tally_file(
    path: str | PathLike[str],
    column: str | None = None,
    *,
    by: Sequence[str] = (),
    start: Tally | None = None,
    dialect: Dialect | None = None,
    **roles: str | None,
) -> Counted:
    """Count a `column` into empty tallies like `start`. `roles` name others, as `weights` does."""
    start, tallies = start or Tally(), dict[Labels, Tally]()
    with open_columns(path, column, by, roles, dialect or Dialect(), usual=start.name) as columns:
        start = replace(start, name=start.name or columns.name)
        for labels, part, rows in _groups(columns):
            if columns.clock and not start.options.bounds:
                circle = replace(start.options, period=24.0, bounds=(0.0, 24.0))
                start = replace(start, options=circle)
            try:
                tallies[labels] = tallies.get(labels, start).with_columns(part)
            except RowError as error:
                cause = error.cause.replace("-inf or inf", "an --entry below every value")
                raise DataError(f"data row {rows[error.row] + 1:,} {cause}") from None
            if len(tallies) > MAX_GROUPS:
                raise DataError(f"--by makes over {MAX_GROUPS:,} groups, which is the limit")
    if columns.clock:
        columns.remarks.append(
            "The times were read as hours, so 9:30 is 9.5. They lie on a 24-hour circle unless "
            "--bounds says otherwise, as '--bounds 0 none' does for durations."
        )
    alike = [remark for labels in zip(*tallies, strict=True) for remark in _lookalikes(labels)]
    return Counted(tallies, columns.remarks + alike[:20])


@contextmanager
def open_columns(
    path: str | PathLike[str],
    column: str | None,
    by: Sequence[str],
    roles: Mapping[str, str | None],
    dialect: Dialect,
    *,
    given: Sequence[str] = (),
    usual: str | None = None,
) -> Iterator[Columns]:
    """Yield a file's columns; "-" is standard input. `usual` is the default `column`."""
    asked = {role: name for role, name in roles.items() if name is not None}
    flagged = [name.partition("=")[0] for name in asked.values()]
    wanted = [*filter(None, [column or usual]), *by, *given, *asked.values(), *flagged]
    try:
        with ExitStack() as stack:
            stack.callback(csv.field_size_limit, csv.field_size_limit(BLOCK_BYTES))  # as Arrow's
            table = open_table(_rereadable(path, stack), wanted, dialect)
            column = column or (None if table.header.names[:1] == ["1"] else usual)
            yield Columns(table, dialect, column, asked, by, given)
    except (pa.ArrowException, OSError, EOFError, UnicodeError, csv.Error, lzma.LZMAError) as error:
        raise DataError(f"cannot be read: {getattr(error, 'strerror', '') or error}") from error


def _rereadable(path: str | PathLike[str], stack: ExitStack) -> Path:
    """Return an ordinary file, copying a pipe to one that lasts as long as `stack`."""
    if path != "-" and Path(path).is_file():
        return Path(path)
    copy = Path(stack.enter_context(TemporaryDirectory()), f"input{Path(path).suffix}")
    with copy.open("wb") as file, ExitStack() as opened:
        pipe = sys.stdin.buffer if path == "-" else opened.enter_context(open(path, "rb"))
        shutil.copyfileobj(pipe, file)
    return copy


def _groups(columns: Columns) -> Iterator[tuple[Labels, dict[str, Floats], Any]]:
    """Yield each group's labels, columns and rows. Batches are joined, as each costs a merge."""
    batches, first, size = iter(columns), 0, 0
    while True:
        held, first, size = [], first + size, 0
        for batch in batches:
            held.append(batch)
            if (size := size + batch[0]["x"].size) >= 2**21:
                break
        if not held:
            return
        joined = {  # a batch with no cell such as <0.5 has no column for them
            role: np.concatenate([p[role] if role in p else np.zeros_like(p["x"]) for p, _ in held])
            for role in {role: None for part, _ in held for role in part}
        }
        if not held[0][1]:
            yield (), joined, range(first, first + size)
            continue
        keys = pa.concat_arrays([pc.binary_join_element_wise(*k, "\x1f") for _, k in held])
        codes = (encoded := keys.dictionary_encode()).indices.to_numpy()
        parts = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes)))
        for key, rows in zip(encoded.dictionary, parts, strict=False):
            labels = unicodedata.normalize("NFC", key.as_py()).split("\x1f", len(held[0][1]) - 1)
            part = {role: values[rows] for role, values in joined.items()}
            yield tuple(label or "(missing)" for label in labels), part, first + rows


def _lookalikes(labels: Iterable[str]) -> Iterator[str]:
    """Point out labels that may be one group typed in several ways. Only the user can tell."""
    spellings: dict[str, list[str]] = {}
    for label in dict.fromkeys(labels):
        plain = "".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")
        spellings.setdefault(plain, []).append(label)
    for alike in (alike for alike in spellings.values() if alike[1:]):
        yield f"The labels {listed(alike)} look alike, but are separate groups."
