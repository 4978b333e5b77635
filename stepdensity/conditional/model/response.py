"""How the response was recorded, and the working axis on which it has a location and a scale."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import expit

from stepdensity.conditional.model.residuals import FAR
from stepdensity.data import interpret, tally
from stepdensity.data.recording.rounding import Grid
from stepdensity.errors import DataError
from stepdensity.models.arrays import Floats, Indices

MAX_ATOMS = 6
_NEIGHBOURS = 0.2  # an atom inside a grid has neighbours under this share of its own count


@dataclass(frozen=True)
class Response:
    """The support, the grid and the atoms of the whole column, and a working axis t.

    With one bound, the axis is logarithmic within `knee` of it and straight beyond. With two, it is
    the logit. It is then standardised by `centre` and `spread`.
    """

    low: float = -np.inf
    high: float = np.inf
    knee: float = 1.0
    centre: float = 0.0
    spread: float = 1.0
    origin: float = 0.0
    step: float = 0.0
    atoms: tuple[float, ...] = ()

    @classmethod
    def candidates(cls, y: Floats, **options: Any) -> list[Self]:
        """Read a column as `sd.fit` does, and return it on each axis that is worth trying."""
        counted = tally(y, **options)
        recording, stated = interpret(counted), counted.options
        grid, atoms = recording.grid, recording.atoms.values.tolist()
        if recording.observations is None:
            raise DataError("every value is an atom, so there is no density; compare their shares")
        step = grid.step if grid else 0.0
        if grid and stated.atoms is None:  # the shape can make a heap, where its neighbours show it
            near = [(np.abs(y - atom) < 1.5 * step).sum() / (y == atom).sum() for atom in atoms]
            alone = np.less(near, 1 + 2 * _NEIGHBOURS) | np.isin(atoms, [y.min(), y.max()])
            atoms = np.compress(alone, atoms).tolist()
        if len(atoms) > MAX_ATOMS:
            raise DataError(
                f"{len(atoms)} values are atoms, and the limit is {MAX_ATOMS}; name the ones that "
                "matter with atoms=, or give the rounding with resolution="
            )
        plain = cls(origin=grid.origin if grid else 0.0, step=step, atoms=tuple(atoms))
        rest = y[plain.atom_of(y) == len(atoms)]
        if rest.size < 3 or ((rest == rest.min()) | (rest == rest.max())).all():
            raise DataError(
                "the response needs at least three different values that are not atoms, to have a "
                "location and a scale; for two, use a logistic regression"
            )
        low, high = stated.bounds or (0.0 if y.min() >= 0 else -np.inf, np.inf)
        highs = [high, 1.0] if not stated.bounds and low == 0 and y.max() <= 1 else [high]
        supports = [(plain._bound(low, y, rest), -plain._bound(-h, -y, -rest, -1)) for h in highs]
        return [
            replace(plain, low=low, high=high, knee=knee)._standardised(rest)
            for low, high in dict.fromkeys(supports)
            for knee in _knees(rest, low, high)
        ]

    @property
    def grid(self) -> Grid | None:
        """The values that can be recorded, if the response was rounded."""
        return Grid(self.origin, self.step) if self.step else None

    def atom_of(self, y: Floats) -> Indices:
        """Return which atom each value is, or the number of atoms for none."""
        which = np.full(y.size, len(self.atoms))
        for i, atom in enumerate(self.atoms):
            which[np.isclose(y, atom, rtol=1e-12, atol=0)] = i
        return which

    def to_axis(self, y: Floats) -> Floats:
        """Return t, which is ±`FAR` at the bounds and beyond."""
        with np.errstate(divide="ignore", invalid="ignore"):
            above, below = (y - self.low).clip(0), (self.high - y).clip(0)
            match self._bounded:
                case True, True:
                    t = np.log(above) - np.log(below)
                case True, False:
                    t = above / self.knee + np.log(-np.expm1(-above / self.knee))
                case False, True:
                    t = -below / self.knee - np.log(-np.expm1(-below / self.knee))
                case _:
                    t = y
        return ((t - self.centre) / self.spread).clip(-FAR, FAR)

    def from_axis(self, t: Floats) -> Floats:
        """Invert `to_axis`."""
        t = self.centre + self.spread * t
        match self._bounded:
            case True, True:
                return self.low + (self.high - self.low) * expit(t)
            case True, False:
                return self.low + self.knee * np.logaddexp(0, t)
            case False, True:
                return self.high - self.knee * np.logaddexp(0, -t)
        return t

    def slope(self, y: Floats) -> Floats:
        """Return dt/dy, which is zero at the bounds and beyond."""
        inside = (y > self.low) & (y < self.high)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            above, below = y - self.low, self.high - y
            slope = -1 / (self.knee * np.expm1(-np.minimum(above, below) / self.knee))
            slope = 1 / above + 1 / below if all(self._bounded) else slope
        return np.where(inside, slope / self.spread, 0.0)

    def cells(self, y: Floats) -> tuple[Floats, Floats]:
        """Return the stretch of the axis that each recorded value stands for."""
        if grid := self.grid:
            lower, upper = grid.cells(y, y)
            slack = 1e-6 * self.step  # the outermost cells reach the bounds, despite rounding error
            lower = np.where(lower < self.low + slack, self.low, lower)
            upper = np.where(upper > self.high - slack, self.high, upper)
            return self.to_axis(lower), self.to_axis(upper)
        t = self.to_axis(y)
        inside = np.abs(t) < FAR
        if inside.all():
            return t, t
        # A value on a bound is taken to lie beyond all the others.
        return np.where(t >= FAR, t[inside].max(), t), np.where(t <= -FAR, t[inside].min(), t)

    @property
    def _bounded(self) -> tuple[bool, bool]:
        return bool(self.low > -np.inf), bool(self.high < np.inf)

    def _bound(self, low: float, y: Floats, rest: Floats, sign: int = 1) -> float:
        """Return the lower bound of the values that are not atoms, before they were rounded."""
        least, grid = float(y.min()), self.grid
        if least < rest.min() and rest.min() - least <= np.ptp(rest) / 2:  # they stop at an atom
            low = least
        if grid and np.isfinite(low) and grid.holds(np.array([sign * low]))[0]:
            if sign * low in self.atoms:
                return low + self.step / 2
            if least == low or self.step == 1:
                return low - self.step / 2
        return low

    def _standardised(self, y: Floats) -> Self:
        t = self.to_axis(y[:: 1 + y.size // 100_000])
        t = t[np.abs(t) < FAR]
        first, centre, third = np.quantile(t, [0.1, 0.5, 0.9])
        return replace(self, centre=float(centre), spread=float((third - first) / 2.5 or t.std()))


def _knees(y: Floats, low: float, high: float) -> list[float]:
    """Return knees that make the axis straight, in between, and logarithmic over the data."""
    if np.isfinite(low) == np.isfinite(high):
        return [1.0]
    away = np.minimum(y - low, high - y)
    near, middle, far = np.quantile(away[away > 0], [0.05, 0.5, 1])
    return [float(near / 8), float(middle), float(100 * far)]
