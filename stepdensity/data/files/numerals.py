"""Numbers as people write them in files."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stepdensity.data.counting.values import LARGEST_EXACT_INTEGER
from stepdensity.errors import DataError
from stepdensity.models.arrays import Floats

MISSING = "", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"
PADDING = ' \t"\u00a0\u202f\u200b\ufeff'

_SPACES = " '\u2019\u00a0\u202f"
_NUMBER = re.compile(rf"[-+−]?([.,]?\d[\d.,{_SPACES}]*(e[-+−]?\d+)?|inf(inity)?)", re.IGNORECASE)
_EITHER_WAY = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")


class BadCellError(ValueError):
    """A cell that cannot be read as a number. `index` is its place among the cells given."""

    def __init__(self, index: int, problem: str) -> None:
        super().__init__(problem)
        self.index = index


class Notation(NamedTuple):
    """The decimal mark of a column, and whether its thousands may be marked too."""

    decimal: str = "."
    grouped: bool = False

    def parse(self, cells: pa.Array) -> Floats:
        """Return text cells as floats, with NaN for the missing ones."""
        try:
            if self.decimal != ".":
                raise pa.ArrowInvalid
            values = _cast(cells)  # most files need no more
        except pa.ArrowInvalid:
            values = _cast(self._plain(cells))
        for i in np.flatnonzero(np.abs(values) >= LARGEST_EXACT_INTEGER).tolist():
            if np.isinf(values[i]):
                raise BadCellError(i, "is infinite, which is not missing; remove it or write NA")
            if cells[i].as_py().strip(PADDING + "+-").isdigit():
                raise BadCellError(
                    i, "has more digits than floating point keeps; subtract an offset first"
                )
        return values

    def _plain(self, cells: pa.Array) -> pa.Array:
        text = pc.replace_substring(pc.ascii_lower(pc.utf8_trim(cells, PADDING)), "−", "-")
        text = pc.if_else(pc.is_in(text, pa.array(MISSING)), None, text)
        mark, other = f"[{self.decimal}]", f"[{',' if self.decimal == '.' else '.'}{_SPACES}]"
        whole = rf"(\d+|[1-9]\d?\d?({other}\d{{3}})+)" if self.grouped else r"\d+"
        pattern = rf"^[-+]?(({whole}({mark}\d*)?|{mark}\d+)(e[-+]?\d+)?|inf|infinity)$"
        if (i := pc.index(pc.match_substring_regex(text, pattern), False).as_py()) >= 0:
            if is_number(text[i].as_py()):
                raise BadCellError(
                    i,
                    f"is not a number if the decimal mark is {self.decimal!r}, as it seems to be "
                    "elsewhere; correct it, or give --decimal",
                )
            raise BadCellError(i, "is not a number; correct it, or write NA if it is missing")
        if self.grouped:
            text = pc.replace_substring_regex(text, other, "")
        return pc.replace_substring(text, ",", ".")


def is_number(cell: str) -> bool:
    """Say whether a trimmed cell is a number in some notation."""
    return bool(_NUMBER.fullmatch(cell)) and min(cell.count("."), 2) + min(cell.count(","), 2) < 4


def is_text(cell: str) -> bool:
    """Say whether a trimmed cell is neither a number nor missing."""
    return cell.lower() not in MISSING and not is_number(cell)


def find_notation(cells: Iterable[str], delimiter: str, name: str) -> Notation:
    """Work out a column's notation from its first cells, refusing to guess at "1,234"."""
    numbers = [cell for cell in cells if is_number(cell)]
    unsure = [cell for cell in numbers if _EITHER_WAY.fullmatch(cell)]
    marks = [m for cell in numbers if not _EITHER_WAY.fullmatch(cell) and (m := _decimal_of(cell))]
    if marks:
        decimal = max(".,", key=marks.count)
        other = "," if decimal == "." else "."
        # Only a cell such as 1,234.5 or 1 234 proves that thousands are marked.
        proofs = (cell for cell in numbers if not _EITHER_WAY.fullmatch(cell))
        pattern = re.compile(rf"\d[{other}{_SPACES}]\d{{3}}(\D|$)")
        return Notation(decimal, any(pattern.search(cell) for cell in proofs))
    spaced = any(re.search(rf"\d[{_SPACES}]\d", cell) for cell in numbers)
    if not unsure:
        return Notation("." if delimiter != ";" else ",", spaced)
    mark = unsure[0][-4]
    plain_integers = len(unsure) < len(numbers)
    if mark == "." and not (delimiter == ";" and plain_integers):
        return Notation(".")
    if mark == "," and delimiter == ";" and not plain_integers:
        return Notation(",")
    raise DataError(
        f"in column {name!r}, {unsure[0]!r} could be {unsure[0].replace(',', '.')} or "
        f"{unsure[0].replace(mark, '')}; say which mark is the decimal one, with --decimal ',' or "
        "--decimal '.'"
    )


def _decimal_of(cell: str) -> str | None:
    marks = re.findall("[.,]", cell)
    if not marks:
        return None
    return marks[-1] if marks.count(marks[-1]) == 1 else {".": ",", ",": "."}[marks[-1]]


def _cast(cells: pa.Array) -> Floats:
    return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
