"""Text and Parquet files, read by Arrow a batch at a time."""

import io
import lzma
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

from stepdensity.data.files.layout import find_layout, split_rows
from stepdensity.data.files.numerals import (
    PADDING,
    BadCellError,
    Notation,
    find_notation,
    is_number,
    is_text,
)
from stepdensity.errors import DataError
from stepdensity.models.arrays import Floats

_HEAD_LINES = 1000
_HEAD_CHARACTERS = 2**20
_BLOCK_BYTES = 2**22
_BATCH_ROWS = 2**20
_MAX_LISTED = 20
_TOTAL = re.compile(r"(?i)\W*(grand |sub)?(tota+l\w*|sum(me|a)?|gesamt\w*|all|overall)\b")

type Batch = tuple[list[Floats], pa.Array | None]


class Table(Protocol):
    """Named columns, of which `numeric` are those that could be fitted."""

    names: list[str]
    numeric: list[int]
    remarks: list[str]

    def batches(self, numbers: list[int], labels: int | None) -> Iterator[Batch]:
        """Yield the columns `numbers` as floats, and the column `labels` as text."""


class ParquetTable:
    """A Parquet file."""

    def __init__(self, file: pa.NativeFile) -> None:
        self._file = parquet.ParquetFile(file, buffer_size=_BLOCK_BYTES, pre_buffer=False)
        schema = self._file.schema_arrow
        self.names = schema.names
        self.remarks: list[str] = []
        self.numeric = [
            j
            for j, field in enumerate(schema)
            if _is_numeric(field.type) and not field.name.startswith("__index_level_")
        ]

    def batches(self, numbers: list[int], labels: int | None) -> Iterator[Batch]:
        """Yield the columns `numbers` as floats, and the column `labels` as text."""
        names = [self.names[j] for j in numbers]
        label = [] if labels is None else [self.names[labels]]
        row = 0
        for batch in self._file.iter_batches(_BATCH_ROWS, columns=list({*names, *label})):
            columns = [self._floats(batch[name], name, row) for name in names]
            yield columns, batch[label[0]].cast(pa.string()) if label else None
            row += batch.num_rows

    def _floats(self, cells: pa.Array, name: str, first_row: int) -> Floats:
        if pa.types.is_dictionary(cells.type):
            cells = cells.dictionary_decode()
        if "string" in str(cells.type) and not pa.types.is_nested(cells.type):
            try:
                return Notation().parse(cells.cast(pa.string()))
            except BadCellError as error:
                _refuse_text(self, name, cells.drop_null()[:_HEAD_LINES].to_pylist())
                raise DataError(
                    f"row {first_row + error.index + 1}, column {name!r}: "
                    f"{cells[error.index].as_py()[:60]!r} {error}"
                ) from None
        if not (_is_numeric(cells.type) or cells.type in (pa.bool_(), pa.null())):
            raise DataError(
                f"column {name!r} holds {cells.type}, not numbers; convert it first, such as to "
                "seconds for times and durations"
            )
        try:
            return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            raise DataError(
                f"column {name!r} holds integers too large for floating point to keep every "
                "digit; subtract an offset first"
            ) from None


class TextTable:
    """A delimited text file, perhaps compressed, or a bare list of numbers."""

    def __init__(
        self,
        path: Path,
        wanted: Sequence[str],
        *,
        delimiter: str | None,
        decimal: str | None,
        encoding: str,
    ) -> None:
        self._path, self._decimal, self._encoding = path, decimal, encoding
        self._listed: bytes | None = None
        head = self._head()
        if len(head) == 1 and delimiter is None:
            self._listed = self._one_to_a_line()
            head = self._head()
        self._layout = find_layout(head, wanted, delimiter, decimal)
        self.names, self.remarks = self._layout.names, self._layout.remarks
        if "\ufffd" in "".join(head[: self._layout.skip]):
            self.names = [str(j) if "\ufffd" in n else n for j, n in enumerate(self.names, 1)]
            self.remarks.insert(
                0,
                f"The header is not all {encoding} text, so a name that cannot be read is replaced "
                "by its position; give the file's --encoding, such as cp1252.",
            )
        named = [j for j in self._layout.numeric if self.names[j]]  # not an index of rows
        self.numeric = named or self._layout.numeric

    def batches(self, numbers: list[int], labels: int | None) -> Iterator[Batch]:
        """Yield the columns `numbers` as floats, and the column `labels` as text."""
        if not self._layout.body:
            raise DataError("there are no rows below the header")
        notations = [self._notation(j) for j in numbers]
        total, last, last_row = 0.0, np.nan, []
        for batch in self._text_batches():
            columns = [self._floats(batch, *pair) for pair in zip(numbers, notations, strict=True)]
            filled = np.ones(batch.num_rows, bool)
            if (gaps := np.flatnonzero(np.isnan(columns[0]))).size:
                # A blank row is no missing value, but "" alone on a line is one.
                blank = r"^\s*$" if batch.num_columns > 1 else r"^\s+$"
                rows = batch.take(gaps).columns
                filled[gaps] = ~np.all([pc.match_substring_regex(c, blank) for c in rows], axis=0)
            if (present := np.flatnonzero(~np.isnan(columns[0]))).size:
                total, last = total + columns[0][present].sum(), columns[0][present[-1]]
                last_row = [cells[present[-1]].as_py() for cells in batch.columns]
            text = None if labels is None else self._text(batch, labels).filter(filled)
            yield (
                [c[filled] for c in columns],
                None if text is None else pc.utf8_trim(text, PADDING),
            )
        if np.isclose(total - last, last, rtol=1e-3, atol=0):
            self._refuse_total([cell.decode(errors="replace").strip(PADDING) for cell in last_row])

    def _refuse_total(self, row: list[str]) -> None:
        """Refuse a last row that holds the sum of the others, if it is labelled as one."""
        if label := next(filter(_TOTAL.match, row), None):
            place, _ = self._find(lambda cells: cells == row)
            raise DataError(
                f"{place} is labelled {label[:40]!r} and holds the sum of the rows above it, "
                "so it is not one of the values; remove it"
            )

    def _stream(self) -> Any:
        if self._listed is not None:
            return pa.BufferReader(self._listed)
        return lzma.open(self._path) if self._path.suffix == ".xz" else pa.input_stream(self._path)

    def _lines(self) -> io.TextIOWrapper:
        # Bytes that cannot be decoded matter only in the columns that are read, where they fail.
        return io.TextIOWrapper(self._stream(), self._encoding, "replace", newline="")

    def _head(self) -> list[str]:
        with self._lines() as lines:
            head = list(islice(lines.readlines(_HEAD_CHARACTERS), _HEAD_LINES))
        if any("\0" in line for line in head):
            raise DataError(
                f"this is neither Parquet nor {self._encoding} text. For UTF-16, give --encoding "
                "utf-16; export a spreadsheet as CSV; end a compressed file's name in .gz, .bz2, "
                ".xz or .zst"
            )
        while head and not head[-1].strip():
            head.pop()
        return head

    def _one_to_a_line(self) -> bytes | None:
        """Return a file that is one line of numbers as a column."""
        with self._lines() as lines:
            line = lines.read().strip(PADDING + "[]\r\n")
        separator = ";" if ";" in line else ", " if ", " in line else None
        cells = line.split(separator)
        cells = cells if len(cells) > 1 else line.split(",")
        if len(cells) < 2 or not is_number(cells[0].strip()):
            return None
        return "\n".join(cells).encode(self._encoding)

    def _notation(self, j: int) -> Notation:
        if self._decimal is not None:
            return Notation(self._decimal, grouped=True)
        cells = (row.cells[j] for row in self._layout.body)
        return find_notation(cells, self._layout.delimiter, self.names[j])

    def _text_batches(self) -> Iterator[pa.RecordBatch]:
        delimiter, width, ragged = self._layout.delimiter, len(self.names), []

        def on_ragged_row(row: Any) -> str:
            if row.text.strip(PADDING + delimiter):
                ragged.append(row)
            return "error" if ragged else "skip"

        keys = [str(j) for j in range(width)]
        reading = csv.ReadOptions(
            block_size=_BLOCK_BYTES,
            skip_rows=self._layout.skip,
            column_names=keys,
            encoding=self._encoding,
        )
        parsing = csv.ParseOptions(
            delimiter=delimiter, newlines_in_values=True, invalid_row_handler=on_ragged_row
        )
        converting = csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.binary()))
        last = b""
        try:
            with self._stream() as stream:
                for batch in csv.open_csv(stream, reading, parsing, converting):
                    last = batch[-1][-1].as_py() if batch.num_rows else last
                    yield batch
        except pa.ArrowInvalid:
            if not ragged:
                raise
            place, cells = self._find(lambda cells: len(cells) != width)
            raise DataError(
                f"{place} has {len(cells)} cells where the table has {width}: "
                f"{ragged[0].text[:60]!r}. Correct the row, or give --delimiter"
            ) from None
        if last.count(b"\n") > 1 and last.endswith(b"\n"):
            raise DataError(f"the quotation mark before {last[:30]!r} is never closed; close it")

    def _text(self, batch: pa.RecordBatch, j: int) -> pa.Array:
        try:
            return batch[j].cast(pa.string())
        except pa.ArrowInvalid:
            place, cells = self._find(lambda cells: "\ufffd" in cells[j])
            raise DataError(
                f"{place}, column {self.names[j]!r}: {cells[j][:60]!r} is not {self._encoding} "
                "text; give the file's --encoding, such as cp1252"
            ) from None

    def _floats(self, batch: pa.RecordBatch, j: int, notation: Notation) -> Floats:
        text = self._text(batch, j)
        try:
            return notation.parse(text)
        except BadCellError as error:
            _refuse_text(self, self.names[j], [row.cells[j] for row in self._layout.body])
            cell = text[error.index].as_py().strip(PADDING)
            place, _ = self._find(lambda cells: cells[j] == cell)
            raise DataError(f"{place}, column {self.names[j]!r}: {cell[:60]!r} {error}") from None

    def _find(self, matches: Any) -> tuple[str, list[str]]:
        """Read the file again for the place of a fault, which Arrow does not keep."""
        with self._lines() as lines:
            rows = split_rows(lines, self._layout.delimiter)
            for i, row in enumerate((row for row in rows if row.line > self._layout.skip), 1):
                if matches(row.cells):
                    return f"line {row.line} (data row {i})", row.cells
        return "a row", [""] * len(self.names)


def listed(names: list[str]) -> str:
    """Quote the first of many names."""
    more = f" and {len(names) - _MAX_LISTED:,} more" if len(names) > _MAX_LISTED else ""
    return ", ".join(repr(name[:40]) for name in names[:_MAX_LISTED]) + more


def _refuse_text(table: Table, name: str, head: list[str]) -> None:
    """Refuse a whole column, and not one cell of it, if its first cells are all text."""
    cells = [cell.strip(PADDING) for cell in head]
    words = list(filter(is_text, cells))
    if len(words) > 1 and not any(map(is_number, cells)):
        numeric = listed([table.names[j] for j in table.numeric])
        others = f"Choose a numeric column ({numeric}), or leave" if numeric else "Leave"
        raise DataError(
            f"column {name!r} holds text, such as {words[0][:60]!r}, not numbers. {others} only "
            "the numbers in its cells. To fit groups by their labels, use --by"
        ) from None


def _is_numeric(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
