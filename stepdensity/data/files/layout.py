"""How the first lines of a file split into cells, and where among them the table starts."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import pairwise
from operator import itemgetter
from typing import NamedTuple

from stepdensity.data.files.numerals import PADDING, is_number, is_text
from stepdensity.errors import DataError

ALIGNED, ONE_COLUMN = "  ", "\x1f"

type Row = tuple[int, list[str]]  # the number of its line, and its trimmed cells


class Header(NamedTuple):
    """The columns' names, those that hold numbers, the lines above the data, and notes on these."""

    names: list[str]
    numeric: list[int]
    skip: int
    remarks: list[str]


def find_delimiter(head: list[str], given: str | None, decimal: str | None) -> str:
    """Return the first that splits most lines alike, and leaves a number in them."""
    lines = [line.strip("\r\n") for line in head if line.strip() and not is_comment(line)]
    above = next((a for a, b in pairwise(["", *lines]) if re.match(r"\W*\d", b)), "")
    numbers = [line for line in lines if is_number(line.strip(PADDING))]
    whole, uneven = 2 * len(numbers) >= len(lines), sum("," not in line for line in numbers) > 1
    worded = whole and bool(re.search(r"[^-+\d\s.,eE]", "".join(numbers)))  # as "9:30 PM" is
    runs = [bool(re.search("^ | $|  |\t", line)) for line in lines]
    aligned = any(runs) and (runs[0] or len({line.count(" ") for line in lines}) > 1)

    def merit(delimiter: str) -> int:
        rows = [cells for _, cells in split(lines, delimiter)]
        rows = [cells for cells in rows if re.search(r"\d", "".join(cells))] or rows
        width, count = max(Counter(map(len, rows)).items(), key=itemgetter(1), default=(0, 0))
        freed = 2 * sum(not all(map(is_text, cells)) for cells in rows) > len(rows)
        single = above and delimiter[0] not in above  # under one name, "3,6" or "12 kg" is one cell
        if delimiter[0] == " " and (not freed or worded or (single and above[0] != '"')):
            return 0
        if delimiter == "," and whole and decimal != "." and (single or decimal or uneven):
            return 0
        return (width > 1 and 2 * count > len(rows)) * (1 + freed)

    spaces = ALIGNED if aligned else " "
    if given:
        return spaces if given == " " else given
    best = max(*"\t;|,", spaces, key=merit)
    return best if merit(best) else ONE_COLUMN


def split(lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    """Yield the rows of a text that are not blank."""
    if aligned := delimiter == ALIGNED:
        lines = (line.replace("\t", " ").strip() for line in lines)
    if delimiter[0] == " ":  # the # before a header is no name of its own
        lines = (re.sub("^# +", "#\u00a0", line) if line[:1] == "#" else line for line in lines)
    reader = csv.reader(lines, delimiter=delimiter[0], skipinitialspace=aligned)
    return trimmed((reader.line_num, cells) for cells in reader)


def trimmed(rows: Iterable[Row]) -> Iterator[Row]:
    """Strip the cells, and leave out blank rows."""
    for line, cells in rows:
        if any(cells := [cell.strip(PADDING) for cell in cells]):
            yield line, cells


def find_header(
    head: list[Row], wanted: Sequence[str], missing: Collection[str], header_rows: int | None
) -> Header:
    """The header is the row that names the `wanted` columns, or else the fullest above the data."""
    rows = [row for row in head if not is_comment(row[1][0], among_numbers=True)] or head
    if not rows:
        raise DataError("the file is empty")
    telling = [row for row in rows if any(map(is_number, row[1]))] or rows
    width = Counter(len(cells) for _, cells in telling).most_common(1)[0][0]
    full = [row for row in rows if len(row[1]) == width]
    columns = list(zip(*(cells for _, cells in full[len(full) > 1 :]), strict=True))
    numeric = [j for j, cells in enumerate(columns) if mostly_numbers(cells, missing)]
    data = {line for line, cells in full if not any(is_text(cells[j], missing) for j in numeric)}
    start = min(data & {line for line, _ in telling}, default=full[-1][0])
    names = {plain_name(name) for name in wanted} - {str(j + 1) for j in range(width)}
    lines = {line for line, _ in head}

    def merit(row: Row) -> tuple[int, ...]:
        line, cells = row
        named = len(names & set(map(plain_name, cells))) * (line <= start or line not in data)
        fits = len(cells) >= width - 1 and not any(cells[width:])
        filled = sum(map(bool, cells[width > 1 :])) * fits
        forced = bool(header_rows) or not numeric or cells[:2] == ["", "0"]  # as pandas writes
        above = line <= start if forced else line < start and line not in data
        above &= filled > 0 and not is_comment(cells[0])
        titled = line + 1 not in lines or (width == 1 and " " in cells[0])
        return named * fits, above, filled, not titled

    top, cells = best = max(head, key=merit)
    if header_rows == 0 or not any(merit(best)[:2]):
        top, cells, skip = start, [str(j + 1) for j in range(width)], start - 1
    else:
        skip = [top, *(line for line, _ in rows if line > top)][: header_rows or 1][-1]
    remarks = [f"No header was found, so line {top} is data; give --header-rows 1 if it is one."]
    remarks *= skip < top and header_rows is None and width > 1
    if len(cells) < width and any(columns[-1]):
        cells = ["", *cells]
        remarks.append("The header is a name short, so the first column was taken for row names.")
    cells = [*cells, ""][:width]
    titles = [row for row in head if row[0] < top]
    if not merit(best)[0]:  # without a name to go by, a row passed over may be data
        doubts = [r for r in titles if r in rows and mostly_numbers([*r[1], "and"], missing)]
        odd = any(re.fullmatch(r"(?!(19|20)\d\d$|0$)\W?\d[\d.,]*\S{0,3}", c) for c in cells)
        for line, row in [*doubts, *[best] * (odd and skip >= top and not header_rows)]:
            raise DataError(
                f"line {line} ({', '.join(row)[:60]!r}) is neither a header nor like the rows "
                "below it. Correct it, choose the column by its name, or give --header-rows 1"
            )
    if titles:
        line, text = titles[-1][0], " ".join(titles[-1][1]).strip()[:40]
        remarks.append(f"The text above the table, down to line {line} ({text!r}), was skipped.")
    return Header(cells, [j for j in numeric if cells[j]] or numeric, skip, remarks)


def is_comment(first_cell: str, *, among_numbers: bool = False) -> bool:
    """Among labels, "#7" is one more. A spreadsheet's "#N/A" or "#REF!" is never a comment."""
    pattern = r"#(?!N/A$|[A-Z/0]+[!?]$)" if among_numbers else r"#+(\s|$)"
    return bool(re.match(pattern, first_cell))


def mostly_numbers(cells: Sequence[str], missing: Collection[str]) -> bool:
    """Say whether there are numbers, and at least as many as there are words."""
    return sum(map(is_number, cells)) >= max(1, sum(is_text(cell, missing) for cell in cells))


def plain_name(name: str) -> str:
    """Return a column's name without its letter case, spacing or comment mark."""
    return " ".join(name.casefold().split()).removeprefix("#").strip() or name
