"""Each format as a table that is read a batch at a time."""

import io
import json
import lzma
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched, islice
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
from pyarrow import csv, parquet

from stepdensity.data.files.layout import (
    ALIGNED,
    ONE_COLUMN,
    Header,
    Row,
    find_delimiter,
    find_header,
    is_comment,
    mostly_numbers,
    split,
    trimmed,
)
from stepdensity.data.files.numerals import MISSING, PADDING
from stepdensity.errors import DataError

HEAD_ROWS = 1000
BLOCK_BYTES = 2**22

_WORKBOOKS = ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"


@dataclass(frozen=True)
class Dialect:
    """The command's options on how a file is written. None leaves one to be found."""

    delimiter: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    header_rows: int | None = None
    sheet: str | None = None
    missing: tuple[str, ...] = MISSING


class Table(NamedTuple):
    """`batches` holds at least the columns given, named by index. `rows` is slow, but has lines."""

    header: Header
    batches: Callable[[list[int]], Iterator[pa.RecordBatch]]
    rows: Callable[[], Iterable[Row]] = tuple
    by_lines: bool = False  # so that a row may be blank, or a comment
    delimiter: str = ""


def open_table(path: Path, wanted: Sequence[str], dialect: Dialect) -> Table:
    """Read the start of a file, given the columns that are asked for."""
    with path.open("rb") as file:
        if file.read(5) == b"PAR1\x15" or path.suffix.lower() == ".parquet":
            return _parquet(path)
    if path.suffix.lower() in _WORKBOOKS:
        return _workbook(path, wanted, dialect)
    with _text(path, dialect) as text:
        head = text.readlines(BLOCK_BYTES // 4)
    head = head[: HEAD_ROWS + sum(line.startswith("#") for line in head)]
    if "\0" in (start := "".join(head).strip(PADDING + "\r\n")):
        raise DataError(
            f"this is not {dialect.encoding} text. For UTF-16, give --encoding utf-16; end a "
            "workbook's name in .xlsx, and a compressed file's in .gz, .bz2, .xz or .zst"
        )
    if re.fullmatch(r"[-+.[ ]*\d[^\r\n]*", start) and dialect.delimiter is None:  # a list on a line
        mark = next((mark for mark in (";", ", ", "\t", " ") if mark in start), ",")
        cells = start.strip("[]").split(mark)
        return _table(lambda: trimmed((1 + i, [c]) for i, c in enumerate(cells)), wanted, dialect)
    if ".json" in "".join(path.suffixes) or re.match(r'(\[\s*)?\{\s*"|\[\s*\n', start):
        return _json(path, dialect)
    return _delimited(path, head, wanted, dialect)


def _parquet(path: Path) -> Table:
    def batches(columns: list[int]) -> Iterator[pa.RecordBatch]:
        with parquet.ParquetFile(path, buffer_size=BLOCK_BYTES, pre_buffer=False) as file:
            for batch in file.iter_batches(2**20, columns=list({names[j] for j in columns})):
                yield pa.record_batch({str(j): batch[names[j]] for j in columns})

    names = (schema := parquet.read_schema(path)).names
    numeric = [j for j, t in enumerate(schema.types) if re.match("u?int|.*float|dou|dec", str(t))]
    numeric = [j for j in numeric if not names[j].startswith("__index_level_")]
    return Table(Header(names, numeric, 0, []), batches)


def _workbook(path: Path, wanted: Sequence[str], dialect: Dialect) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = ", ".join(map(repr, names := book.sheet_names))
            if (name := dialect.sheet or names[0]) not in names:
                raise DataError(f"there is no sheet {name!r}; the sheets are {sheets}")
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    except CalamineError as error:
        raise DataError(f"cannot be read as a workbook: {error}") from None

    def rows() -> Iterator[Row]:
        lines = enumerate(sheet.to_python(skip_empty_area=False), 1)
        return trimmed((i, [_cell(cell, dialect) for cell in row]) for i, row in lines)

    table = _table(rows, wanted, dialect)
    if names[1:] and not dialect.sheet:
        table.header.remarks.insert(0, f"The first of the sheets {sheets} was read; see --sheet.")
    return table


def _json(path: Path, dialect: Dialect) -> Table:
    def records() -> Iterator[Any]:
        """Walk an array or JSON Lines alike, where `json.load` would hold it all."""
        decoder, gap = json.JSONDecoder(), re.compile(r"[\s,\]]*")
        with _text(path, dialect) as text:
            rest, at = re.sub(r"^[\s\ufeff]*\[?", "", text.read(BLOCK_BYTES)), 0
            while True:
                if len(rest) - at < BLOCK_BYTES and (more := text.read(2 * BLOCK_BYTES)):
                    rest, at = rest[at:] + more, 0
                if (at := gap.match(rest, at).end()) == len(rest):  # type: ignore[union-attr]
                    return
                try:
                    record, at = decoder.raw_decode(rest, at)
                except json.JSONDecodeError as error:
                    raise DataError(f"bad JSON at {rest[at : at + 60]!r}: {error.msg}") from None
                yield record if isinstance(record, dict) else {"1": record}

    def column(values: Sequence[Any], keys: tuple[str, ...]) -> list[str]:
        for key in keys:
            values = [value.get(key) if isinstance(value, dict) else value for value in values]
        return [_cell(value, dialect) for value in values]

    def batches(columns: list[int]) -> Iterator[pa.RecordBatch]:
        for part in batched(records(), 2**14):
            yield pa.record_batch({str(j): column(part, paths[j]) for j in columns})

    if len(head := list(islice(records(), HEAD_ROWS))) < 2:
        raise DataError("JSON must be several records, in an array or one to a line")
    paths = list({keys: None for record in head for keys in _paths(record)})
    numeric = [j for j, p in enumerate(paths) if mostly_numbers(column(head, p), dialect.missing)]
    return Table(Header([".".join(keys) for keys in paths], numeric, 0, []), batches)


def _paths(value: Any) -> list[tuple[str, ...]]:
    nested = isinstance(value, dict)
    return [(key, *rest) for key in value for rest in _paths(value[key])] if nested else [()]


def _cell(value: object, dialect: Dialect) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", dialect.decimal or ".")
    return "" if value is None else str(value)


def _delimited(path: Path, head: list[str], wanted: Sequence[str], dialect: Dialect) -> Table:
    def rows() -> Iterator[Row]:
        with _text(path, dialect) as lines:
            yield from split(lines, delimiter)

    def on_ragged_row(row: Any) -> str:
        line = row.text.strip(PADDING + delimiter)
        return "error" if line and not is_comment(line, among_numbers=True) else "skip"

    def batches(_: list[int]) -> Iterator[pa.RecordBatch]:
        keys, last = [str(j) for j in range(len(table.header.names))], b""
        reading = {"skip_rows": table.header.skip, "encoding": dialect.encoding}
        parsing = {"newlines_in_values": True, "invalid_row_handler": on_ragged_row}
        try:
            with _bytes(path) as stream:
                for batch in csv.open_csv(
                    stream,
                    csv.ReadOptions(block_size=BLOCK_BYTES, column_names=keys, **reading),
                    csv.ParseOptions(delimiter=delimiter, **parsing),
                    csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.binary())),
                ):
                    last = batch[-1][-1].as_py() if batch.num_rows else last
                    yield batch
        except pa.ArrowInvalid:
            all(table.rows())  # which names the line at fault, as Arrow does not
            raise
        if last.count(b"\n") > 1 and last.endswith(b"\n"):
            raise DataError(f"the quotation mark before {last[:30]!r} is never closed; close it")

    start = "".join(head)
    delimiter = find_delimiter(head, dialect.delimiter, dialect.decimal)
    table = _table(rows, wanted, dialect, list(split(head, delimiter)))
    table = table._replace(delimiter=delimiter)
    if delimiter == ONE_COLUMN and not dialect.decimal and re.search(r"(?m)^\d+,\d", start):
        table.header.remarks.append(
            "The file was read as one column, with commas inside its numbers. "
            "Give --delimiter ',' if it has two."
        )
    return table if delimiter == ALIGNED else table._replace(batches=batches)


def _table(
    rows: Callable[[], Iterable[Row]],
    wanted: Sequence[str],
    dialect: Dialect,
    head: list[Row] | None = None,
) -> Table:
    def body() -> Iterator[Row]:
        for line, cells in rows():
            if line > header.skip and len(cells) == len(header.names):
                yield line, cells
            elif line > header.skip and not is_comment(cells[0], among_numbers=True):
                raise DataError(
                    f"line {line} has {len(cells)} cell{'s' * bool(cells[1:])} where the table has "
                    f"{len(header.names)}: {cells!s:.60}. Correct it, or give --delimiter or "
                    "--decimal"
                )

    def batches(_: list[int]) -> Iterator[pa.RecordBatch]:
        for part in batched((cells for _, cells in body()), 1 + 2**17 // len(header.names)):
            yield pa.record_batch({str(j): c for j, c in enumerate(zip(*part, strict=True))})

    head = head or list(islice(rows(), HEAD_ROWS))
    header = find_header(head, wanted, dialect.missing, dialect.header_rows)
    if "\ufffd" in "".join(header.names):
        header.names[:] = [str(j) if "\ufffd" in n else n for j, n in enumerate(header.names, 1)]
        header.remarks.append(
            f"A name that is not {dialect.encoding} text was replaced by its position; give the "
            "file's --encoding, such as cp1252."
        )
    return Table(header, batches, body, by_lines=True)


def _bytes(path: Path) -> Any:
    return lzma.open(path) if path.suffix == ".xz" else pa.input_stream(path)


def _text(path: Path, dialect: Dialect) -> io.TextIOWrapper:
    # Bytes that cannot be decoded matter only in the columns that are read, where they fail.
    return io.TextIOWrapper(_bytes(path), dialect.encoding, "replace", newline="")
