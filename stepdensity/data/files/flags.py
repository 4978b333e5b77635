"""Columns that say yes or no of each row, as those for censoring do."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from stepdensity.data.files.numerals import MISSING, PADDING, BadCellError
from stepdensity.models.arrays import Floats

_YES, _NO = ("1", "true", "t", "yes", "y"), ("0", "false", "f", "no", "n")


class Flag(NamedTuple):
    """A column whose cells are true or false, or are true where they hold `value`."""

    column: int
    value: str | None

    def parse(self, cells: pa.Array) -> Floats:
        """Return 1 for true, 0 for false and NaN for a missing cell."""
        encoded = cells.dictionary_encode()
        codes, words = encoded.indices.to_numpy(), list(map(_plain, encoded.dictionary.to_pylist()))
        yes = _YES if self.value is None else (_plain(self.value),)
        for code, word in enumerate(words):
            if self.value is None and word not in (*_YES, *_NO, *MISSING):
                problem = "is not true or false, 1 or 0; to flag one value, give NAME=VALUE"
                raise BadCellError(int(np.argmax(codes == code)), problem)
        return np.array([1 if w in yes else np.nan if w in MISSING else 0 for w in words])[codes]


def _plain(cell: str) -> str:
    """Spell 1.0 as 1, and TRUE as true."""
    word = cell.strip(PADDING).lower()
    try:
        return repr(float(word.replace(",", "."))).removesuffix(".0")
    except ValueError:
        return word
