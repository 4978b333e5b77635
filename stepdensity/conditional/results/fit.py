"""The result of `stepdensity.fit_conditional`."""

from collections.abc import Mapping
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from stepdensity.conditional.results import storage
from stepdensity.conditional.results.answers import CENTILES, ConditionalAnswers
from stepdensity.results.answers.questions import as_levels

if TYPE_CHECKING:
    import pymc as pm
    from matplotlib.axes import Axes

    from stepdensity.conditional.results.plots import Kind


class ConditionalFit(ConditionalAnswers):
    """A distribution that depends on covariates, with its uncertainty.

    `at` returns a `Fit` for one value of the covariates. `cdf`, `ppf`, `logpdf`, `log_score` and
    `rvs` answer row by row, and `centiles` returns a table with intervals.

    Attributes
    ----------
    n : int
        The number of rows used.
    name : str or None
        The response's name.
    notes : tuple of str
        What was found in the data, and what was done about it.
    idata : xarray.DataTree
        The draws, for ArviZ, as `posterior["coefficients"]`.
    """

    @cached_property
    def model(self) -> "pm.Model":
        """The PyMC model whose posterior `idata` holds."""
        return self.joint.model()

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        kind: "Kind" = "centiles",
        along: str | None = None,
        at: Mapping[str, Any] | None = None,
        q: ArrayLike = CENTILES,
        prob: float = 0.95,
        color: Any = "C0",
    ) -> "Axes":
        """Draw the distribution along one covariate, and return the axes.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
        kind : {"centiles", "heatmap", "ridges"}
        along : str, optional
            By default the first number, or else the first factor.
        at : mapping, optional
            The other covariates' values. By default each is at its median or its commonest level.
            Only the rows near them are shown.
        q : array_like
            The centiles.
        prob : float
            Of the band around each centile.
        color : optional
        """
        from stepdensity.conditional.results.plots import View, plot  # Matplotlib is slow to import

        return plot(View(self, along, at or {}), ax, kind, np.unique(as_levels(q)), prob, color)

    def save(self, path: str | PathLike[str]) -> None:
        """Write one netCDF file, for `stepdensity.load` or ArviZ. It holds up to 5,000 rows."""
        storage.write(path, self.idata)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a fit that `save` wrote."""
        return cls(storage.read(path))

    def __repr__(self) -> str:
        name = f" of {self.name!r}" if self.name else ""
        return f"<ConditionalFit{name} given {', '.join(map(repr, self._names))}: n={self.n:,}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.idata,)
