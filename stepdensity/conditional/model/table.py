"""The rows, gathered into cells of the covariates so that their number no longer matters."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse

from stepdensity.conditional.model import residuals
from stepdensity.conditional.model.covariates import Number, distinct
from stepdensity.conditional.model.design import Columns, Design
from stepdensity.conditional.model.response import Response
from stepdensity.errors import DataError
from stepdensity.models.arrays import Floats, Indices

MAX_CELLS = 20_000
_BLOCK = 1_000_000
_NARROW = 0.03  # in scales: rounding this fine leaves a value as good as exact


class Rows(NamedTuple):
    """The data, row by row: the response, the covariates and the cell."""

    y: Floats
    given: Floats
    cell: Indices

    def take(self, which: np.ndarray | slice) -> "Rows":
        """Return some of the rows."""
        return Rows(self.y[which], self.given[which], self.cell[which])


@dataclass(frozen=True, eq=False)
class Cells:
    """Combinations of the covariates, with each number cut into short stretches.

    The `idle` coefficients have too small a prior to affect the likelihood, and are left out of it.
    """

    design: Design
    centres: Floats
    idle: Indices = field(default_factory=lambda: np.zeros(0, dtype=np.intp))

    @classmethod
    def of(cls, design: Design, given: Floats) -> tuple[Self, Indices]:
        """Return the cells that hold rows, and each row's cell."""
        numbers = sum(isinstance(own, Number) for own in design.covariates)
        stretches = 64 if numbers == 1 else 32
        keys = [
            (own.unit(x) * stretches).clip(0, stretches - 1).astype(np.int8)
            if isinstance(own, Number)
            else x
            for own, x in zip(design.covariates, given.T, strict=True)
        ]
        cell = distinct(keys, len(given))
        sizes = np.bincount(cell)
        if sizes.size > MAX_CELLS:
            raise DataError(
                f"the covariates take {sizes.size:,} combinations, with each number cut into "
                f"{stretches} stretches, and the limit is {MAX_CELLS:,}; leave a covariate out, "
                f"round one coarsely, or fit a sample of {MAX_CELLS:,} rows"
            )
        means = [
            np.bincount(cell, x % period if (period := getattr(own, "period", 0)) else x) / sizes
            for own, x in zip(design.covariates, given.T, strict=True)
        ]
        return cls(design, np.stack(means, axis=1)), cell

    @cached_property
    def columns(self) -> Columns:
        """The design at the centres."""
        return self.design.columns(self.centres)

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """The map from the coefficients to the effects at the centres."""
        matrix = self.design.matrix(self.columns)
        matrix.data[np.isin(matrix.indices, self.idle, kind="table")] = 0
        matrix.eliminate_zeros()
        return matrix

    @cached_property
    def transpose(self) -> sparse.csc_array:
        """`matrix.T`, which is slow to make."""
        return self.matrix.T

    def effects(self, coefficients: Floats) -> Floats:
        """Return each cell's channels."""
        return (self.matrix @ coefficients).reshape(len(self.centres), -1)


class Table(NamedTuple):
    """Counts of stretches of the working axis in each cell, and of the atoms and the rest.

    Attributes
    ----------
    cell, lower, upper, counts : shape (entries,)
        Equal ends are an exact value.
    parts : shape (cells, atoms + 1)
    """

    cell: Indices
    lower: Floats
    upper: Floats
    counts: Floats
    parts: Floats

    @classmethod
    def of(cls, rows: Rows, cells: Cells, response: Response, pilot: Floats) -> tuple[Self, float]:
        """Move each row to its cell's centre, keeping its residual under the `pilot` coefficients.

        So a steep trend inside a cell is not taken for spread. Also return the log Jacobian that
        makes the table's likelihood that of the rows.
        """
        kinds, atom = len(response.atoms) + 1, response.atom_of(rows.y)
        sizes = np.bincount(rows.cell * kinds + atom, minlength=kinds * len(cells.centres))
        parts = sizes.reshape(-1, kinds).astype(float)
        rows = rows.take(atom == kinds - 1) if response.atoms else rows
        location, log_scale = cells.design.place(pilot, rows.given)
        centre = cells.effects(pilot)[:, :2][rows.cell]
        log_ratio = centre[:, 1] - log_scale
        lower, upper = (
            (centre[:, 0] + (end - location) * np.exp(log_ratio)).clip(
                -residuals.FAR, residuals.FAR
            )
            for end in response.cells(rows.y)
        )
        width = upper - lower
        narrow = (width > 0) & (width < _NARROW * np.exp(centre[:, 1]))
        lower[narrow] = upper[narrow] = (lower + upper)[narrow] / 2
        jacobian = np.log(response.slope(rows.y[width == 0])).sum() + log_ratio[width == 0].sum()
        table = cls(rows.cell, lower, upper, np.ones(width.size), parts)
        return table, float(jacobian + np.log(width[narrow]).sum())

    @classmethod
    def merged(cls, rows: Rows, cells: Cells, response: Response, pilot: Floats) -> Self:
        """Like `of`, but rows whose residuals nearly agree are merged at their mean."""
        location, log_scale = cells.effects(pilot)[:, :2].T
        fineness = np.clip((rows.y.size / 1e5) ** 0.25, 1, 3)
        sums = []
        parts: np.ndarray = np.zeros((len(cells.centres), len(response.atoms) + 1))
        for start in range(0, rows.y.size, _BLOCK):
            table, _ = cls.of(rows.take(slice(start, start + _BLOCK)), cells, response, pilot)
            cell, lower, upper, counts, _ = table
            key = 2 * cell + (lower == upper)
            for end in lower, upper:
                e = (end - location[cell]) * np.exp(-log_scale[cell])
                z = residuals.positions(e, residuals.BINS)[0]
                key = 256 * key + np.where(np.abs(e) > 1e20, 255, z * fineness).astype(np.intp)
            columns = {"lower": lower * counts, "upper": upper * counts, "counts": counts}
            sums.append(pd.DataFrame(columns).groupby(key).sum())
            parts += table.parts
        total = pd.concat(sums).groupby(level=0).sum()
        lower, upper, counts = (total[name].to_numpy(copy=True) for name in total)
        return cls(total.index.to_numpy() >> 17, lower / counts, upper / counts, counts, parts)
