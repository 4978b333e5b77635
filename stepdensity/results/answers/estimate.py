"""A number with its credible interval."""

from typing import NamedTuple, Self

import numpy as np

from stepdensity.inference.bands import check_band, credible_band
from stepdensity.models.arrays import Floats


class Estimate(NamedTuple):
    """A value and the ends of its equal-tailed credible interval, which always holds the value.

    The three are floats, or arrays of one shape where the question was asked of an array. It
    prints as `value [lower, upper]`, a line for each element, in any format for floats.
    """

    value: float
    lower: float
    upper: float

    @classmethod
    def from_draws(
        cls,
        value: float | Floats,
        draws: Floats,
        prob: float,
        *,
        extremes: tuple[Floats, Floats] | None = None,
        discrete: bool = False,
    ) -> Self:
        """Summarise `draws`, whose first axis runs over the posterior.

        Where the data only bracket each draw, `extremes` gives its least and greatest values,
        which may be infinite. The limits of a `discrete` quantity are among the draws.
        """
        least, most = extremes or (draws, draws)
        lower, upper = _limits(least, prob, discrete)
        if most is not least:
            upper = _limits(most, prob, discrete)[1]
        parts = np.asarray(value), np.minimum(lower, value), np.maximum(upper, value)
        return cls(*(part if part.ndim else float(part) for part in parts))  # type: ignore[arg-type]

    def texts(self) -> tuple[str, str, str]:
        """Write the three numbers with as many digits as the interval's width warrants."""
        numbers = np.array(self)
        finite = numbers[np.isfinite(numbers)]
        whole = (finite % 1 == 0) & (np.abs(finite) < 1e15)
        spread = 0.0 if whole.all() else np.ptp(finite)
        if finite.size == 1:  # with no limit to go by, a few digits will do
            spread = abs(finite[0]) / 100
        return tuple(format_number(number, spread) for number in self)  # type: ignore[return-value]

    def __format__(self, spec: str) -> str:
        rows = elements(self)
        texts = ([format(number, spec) for number in row] if spec else row.texts() for row in rows)
        return "\n".join("{} [{}, {}]".format(*three) for three in texts)

    def __str__(self) -> str:
        return format(self)


def elements(estimate: Estimate) -> list[Estimate]:
    """Return one estimate, of floats, for each element of an estimate of arrays."""
    return [Estimate(*row) for row in np.reshape(estimate, (3, -1)).T.tolist()]


def format_number(number: float, spread: float = 0.0) -> str:
    """Write `number` to two digits of `spread`, or in full where that is zero."""
    if not (spread > 0 and np.isfinite(number) and number):
        return f"{number:.12g}"
    size = int(np.floor(np.log10(abs(number))))
    digits = int(np.clip(size - np.floor(np.log10(spread)) + 2, 2, 16))
    if -5 < size < max(9, digits):
        return f"{round(number, digits - 1 - size):.{max(digits - 1 - size, 0)}f}"
    return f"{number:.{digits - 1}e}"


def _limits(draws: Floats, prob: float, discrete: bool) -> Floats:
    if discrete:
        check_band(prob)
        lower = np.quantile(draws, (1 - prob) / 2, axis=0, method="lower")
        return np.array([lower, np.quantile(draws, (1 + prob) / 2, axis=0, method="higher")])
    columns = draws.reshape(len(draws), -1)
    huge = np.finfo(float).max / 4  # infinities cannot be interpolated
    limits = credible_band(columns.clip(-huge, huge), prob=prob)
    largest = np.abs(columns, where=np.isfinite(columns), out=np.zeros_like(columns)).max(axis=0)
    limits = np.where(np.abs(limits) > largest, np.copysign(np.inf, limits), limits)
    return limits.reshape(2, *draws.shape[1:])
