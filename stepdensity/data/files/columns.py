"""The chosen columns of a table, as numbers and labels. A cell is read, or refused by its line."""

import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stepdensity.data.files.formats import HEAD_ROWS, Dialect, Table
from stepdensity.data.files.layout import Header, is_comment, plain_name
from stepdensity.data.files.numerals import (
    PADDING,
    BadCellError,
    Notation,
    as_floats,
    find_notation,
    is_number,
    is_text,
)
from stepdensity.errors import DataError
from stepdensity.models.arrays import Floats

_TOTAL = re.compile(r"(?i)\W*(grand |sub)?(tota+l\w*|sum(me|a)?|gesamt\w*|all|overall)\b")


class Columns:
    """Yields batches of the `numbers`, by role, and of the `labels`. The values have the role "x".

    `remarks` and `notations` fill as the batches are read.
    """

    def __init__(
        self, table: Table, dialect: Dialect, numbers: dict[str, int], labels: list[int]
    ) -> None:
        self._table, self._dialect, self._numbers, self._labels = table, dialect, numbers, labels
        self._rows_read = 0
        self.notations: dict[int, Notation] = {}
        self.remarks = list(table.header.remarks)

    def __iter__(self) -> Iterator[tuple[dict[str, Floats], list[pa.Array]]]:
        total, last, comments = 0.0, 0.0, 0
        for batch in self._table.batches([*self._numbers.values(), *self._labels]):
            if self._table.by_lines:
                batch, skipped = self._without_comments_or_blanks(batch)
                comments += skipped
            columns = {role: self._floats(batch, j) for role, j in self._numbers.items()}
            if (present := np.flatnonzero(~np.isnan(x := columns["x"]))).size:
                total, last = total + x[present].sum(), x[present[-1]]
            yield columns, [pc.utf8_trim(self._text(batch, j), PADDING) for j in self._labels]
            self._rows_read += batch.num_rows
        if not self._rows_read:
            raise DataError("there are no rows below the header")
        if last and np.isclose(total - last, last, rtol=1e-3, atol=0):
            self._refuse_total()
        if comments:
            self.remarks.append(f"Rows that start with # were skipped as comments: {comments:,}.")

    def _without_comments_or_blanks(self, batch: pa.RecordBatch) -> tuple[pa.RecordBatch, int]:
        # Either starts with a cell that sorts before "$", so few rows need a closer look.
        suspects = pc.indices_nonzero(pc.less(batch[0].cast("binary"), b"$")).to_numpy()
        among_numbers, rows = 0 in self._table.header.numeric, batch.take(suspects).columns
        first = rows[0].cast("binary").dictionary_encode()
        texts = (cell.decode(errors="replace") for cell in first.dictionary.to_pylist())
        comments = np.array([is_comment(t, among_numbers=among_numbers) for t in texts], bool)
        comments = comments[first.indices.to_numpy()]
        # A blank row is no missing value, but "" alone on a line is one.
        pattern = r"^\s*$" if batch.num_columns > 1 else r"^\s+$"
        blank = np.all([pc.match_substring_regex(cells, pattern) for cells in rows], axis=0)
        if (dropped := suspects[comments | blank]).size:
            batch = batch.filter(~np.isin(np.arange(batch.num_rows), dropped))
        return batch, int(comments.sum())

    def _text(self, batch: pa.RecordBatch, j: int) -> pa.Array:
        try:
            return batch[str(j)].cast(pa.string()).fill_null("")
        except pa.ArrowInvalid:
            cells = [cell.decode(errors="replace") for cell in batch[str(j)].to_pylist()]
            i = next(i for i, cell in enumerate(cells) if "\ufffd" in cell)
            encoding = self._dialect.encoding
            self._refuse(j, i, cells[i], f"is not {encoding}; give --encoding, such as cp1252")

    def _floats(self, batch: pa.RecordBatch, j: int) -> Floats:
        header, missing, kind = self._table.header, self._dialect.missing, batch[str(j)].type
        if pa.types.is_floating(kind) or pa.types.is_boolean(kind):
            return as_floats(batch[str(j)])
        if pa.types.is_integer(kind):
            with suppress(pa.ArrowInvalid):  # too large, which is refused below with the row
                return as_floats(batch[str(j)])
        if pa.types.is_nested(kind) or pa.types.is_temporal(kind) > pa.types.is_time(kind):
            raise DataError(f"column {header.names[j]!r} holds {kind}; convert it to numbers first")
        text = self._text(batch, j)
        head = [] if j in self.notations else text[:HEAD_ROWS].to_pylist()
        head = [
            "" if cell.lower() in missing else cell for cell in (c.strip(PADDING) for c in head)
        ]
        if len(words := list(filter(is_text, head))) > 1 and not any(map(is_number, head)):
            raise DataError(
                f"column {header.names[j]!r} holds text, such as {words[0][:60]!r}, not numbers. "
                f"The numeric columns are: {listed([header.names[k] for k in header.numeric])}. "
                "To fit groups by their labels, use --by"
            )
        try:
            if head:
                semicolons = self._table.delimiter == ";"
                self.notations[j] = find_notation(head, self._dialect.decimal, semicolons)
            values, sides = self.notations.get(j, Notation(".", False)).parse(text, missing)
            if sides is not None:
                raise BadCellError(
                    int(np.abs(sides).argmax()),
                    "is a censored value, which cannot be fitted yet. It is not a missing one: "
                    "leaving such cells out would bias every answer",
                )
        except BadCellError as error:
            self._refuse(j, error.args[0], text[error.args[0]].as_py(), error.args[1])
        return values

    def _refuse_total(self) -> None:
        rows = (row for row in self._table.rows() if is_number(row[1][self._numbers["x"]]))
        for line, cells in deque(rows, maxlen=1):
            if label := next(filter(_TOTAL.match, cells), None):
                raise DataError(
                    f"line {line} is labelled {label[:40]!r} and holds the sum of the rows above "
                    "it, so it is not one of the values; remove it"
                )

    def _refuse(self, j: int, index: int, cell: str, problem: str) -> NoReturn:
        row, cell = self._rows_read + index + 1, cell.strip(PADDING)
        line = next((line for line, cells in self._table.rows() if cells[j] == cell), None)
        place = f"line {line} (data row {row})" if line else f"row {row}"
        if line and row == 1 and is_text(cell):
            problem += ". If the row gives units or types, give --header-rows 2"
        name = self._table.header.names[j]
        raise DataError(f"{place}, column {name!r}: {cell[:60]!r} {problem}") from None


def find_column(header: Header, name: str | None, used: list[int]) -> int:
    """Return the column with a name or position; for None, the one numeric column not `used`."""
    names = header.names
    if name is None:
        others = [j for j in range(len(names)) if j not in used]
        found = [j for j in header.numeric if j in others] or others
        choices = listed([names[j] for j in found])
        hint = "; or, if the commas are decimal marks, give --decimal ','" * (choices == "'1', '2'")
        problem = f"there are several numeric columns: {choices}. Choose one with --column{hint}"
        if not set(found) & set(header.numeric):
            problem = (
                f"no column is left that holds numbers; choose one of {listed(names)} with --column"
            )
    else:
        found = [j for j, other in enumerate(names) if other == name]
        found = found or [j for j, n in enumerate(names) if plain_name(n) == plain_name(name)]
        found = found or [j for j in range(len(names)) if name == str(j + 1)]
        problem = f"there is no column {name!r}; the columns are {listed(names)}"
        if found:
            places = " or ".join(str(j + 1) for j in found)
            problem = f"several columns are named {name!r}; give a position instead: {places}"
    if len(found) != 1:  # how the header was read may be the cause
        raise DataError(". ".join([problem, " ".join(header.remarks)]).rstrip(". "))
    return found[0]


def listed(names: list[str]) -> str:
    """Quote the first of many names."""
    more = f" and {len(names) - 20:,} more" if names[20:] else ""
    return ", ".join(repr(name[:40]) for name in names[:20]) + more or "none"
