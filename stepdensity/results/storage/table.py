"""The curves of a fit as a CSV file, for a spreadsheet."""

import csv
import re
from collections.abc import Mapping
from os import PathLike
from typing import Any

import numpy as np

from stepdensity.models.arrays import Floats
from stepdensity.progress import printable
from stepdensity.results.answers.questions import Answers
from stepdensity.results.storage.writing import replacing

_COLUMNS = "x", "density", "density_lower", "density_upper", "cdf", "cdf_lower", "cdf_upper", "atom"
_ROWS = 400
_FORMULA = re.compile(r"(?!-\d+(\.\d+)?$)\s*[-=+@]")


def curves(fit: Answers, prob: float) -> Floats:
    """Return the table's rows: at round values across the fit's plot, and at its atoms."""
    from stepdensity.results.plots.frame import Frame  # Matplotlib is slow to import

    masses = dict(zip(fit.distribution.atoms, fit.distribution.atom_masses, strict=True))
    x = fit.distribution.atoms
    if fit.edges.size:
        x = np.union1d(x, Frame.around([fit], None, None).round_points(_ROWS))
    density = fit.pdf(x), *fit.band(x, prob=prob)
    cdf = fit.cdf(x), *fit.band(x, prob=prob, of="cdf")
    return np.column_stack([x, *density, *cdf, [masses.get(value, 0) for value in x]])


def write_table(path: str | PathLike[str], groups: Mapping[Any, Floats]) -> None:
    """Write the `curves` of each group, after its label. A lone fit has the label None."""
    # Excel needs the byte-order mark to read UTF-8.
    with replacing(path) as new, new.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(_COLUMNS if None in groups else ("group", *_COLUMNS))
        for label, rows in groups.items():
            first = [] if label is None else [as_text(printable(label))]
            for x, *values in rows.tolist():
                writer.writerow([*first, x, *(float(f"{value:.7g}") for value in values)])


def as_text(label: str) -> str:
    """Keep a spreadsheet from running a label as a formula."""
    return f"'{label}" if _FORMULA.match(label) else label
