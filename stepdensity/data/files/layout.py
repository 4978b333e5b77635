"""Where the table is in a text file: its delimiter, its header, and what stands above that."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from stepdensity.data.files.numerals import PADDING, is_number, is_text
from stepdensity.errors import DataError

_DELIMITERS = "\t;|, "
_ONE_COLUMN = "\x1f"
_DECIMAL_COMMA = re.compile(r"[-+−]?[\d.]+(,\d+)?([eE][-+]?\d+)?")


class Row(NamedTuple):
    """A row that is not blank, with its cells trimmed and the number of its last line."""

    line: int
    cells: list[str]


class Layout(NamedTuple):
    """What the first lines of a file show.

    Attributes
    ----------
    delimiter : str
    names : list of str
        From the header, or "1", "2", … where there is none.
    numeric : list of int
        The columns that mostly hold numbers.
    skip : int
        The number of lines above the data.
    body : list of Row
    remarks : list of str
        Choices that the user should know of.
    """

    delimiter: str
    names: list[str]
    numeric: list[int]
    skip: int
    body: list[Row]
    remarks: list[str]


def split_rows(lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    """Yield the rows that are not blank."""
    reader = csv.reader(lines, delimiter=delimiter)
    for cells in reader:
        trimmed = [cell.strip(PADDING) for cell in cells]
        if any(trimmed):
            yield Row(reader.line_num, trimmed)


def same_name(a: str, b: str) -> bool:
    """Compare column names, ignoring letter case and spacing."""
    return a.casefold().split() == b.casefold().split()


def find_layout(
    lines: list[str], wanted: Sequence[str], delimiter: str | None, decimal: str | None
) -> Layout:
    """Find the table in the first `lines` of a file, given the columns that are asked for."""
    remarks = []
    if delimiter is None:
        delimiter = _find_delimiter(lines)
        if delimiter == "," and _is_one_column(lines, decimal):
            delimiter = _ONE_COLUMN
            if decimal is None:
                remarks.append(
                    "The file was read as one column with decimal commas. "
                    "Give --delimiter ',' if it has two."
                )
    rows = list(split_rows(lines, delimiter))
    if not rows:
        raise DataError("the file is empty")
    width = _width(rows)
    full = [row for row in rows if len(row.cells) == width]
    columns = list(zip(*(row.cells for row in full[len(full) > 1 :]), strict=True))
    numeric = [j for j, cells in enumerate(columns) if _mostly_numbers(cells)]
    header = _find_header(rows, width, numeric, wanted)
    if header is None:
        names = [str(j + 1) for j in range(width)]
        first = next((row for row in full if _is_data(row, numeric)), full[0])
        above = [row for row in rows if row.line < first.line]
        skip = above[-1].line if above else 0
    else:
        names, skip = _names(header.cells, columns), header.line
        above = [row for row in rows if row.line < skip]
    for row in above:
        if sum(map(is_number, row.cells)) > sum(map(is_text, row.cells)):
            raise DataError(
                f"line {row.line} holds numbers, but does not fit the table below it, which has "
                f"{width} columns: {lines[row.line - 1].strip()[:60]!r}. Correct or remove it"
            )
    if above:
        remarks.append(
            f"The text above the table, down to line {above[-1].line} "
            f"({lines[above[-1].line - 1].strip()[:40]!r}), was taken for a title and skipped."
        )
    return Layout(delimiter, names, numeric, skip, [r for r in full if r.line > skip], remarks)


def _width(rows: list[Row]) -> int:
    """Return the commonest number of cells, among the rows that hold a number if any do."""
    telling = [row for row in rows if any(map(is_number, row.cells))] or rows
    return Counter(len(row.cells) for row in telling).most_common(1)[0][0]


def _mostly_numbers(cells: Sequence[str]) -> bool:
    numbers = sum(map(is_number, cells))
    return numbers > 0 and numbers >= sum(map(is_text, cells))


def _find_delimiter(lines: list[str]) -> str:
    """Return the first of the usual delimiters that splits most rows alike, and frees numbers."""
    fallback = _ONE_COLUMN
    for delimiter in _DELIMITERS:
        rows = list(split_rows(lines, delimiter))[-200:]
        split = [row for row in rows if len(row.cells) > 1]
        telling = [row for row in rows if any(map(is_number, row.cells))]
        if not split or (telling and _width(rows) == 1):
            continue
        if len(telling) >= len(split) / 4 and len(split) >= len(rows) / 3:
            if delimiter != " " or any(sum(map(bool, row.cells)) > 1 for row in telling):
                return delimiter
        elif fallback == _ONE_COLUMN and len(split) > len(rows) / 2 and delimiter != " ":
            fallback = delimiter
    return fallback


def _is_one_column(lines: list[str], decimal: str | None) -> bool:
    """Say whether the commas in a file such as "x / 3,6 / 4 / 1,8" are decimal marks."""
    cells = [row.cells[0] for row in split_rows(lines, _ONE_COLUMN)]
    numbers = [cell for cell in cells if _DECIMAL_COMMA.fullmatch(cell)]
    if not numbers or len(numbers) < sum(map(is_text, cells)) or decimal == ".":
        return False
    if any(is_number(cell) and not _DECIMAL_COMMA.fullmatch(cell) for cell in cells):
        return False
    start = cells.index(numbers[0])
    if decimal == "," or (start and "," not in cells[start - 1]):
        return decimal == "," or not any(re.search(r"\.(?!\d{3}\b)", cell) for cell in numbers)
    return not start and sum("," not in cell for cell in numbers) > max(1, len(numbers) / 50)


def _is_data(row: Row, numeric: list[int]) -> bool:
    return not any(is_text(row.cells[j]) for j in numeric)


def _find_header(
    rows: list[Row], width: int, numeric: list[int], wanted: Sequence[str]
) -> Row | None:
    start = next(
        (i for i, row in enumerate(rows) if len(row.cells) == width and _is_data(row, numeric)),
        len(rows) - 1,
    )
    positions = {str(j + 1) for j in range(width)}
    for row in rows[: start + 1]:  # a header may be all numbers, as years are
        named = (same_name(c, name) for c in row.cells for name in set(wanted) - positions)
        if any(named) and _could_head(row, width):
            return row
    candidates = [row for row in rows[:start] if _could_head(row, width)]
    if not candidates:
        first = rows[start]
        # pandas writes an unnamed series under the header ",0"
        return first if first.cells[:2] == ["", "0"] or not numeric else None
    words = [r for r in candidates if not any(map(is_number, r.cells))]
    complete = [r for r in words if all(r.cells[j] for j in numeric[1:] if j < len(r.cells))]
    *earlier, header = complete or words or candidates[:1]
    # Where a header could be a bad first row of data, it is read as one, and so is not lost.
    while earlier and earlier[-1].line == header.line - 1 and _heads(earlier[-1], header, width):
        header = earlier.pop()
    # Among several numbers, one word is a bad cell in the first row of the data.
    kinds = [is_number(header.cells[j]) for j in numeric if j < len(header.cells)]
    if sum(kinds) and not all(is_text(cell) or not cell or cell.isdigit() for cell in header.cells):
        raise DataError(
            f"line {header.line} is neither a header nor a row of numbers: "
            f"{', '.join(header.cells)[:60]!r}. Correct it, or put a header above it"
        )
    return header


def _heads(row: Row, below: Row, width: int) -> bool:
    """Say whether `row` is a header, and not a title, given the row of text just below it."""
    if row.cells[0].startswith("#"):
        return False
    if width > 1:
        return all(row.cells[1:]) and len(row.cells) == len(below.cells)
    return " " not in row.cells[0] or bool(re.search(r"\d[.,]\d|^#.*[!?]$", below.cells[0]))


def _could_head(row: Row, width: int) -> bool:
    cells = row.cells
    if width == 1 and re.fullmatch(r"\W?\d[\d.,]*\S{0,3}", cells[0]) and is_text(cells[0]):
        raise DataError(
            f"line {row.line}: {cells[0]!r} is not a number, and does not look like a column's "
            "name; correct it, or put a name above it"
        )
    filled = sum(map(bool, cells))
    return len(cells) >= width - 1 and not any(cells[width:]) and filled >= min(width - 1, 2)


def _names(header: list[str], columns: list[tuple[str, ...]]) -> list[str]:
    if len(header) < len(columns):  # a delimiter ends each row, or R has written row names
        return ["", *header] if any(columns[-1]) else [*header, ""]
    return header[: len(columns)]
