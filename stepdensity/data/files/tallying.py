"""From a file to tallies, in one pass and in bounded memory."""

import csv
import lzma
import shutil
import sys
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from stepdensity.data.counting.tally import Tally
from stepdensity.data.files.layout import same_name
from stepdensity.data.files.tables import Batch, ParquetTable, Table, TextTable, listed
from stepdensity.data.options import Options
from stepdensity.errors import DataError
from stepdensity.models.arrays import Floats

MAX_GROUPS = 1000
NO_LABEL = "(missing)"

_ROWS_AT_ONCE = 2**21
_MAX_REMARKS = 20


class Counted(NamedTuple):
    """A file's tallies by group, under the key None if there are no groups, and remarks on it."""

    tallies: dict[str | None, Tally]
    remarks: list[str]


def tally_file(
    path: str | PathLike[str],
    *,
    column: str | None = None,
    by: str | None = None,
    frequencies: str | None = None,
    weights: str | None = None,
    options: Options | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
) -> Counted:
    """Count one column of a text or Parquet file; "-" is standard input.

    Parameters
    ----------
    column, by, frequencies, weights : str, optional
        Columns, by name in any letter case, or by position from 1. Without `column`, the file must
        have just one other numeric column.
    options : Options, optional
    delimiter, decimal, encoding : str, optional
        For text. The first two are found from the first lines.
    """
    roles = {"x": column, "frequencies": frequencies, "weights": weights, "by": by}
    asked = {role: name for role, name in roles.items() if name is not None}
    try:
        with _rereadable(path) as file, pa.OSFile(str(file)) as opened:
            table: Table
            if _is_parquet(file):
                table = ParquetTable(opened)
            else:
                wanted = list(asked.values())
                table = TextTable(
                    file, wanted, delimiter=delimiter, decimal=decimal, encoding=encoding
                )
            chosen = _choose_columns(table, asked)
            name = table.names[chosen["x"]]
            empty = Tally(options or Options(), None if name == str(chosen["x"] + 1) else name)
            tallies = _count(table, chosen, empty)
            return Counted(tallies, table.remarks + _lookalikes(tallies))
    except (pa.ArrowException, OSError, EOFError, csv.Error, lzma.LZMAError) as error:
        raise DataError(f"cannot be read: {getattr(error, 'strerror', '') or error}") from error


@contextmanager
def _rereadable(path: str | PathLike[str]) -> Iterator[Path]:
    """Yield an ordinary file, copying a pipe to a temporary one."""
    if path != "-" and Path(path).is_file():
        yield Path(path)
        return
    with TemporaryDirectory() as folder:
        copy = Path(folder, "input").with_suffix(Path(path).suffix)
        with sys.stdin.buffer if path == "-" else open(path, "rb") as pipe, copy.open("wb") as file:
            shutil.copyfileobj(pipe, file)
        yield copy


def _is_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(5) == b"PAR1\x15" or path.suffix.lower() == ".parquet"


def _choose_columns(table: Table, asked: dict[str, str]) -> dict[str, int]:
    try:
        chosen = {role: _find_column(table, name) for role, name in asked.items()}
        if "x" in chosen:
            return chosen
        return {"x": _only_numeric_column(table, set(chosen.values())), **chosen}
    except DataError as error:  # how the header was read may be the cause
        raise DataError(". ".join([str(error), *table.remarks[:1]])) from None


def _find_column(table: Table, name: str) -> int:
    exact = [j for j, other in enumerate(table.names) if other == name]
    found = exact or [j for j, other in enumerate(table.names) if same_name(other, name)]
    if len(found) > 1:
        raise DataError(
            f"several columns are named {name!r}; give the position of one instead: "
            f"{' or '.join(str(j + 1) for j in found)}"
        )
    if found:
        return found[0]
    if name.isdecimal() and 1 <= int(name) <= len(table.names):
        return int(name) - 1
    raise DataError(f"there is no column {name!r}; the columns are {listed(table.names)}")


def _only_numeric_column(table: Table, used: set[int]) -> int:
    others = [j for j in range(len(table.names)) if j not in used]
    numeric = [j for j in table.numeric if j in others] or others
    if len(numeric) == 1:
        return numeric[0]
    if set(numeric) & set(table.numeric):
        names = listed([table.names[j] for j in numeric])
        hint = "; or, if the commas are decimal marks, give --decimal ','" * (names == "'1', '2'")
        raise DataError(
            f"there are several numeric columns: {names}. Choose one with --column{hint}"
        )
    raise DataError(
        f"no column is left that holds numbers; the columns are {listed(table.names)}. "
        "Choose one with --column to see what is wrong with it"
    )


def _count(table: Table, chosen: dict[str, int], empty: Tally) -> dict[str | None, Tally]:
    by = chosen.pop("by", None)
    tallies: dict[str | None, Tally] = {None: empty} if by is None else {}
    for columns, labels in _gathered(table.batches(list(chosen.values()), by)):
        for label, rows in _groups(labels):
            if label not in tallies and len(tallies) == MAX_GROUPS:
                raise DataError(
                    f"the --by column has over {MAX_GROUPS:,} groups, which is the limit; "
                    "group by a column with fewer distinct values"
                )
            parts = {role: values[rows] for role, values in zip(chosen, columns, strict=True)}
            tallies[label] = tallies.get(label, empty).with_columns(parts)
    return tallies


def _gathered(batches: Iterator[Batch]) -> Iterator[tuple[list[Floats], pa.Array | None]]:
    """Join small batches, since each costs a merge for every group."""
    while True:
        held, rows = [], 0
        for batch in batches:
            held.append(batch)
            if (rows := rows + batch[0][0].size) >= _ROWS_AT_ONCE:
                break
        if not held:
            return
        columns, labels = zip(*held, strict=True)
        joined = [np.concatenate(parts) for parts in zip(*columns, strict=True)]
        yield joined, None if labels[0] is None else pa.concat_arrays(labels)


def _groups(labels: pa.Array | None) -> Iterator[tuple[str | None, slice | np.ndarray]]:
    if labels is None:
        yield None, slice(None)
        return
    encoded = labels.fill_null("").dictionary_encode()
    codes = encoded.indices.to_numpy()
    order, stops = np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))
    for label, start, stop in zip(encoded.dictionary, np.append(0, stops), stops, strict=False):
        yield unicodedata.normalize("NFC", label.as_py()) or NO_LABEL, order[start:stop]


def _lookalikes(labels: Iterable[str | None]) -> list[str]:
    """Point out labels that may be one group typed in several ways. Only the user can tell."""
    spellings: dict[str, list[str]] = {}
    for label in filter(None, labels):
        plain = "".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")
        spellings.setdefault(plain, []).append(label)
    return [
        f"The labels {listed(alike)} look alike, but are separate groups. "
        "Spell them the same way if they are one."
        for alike in spellings.values()
        if len(alike) > 1
    ][:_MAX_REMARKS]
