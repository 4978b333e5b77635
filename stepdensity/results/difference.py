"""The result of `stepdensity.compare`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from stepdensity.errors import DataError
from stepdensity.results.answers.questions import Answers
from stepdensity.results.plots.groups import plot_difference
from stepdensity.results.survival.questions import SurvivalComparison

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Difference(SurvivalComparison):
    """The first of two independent fits, `a`, minus the second, `b`. Made by `compare`."""

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        prob: float = 0.95,
        log: bool | None = None,
        color: Any = None,
    ) -> "Axes":
        """Draw the difference of densities with both bands, mark the `regions`, return the axes."""
        return plot_difference(self, ax, prob=prob, log=log, color=color)

    def __repr__(self) -> str:
        return f"<Difference: {self.a!r} minus {self.b!r}>"

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


def compare(a: Answers, b: Answers, *, names: Iterable[object] | None = None) -> Difference:
    """Compare the fits of two independent samples, as `a` minus `b`. Their partitions may differ.

    The summary and the plot call them by the two `names`: by default their own names if those
    differ, and otherwise A and B.

    Examples
    --------
    >>> difference = sd.compare(sd.fit(treated), sd.fit(control))  # doctest: +SKIP
    >>> difference.quantile(0.5), difference.regions()  # doctest: +SKIP
    """
    for fit in (a, b):
        if not isinstance(fit, Answers):
            raise TypeError(
                f"compare takes two fits; call sd.fit on the {type(fit).__name__} first"
            )
    periods = [np.ptp(f.edges) if f.distribution.periodic else 0 for f in (a, b) if f.edges.size]
    if periods and not np.isclose(periods[0], periods[-1], rtol=1e-9, atol=0):
        raise DataError("the two fits have different periods; fit both with the same period=")
    if names is None:
        names = (a.name, b.name) if a.name and b.name and a.name != b.name else ("A", "B")
    pair = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else []
    if len(pair) != 2:
        raise ValueError(f"names must be a pair, such as ('treated', 'control'); got {names!r}")
    return Difference(a, b, (str(pair[0]), str(pair[1])))
