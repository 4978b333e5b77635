"""The chosen columns of a table, as numbers and labels. A cell is read, or refused by its line."""

import re
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stepdensity.data.files.flags import Flag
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

FLAGS = {
    "right_censored": "right_censored",
    "left_censored": "left_censored",
    "event": "right_censored",
}

_PLAIN = Notation(".", grouped=False)
_NOTES = {
    "#": "Rows that start with # were skipped as comments: {:,}.",
    "<": "Cells that start with < are left-censored, known only to lie below their number: {:,}.",
    ">": "Cells that start with > are right-censored, known only to lie above their number: {:,}.",
}
_TOTAL = re.compile(r"(?i)\W*(grand |sub)?(tota+l\w*|sum(me|a)?|gesamt\w*|all|overall)\b")


class Columns:
    """Yields batches of numbers, by role, and of labels. The values have the role "x".

    Parameters
    ----------
    column : str or None
        The values; by default the only numeric column that has no other use.
    roles : dict
        Other columns, by their roles in `Tally.with_columns`. One of `FLAGS` may be NAME=VALUE.
    by : sequence of str
        The labels.
    given : sequence of str
        More labels, or else numbers with roles such as "given age".

    Attributes
    ----------
    name : str or None
        The header of the values.
    label_names : list of str
    remarks : list of str
        How the file was read; complete once every batch has been.
    """

    def __init__(
        self,
        table: Table,
        dialect: Dialect,
        column: str | None,
        roles: dict[str, str],
        by: Sequence[str],
        given: Sequence[str] = (),
    ) -> None:
        self._table, self._dialect, header = table, dialect, table.header
        self._labels = [find_column(header, name) for name in by]
        self._flags = {role: _flag(header, roles[role]) for role in roles if role in FLAGS}
        numbers = {role: find_column(header, roles[role]) for role in roles if role not in FLAGS}
        for j in (find_column(header, name) for name in given):
            if j in header.numeric:
                numbers[f"given {header.names[j]}"] = j
            else:
                self._labels.append(j)
        self.label_names = [header.names[j] for j in self._labels]
        self._used = [*self._labels, *numbers.values(), *(f.column for f in self._flags.values())]
        x = find_column(header, column, self._used)
        self._numbers, self._rows_read = {"x": x, **numbers}, 0
        self._notations: dict[int, Notation] = {}
        self._counts: Counter[str] = Counter()
        self.name = None if header.names[x] == str(x + 1) else header.names[x]
        self.remarks = list(header.remarks)

    @property
    def clock(self) -> bool:
        """Whether the values that have been read are times of day."""
        return self._notations.get(self._numbers["x"], _PLAIN).clock

    def __iter__(self) -> Iterator[tuple[dict[str, Floats], list[pa.Array]]]:
        total, last = 0.0, 0.0
        for batch in self._table.batches([self._numbers["x"], *self._used]):
            batch = self._without_comments_or_blanks(batch) if self._table.by_lines else batch
            columns: dict[str, Floats] = {}
            for role, j in self._numbers.items():
                columns |= self._floats(batch, j, role)
            present = np.flatnonzero(~np.isnan(x := columns["x"]))
            for role in self._flags:
                side = FLAGS[role]
                columns[side] = np.maximum(
                    self._censored(batch, role, present), columns.get(side, 0)
                )
            if present.size:
                total, last = total + x[present].sum(), x[present[-1]]
            yield columns, [pc.utf8_trim(self._text(batch, j), PADDING) for j in self._labels]
            self._rows_read += batch.num_rows
        if not self._rows_read:
            raise DataError("there are no rows below the header")
        if last and np.isclose(total - last, last, rtol=1e-3, atol=0):
            self._refuse_total()
        self.remarks += [
            text.format(n) for kind, text in _NOTES.items() if (n := self._counts[kind])
        ]
        for role, flag in self._flags.items():
            name, count = self._table.header.names[flag.column], self._counts[role]
            if flag.value is not None and not count:
                raise DataError(f"no cell of column {name!r} is {flag.value!r}; check the spelling")
            where = f"{name!r} is {'true or 1' if flag.value is None else repr(flag.value)}"
            meaning = (
                "exact; the rest are right-censored" if role == "event" else role.replace("_", "-")
            )
            self.remarks.append(f"Rows where {where} ({count:,}) are {meaning}.")

    def _censored(self, batch: pa.RecordBatch, role: str, present: np.ndarray) -> Floats:
        text = self._text(batch, (flag := self._flags[role]).column)
        try:
            flags = flag.parse(text)
            if role != "event" and flag.value is not None:  # a log's "error" is mostly empty
                flags = np.nan_to_num(flags)
            for i in present[np.isnan(flags[present])][:1]:
                raise BadCellError(int(i), "does not say whether the row is censored; fill it in")
        except BadCellError as error:
            self._refuse(flag.column, error.args[0], text[error.args[0]].as_py(), error.args[1])
        self._counts[role] += int(flags[present].sum())
        return 1 - flags if role == "event" else flags

    def _without_comments_or_blanks(self, batch: pa.RecordBatch) -> pa.RecordBatch:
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
        self._counts["#"] += int(comments.sum())
        return batch

    def _text(self, batch: pa.RecordBatch, j: int) -> pa.Array:
        try:
            return batch[str(j)].cast(pa.string()).fill_null("")
        except pa.ArrowInvalid:
            cells = [cell.decode(errors="replace") for cell in batch[str(j)].to_pylist()]
            i = next(i for i, cell in enumerate(cells) if "\ufffd" in cell)
            encoding = self._dialect.encoding
            self._refuse(j, i, cells[i], f"is not {encoding}; give --encoding, such as cp1252")

    def _floats(self, batch: pa.RecordBatch, j: int, role: str) -> dict[str, Floats]:
        header, missing, kind = self._table.header, self._dialect.missing, batch[str(j)].type
        if pa.types.is_floating(kind) or pa.types.is_boolean(kind):
            return {role: as_floats(batch[str(j)])}
        if pa.types.is_integer(kind):
            with suppress(pa.ArrowInvalid):  # too large, which is refused below with the row
                return {role: as_floats(batch[str(j)])}
        if pa.types.is_nested(kind) or pa.types.is_temporal(kind) > pa.types.is_time(kind):
            raise DataError(f"column {header.names[j]!r} holds {kind}; convert it to numbers first")
        text = self._text(batch, j)
        head = [] if j in self._notations else text[:HEAD_ROWS].to_pylist()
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
                self._notations[j] = find_notation(head, self._dialect.decimal, semicolons)
            values, sides = self._notations.get(j, _PLAIN).parse(text, missing)
            if sides is not None and role != "x":
                raise BadCellError(
                    int(np.abs(sides).argmax()), "is censored, as only values can be"
                )
        except BadCellError as error:
            self._refuse(j, error.args[0], text[error.args[0]].as_py(), error.args[1])
        if sides is None:
            return {role: values}
        self._counts.update({"<": int((sides < 0).sum()), ">": int((sides > 0).sum())})
        return {
            role: values,
            "left_censored": (-sides).clip(0),
            "right_censored": sides.clip(0),
        }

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


def find_column(header: Header, name: str | None, used: Sequence[int] = ()) -> int:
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


def _flag(header: Header, text: str) -> Flag:
    name, _, value = (text, "", "") if text in header.names else text.partition("=")
    return Flag(find_column(header, name), value or None)


def listed(names: list[str]) -> str:
    """Quote the first of many names."""
    more = f" and {len(names) - 20:,} more" if names[20:] else ""
    return ", ".join(repr(name[:40]) for name in names[:20]) + more or "none"
