"""The terms whose sum gives the location, the log scale, the shape and the atoms' log odds.

Each is (a factor's indicators) ⊗ (functions of numbers) ⊗ (channels), with a variance of its own.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from math import prod

import numpy as np

from stepdensity.conditional.model.covariates import Covariate, Factor, Number
from stepdensity.conditional.model.shapes import VARYING
from stepdensity.models.arrays import Floats, Indices

LOCATION, SCALE, SHAPE, ATOMS = 0, 1, 2, 2 + VARYING  # the first channel of each part
PARTS = {LOCATION: "location", SCALE: "scale", SHAPE: "shape", ATOMS: "atoms"}
FEW_LEVELS = 8

# Matérn spectra to choose among, as (length on the unit axis, order).
_CURVES = (0.1, 3.5), (0.2, 3.5), (0.4, 3.5), (0.8, 3.5), (0.1, 1.5), (0.4, 1.5)
_SURFACES = (0.2, 3.5), (0.6, 3.5)
# A change of shape is smooth, or rough, or mostly of the skew, or mostly of the peakedness.
_CHANGES = [(1 + (np.arange(1, VARYING + 1) / knee) ** 2) ** -3.0 for knee in (3, 8)]
_CHANGES += [np.eye(VARYING)[first] + 0.02 * _CHANGES[0] for first in (0, 1)]
_MAX_CROSSED = 60


@dataclass(frozen=True, eq=False)
class Term:
    """One way in which the distribution may change.

    Attributes
    ----------
    covariates : tuple
        All of the fit's.
    channels : range
    numbers : tuple of (int, int)
        The column of each number, and how many of its functions are used.
    factors : tuple of int
        The columns whose combinations of levels each have coefficients of their own.
    """

    covariates: tuple[Covariate, ...]
    channels: range
    numbers: tuple[tuple[int, int], ...] = ()
    factors: tuple[int, ...] = ()

    @cached_property
    def shape(self) -> tuple[int, int, int]:
        """The numbers of levels, functions and channels."""
        return prod(self._sizes), prod(size for _, size in self.numbers), len(self.channels)

    @property
    def columns(self) -> list[int]:
        """The covariates that it depends on."""
        return [*(column for column, _ in self.numbers), *self.factors]

    def functions(self, rows: Floats) -> Floats:
        """Return the functions of the numbers, with shape (rows, functions)."""
        values = np.ones((len(rows), 1))
        for column, size in self.numbers:
            own = self._number(column).functions(rows[:, column], size)
            values = (values[:, :, None] * own[:, None]).reshape(len(rows), -1)
        return values

    def levels(self, rows: Floats) -> Indices:
        """Return each row's level, or −1 where a label is new."""
        codes = rows[:, self.factors].astype(np.intp)
        strides = np.cumprod([1, *self._sizes])[:-1]
        return np.where((codes < 0).any(axis=1), -1, codes @ strides)

    @cached_property
    def spectra(self) -> Floats:
        """The ways to share a unit variance among one level's coefficients, one to a row."""
        curved = sum(size > 1 for _, size in self.numbers)
        plain = curved == 1 and self.shape[2] == 1 and not self.factors
        found = []
        for length, order in _CURVES if plain else _SURFACES if curved else _SURFACES[:1]:
            power: np.ndarray = np.ones(1)
            for column, size in self.numbers:
                waves = self._number(column).frequencies(size)
                power = np.kron(power, (1 + (waves * length) ** 2 / 2 / order) ** -(order + 0.5))
            if self.channels.start == SHAPE:
                found += [np.kron(power, own) for own in _CHANGES]
            else:
                found.append(np.repeat(power, self.shape[2]))
        return np.array(found) / np.sum(found, axis=1, keepdims=True)

    @property
    def chance_of_none(self) -> float:
        """The prior probability that the term is absent, if its covariates matter at all.

        A few groups are taken to differ in location and scale, so that an interval for their
        difference is never narrower than the data warrant.
        """
        if self.numbers or len(self.factors) != 1 or self.channels.start == SHAPE:
            return 0.5
        return 0.5 * (1 - 2 / self.shape[0]) ** 4

    @property
    def _sizes(self) -> list[int]:
        return [len(getattr(self.covariates[column], "labels", ())) for column in self.factors]

    def _number(self, column: int) -> Number:
        number = self.covariates[column]
        assert isinstance(number, Number)
        return number


def terms_of(covariates: tuple[Covariate, ...], atoms: int) -> Iterator[Term]:
    """Yield the main effects on every part, and the interactions of pairs on all but the shape."""
    numbers = [i for i, own in enumerate(covariates) if isinstance(own, Number)]
    levels = {i: len(own.labels) for i, own in enumerate(covariates) if isinstance(own, Factor)}
    share = 1 if len(numbers) == 1 else 2
    parts = [(range(1), 48), (range(SCALE, SHAPE), 24), (range(SHAPE, ATOMS), 12)]
    parts += [(range(ATOMS, ATOMS + atoms), 24)] if atoms else []

    def along(column: int, size: int) -> list[tuple[int, int]]:
        curve = [(column, max(size + size % 2, 4))]
        return curve if getattr(covariates[column], "period", 0) else [(column, 1), *curve]

    for channels, size in parts:
        for column in numbers:
            yield from (Term(covariates, channels, (own,)) for own in along(column, size // share))
        yield from (Term(covariates, channels, (), (factor,)) for factor in levels)
        if channels.start == SHAPE:
            continue
        for factor, count in levels.items():
            for column in numbers:
                own_size = size // share // (2 if count <= FEW_LEVELS else 4)
                yield from (
                    Term(covariates, channels, (n,), (factor,)) for n in along(column, own_size)
                )
        for first, second in combinations(numbers, 2):
            pairs = along(first, size // 6), along(second, size // 6)
            yield Term(covariates, channels, (pairs[0][-1], pairs[1][-1]))
            if len(pairs[0]) == len(pairs[1]) == 2:
                yield Term(covariates, channels, (pairs[0][0], pairs[1][0]))
        for pair in combinations(levels, 2):
            if levels[pair[0]] * levels[pair[1]] <= _MAX_CROSSED:
                yield Term(covariates, channels, (), pair)
