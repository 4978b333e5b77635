"""Numbers as people write them in files."""

import re
from collections.abc import Collection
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
_UNIT = "%|[a-z]{0,2}[$¢£¥₠-₿]|usd|eur|gbp|chf"
_CLOCK = r"^(?P<h>[01]?\d|2[0-4]):(?P<m>[0-5]\d):?(?P<s>[0-5]\d(?:\.\d+)?|) ?(?P<half>[ap]m|)$"
_DIGITS = rf"(?=[.,]?\d)(\d\d?\d?([.,{_SPACES}]\d\d\d?)*[.,{_SPACES}]\d{{3}}|\d*)([.,]\d*)?"
_NUMBER = re.compile(
    rf"(?i)([<>≤≥]=? ?)?[-+−(]?(({_UNIT})\s?[-+−(]?)?({_DIGITS}(e[-+−]?\d+)?|inf(inity)?)"
    rf"\s?({_UNIT})?\)?|{_CLOCK}"
)
_EITHER_WAY = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


class BadCellError(DataError):
    """A cell that cannot be read. The arguments are its index and what is wrong with it."""


class Notation(NamedTuple):
    """How a column is written. `unit` is a currency or %, and `clock` means times of day."""

    decimal: str
    grouped: bool
    unit: str = ""
    clock: bool = False

    def parse(self, cells: pa.Array, missing: Collection[str]) -> tuple[Floats, Floats | None]:
        """Return the values, with NaN if missing, and any sides: −1 for `<0.5`, 1 for `>200`."""
        try:
            if self.decimal != "." or self.unit or self.clock or len(missing) > len(MISSING):
                raise pa.ArrowInvalid
            values, sides = as_floats(cells), None  # most files need no more
        except pa.ArrowInvalid:
            text = pc.replace_substring(pc.utf8_lower(pc.utf8_trim(cells, PADDING)), "−", "-")
            text, sides = _split_sides(pc.if_else(pc.is_in(text, pa.array(missing)), None, text))
            values = _hours(text) if self.clock else as_floats(self._plain(text))
        for i in np.flatnonzero(np.abs(values) >= LARGEST_EXACT_INTEGER).tolist():
            if np.isinf(values[i]):
                raise BadCellError(i, "is infinite, which is not missing; remove it or write NA")
            if cells[i].as_py().strip(PADDING + "+-").isdigit():
                raise BadCellError(i, "has more digits than floats keep; subtract an offset first")
        return values, sides

    def _plain(self, text: pa.Array) -> pa.Array:
        if self.unit == "%":
            _require(text, "%$|^0$", "has no % sign, unlike other cells; write them all alike")
        if unit := re.escape(self.unit) and rf"\pZ?{re.escape(self.unit)}\pZ?":
            text = pc.replace_substring_regex(text, rf"^([-+(]?){unit}|{unit}(\)?)$", r"\1\2")
            text = pc.replace_substring_regex(text, r"^\((.*)\)$", r"-\1")  # as accountants do
        mark, other = f"[{self.decimal}]", f"[{',' if self.decimal == '.' else '.'}{_SPACES}]"
        whole = rf"(\d+|[1-9]\d?\d?({other}\d\d\d?)*{other}\d\d\d)" if self.grouped else r"\d+"
        pattern = rf"^[-+]?(({whole}({mark}\d*)?|{mark}\d+)(e[-+]?\d+)?|inf|infinity)$"
        _require(text, pattern, "is not written as other cells are; correct it, or give --decimal")
        text = pc.replace_substring_regex(text, other, "") if self.grouped else text
        return pc.replace_substring(text, ",", ".")


def find_notation(cells: list[str], decimal: str | None, semicolons: bool) -> Notation:
    """Work out a column's notation from its first cells, refusing to guess at "1,234"."""
    numbers = {i: cell.lower() for i, cell in enumerate(cells) if is_number(cell)}
    if 2 * sum(":" in cell for cell in numbers.values()) > len(numbers):
        return Notation(".", False, clock=True)
    unit = next((found[0] for cell in numbers.values() if (found := re.search(_UNIT, cell))), "")
    digits = {i: re.sub(r"^[^\d.,]+|\D+$", "", cell) for i, cell in numbers.items()}
    unsure = [i for i, cell in digits.items() if _EITHER_WAY.fullmatch(cell)]
    sure = [cell for cell in digits.values() if not _EITHER_WAY.fullmatch(cell)]
    marks = [m[-1] for cell in sure if (m := re.findall("[.,]", cell)) and m.count(m[-1]) == 1]
    marks += [{".": ",", ",": "."}[m] for cell in sure for m in ".," if cell.count(m) > 1]
    if decimal or (unit in ("$", "£", "¥") and "," not in marks):
        return Notation(decimal or ".", True, unit)
    mark = max(".,", key=marks.count) if marks else "," if semicolons else "."
    if unsure and not marks:
        mark = digits[unsure[0]][-4]
        if (semicolons and sure) or unit not in ("", "%") or (mark == "," and not semicolons):
            cell = digits[unsure[0]]
            either = f"could be {cell.replace(',', '.')} or {cell.replace(mark, '')}"
            raise BadCellError(unsure[0], f"{either}; give --decimal ',' or --decimal '.'")
    # Only a cell such as 1,234.5 or 1 234 proves that thousands are marked.
    return Notation(mark, any(re.search(rf"\d[^\d{mark}eE]\d{{3}}", cell) for cell in sure), unit)


def is_number(cell: str) -> bool:
    """Say whether a trimmed cell is a number in some notation."""
    return bool(_NUMBER.fullmatch(cell))


def is_text(cell: str, missing: Collection[str] = MISSING) -> bool:
    """Say whether a trimmed cell is neither a number nor missing."""
    return cell.lower() not in missing and not is_number(cell)


def as_floats(cells: pa.Array) -> Floats:
    """Cast without loss, with NaN for null."""
    return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)


def _split_sides(text: pa.Array) -> tuple[pa.Array, Floats | None]:
    if not pc.any(pc.greater_equal(text, "<")).as_py():  # digits sort before every sign
        return text, None
    below, above = (as_floats(pc.match_substring_regex(text, p)) for p in ("^[<≤]", "^[>≥]"))
    sides = np.nan_to_num(above - below)
    return pc.replace_substring_regex(text, "^[<>≤≥]=? ?", ""), sides if sides.any() else None


def _hours(text: pa.Array) -> Floats:
    _require(text, _CLOCK, "is not a time of day, as other cells are; write durations as numbers")
    *parts, half = pc.extract_regex(text, _CLOCK).flatten()
    hours, minutes, seconds = (as_floats(pc.utf8_lpad(part, 1, "0")) for part in parts)
    am, pm = (as_floats(pc.equal(half, word)) for word in ("am", "pm"))
    return np.where(am + pm, hours % 12 + 12 * pm, hours) + (60 * minutes + seconds) / 3600


def _require(text: pa.Array, pattern: str, problem: str) -> None:
    if (i := pc.index(pc.match_substring_regex(text, pattern), False).as_py()) >= 0:
        plain = "is not a number; correct it, or name it with --missing"
        raise BadCellError(i, problem if is_number(text[i].as_py()) else plain)
