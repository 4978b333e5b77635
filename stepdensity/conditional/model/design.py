"""Where each term's coefficients lie in one vector, and their effect on each row."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from stepdensity.conditional.model.covariates import Covariate
from stepdensity.conditional.model.shapes import BASIS
from stepdensity.conditional.model.terms import ATOMS, LOCATION, SCALE, Term, terms_of
from stepdensity.errors import DataError
from stepdensity.models.arrays import Floats, Indices

SHARED = slice(0, len(BASIS))  # the coefficients of the shape that all rows share
MAX_COMMON, MAX_LOCAL = 1_500, 30_000


class Columns(NamedTuple):
    """The design at some rows: the common coefficients' columns, then those of one group.

    Attributes
    ----------
    values : shape (rows, columns)
    channels : shape (columns,)
        What each column adds to.
    group : shape (rows,)
    """

    values: Floats
    channels: Indices
    group: Indices


class Design:
    """The shared shape, the intercepts, the common terms, and then each group's own coefficients.

    The groups are the levels of the largest factor. No row meets two of them, so the cost is linear
    in their number.

    Attributes
    ----------
    terms : list of Term
    index : list of arrays, each of shape (levels, functions × channels)
    intercepts : array
        The positions of the constants in the location, the log scale and the atoms' log odds.
    common, groups, each, size : int
        There are `common + groups × each` coefficients.
    """

    def __init__(self, covariates: tuple[Covariate, ...], atoms: int) -> None:
        self.covariates, self.channels = covariates, ATOMS + atoms
        self.terms = list(terms_of(covariates, atoms))
        self.constant = np.r_[LOCATION, SCALE, ATOMS : self.channels]
        self.intercepts = SHARED.stop + np.arange(self.constant.size)
        main = [term for term in self.terms if len(term.factors) == 1]
        self._largest = max(main, key=lambda term: term.shape[0], default=None)
        self.groups = self._largest.shape[0] if self._largest else 1
        self.common = int(self.intercepts[-1]) + 1
        self.each, starts = 0, []
        for term in self.terms:
            levels, width = term.shape[0], term.shape[1] * term.shape[2]
            starts.append(self.each if self._is_local(term) else self.common)
            self.each += width * self._is_local(term)
            self.common += levels * width * (not self._is_local(term))
        self.size = self.common + self.groups * self.each
        self._check_size()
        self.index = []
        for term, start in zip(self.terms, starts, strict=True):
            levels, width = term.shape[0], term.shape[1] * term.shape[2]
            offset, stride = (self.common, self.each) if self._is_local(term) else (0, width)
            self.index.append(
                offset + start + stride * np.arange(levels)[:, None] + np.arange(width)
            )

    def columns(self, rows: Floats) -> Columns:
        """Return the design at rows whose labels are all known."""
        values = np.zeros((len(rows), self.common + self.each))
        channels = np.zeros(values.shape[1], dtype=np.intp)
        values[:, self.intercepts], channels[self.intercepts] = 1, self.constant
        for term, index in zip(self.terms, self.index, strict=True):
            own = index[:1] if self._is_local(term) else index
            levels = term.levels(rows) * (not self._is_local(term))
            functions = np.repeat(term.functions(rows), term.shape[2], axis=1)
            np.put_along_axis(values, own[levels], functions, axis=1)
            channels[own] = np.tile(term.channels, term.shape[1])
        group = self._largest.levels(rows) if self._largest else np.zeros(len(rows), dtype=np.intp)
        return Columns(values[:, SHARED.stop :], channels[SHARED.stop :], group)

    def matrix(self, columns: Columns) -> sparse.csr_array:
        """Return the map from the coefficients to the flattened effects, (rows, channels)."""
        row, column = np.nonzero(columns.values)
        position = column + SHARED.stop
        position += (position >= self.common) * self.each * columns.group[row]
        entries = (
            columns.values[row, column],
            (row * self.channels + columns.channels[column], position),
        )
        return sparse.csr_array(entries, shape=(len(columns.values) * self.channels, self.size))

    def place(self, coefficients: Floats, rows: Floats) -> tuple[Floats, Floats]:
        """Return the location and the log scale at any number of rows. New labels add nothing."""
        found = np.tile(coefficients[self.intercepts[:2], None], len(rows))
        for term, index in self._placing:
            own = np.vstack([coefficients[index], np.zeros(index.shape[1])])
            for start in range(0, len(rows), 50_000):
                part = rows[start : start + 50_000]
                effect = np.einsum("rf,rf->r", term.functions(part), own[term.levels(part)])
                found[term.channels.start, start : start + 50_000] += effect
        return found[0], found[1].clip(-60, 60)

    @cached_property
    def _placing(self) -> list[tuple[Term, Indices]]:
        pairs = zip(self.terms, self.index, strict=True)
        return [(term, index) for term, index in pairs if term.channels.start <= SCALE]

    def _is_local(self, term: Term) -> bool:
        return self._largest is not None and term.factors == self._largest.factors

    def _check_size(self) -> None:
        if self.groups * self.each > MAX_LOCAL:
            raise DataError(
                f"{self.groups:,} groups is over the limit of {MAX_LOCAL // self.each:,} for these "
                "covariates; merge rare labels, or give a number as a number and not as text"
            )
        if self.common > MAX_COMMON:
            raise DataError(
                f"these covariates need {self.common:,} coefficients beside those of the largest "
                f"factor, and the limit is {MAX_COMMON:,}; leave one out, or merge rare labels"
            )
