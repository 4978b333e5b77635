"""Bayesian density estimation with credible bands.

>>> import stepdensity as sd
>>> fit = sd.fit(x)  # doctest: +SKIP
>>> fit.pdf(2.0), fit.band(2.0), fit.quantile(0.99)  # doctest: +SKIP
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from stepdensity.errors import DataError

if TYPE_CHECKING:
    from stepdensity.api import fit, fit_counts, fit_intervals, fit_rates, load
    from stepdensity.conditional import fit_conditional
    from stepdensity.results import Estimate, Fit, compare

__version__ = "0.3.0.dev0"
__all__ = [
    "DataError",
    "Estimate",
    "Fit",
    "__version__",
    "compare",
    "fit",
    "fit_conditional",
    "fit_counts",
    "fit_intervals",
    "fit_rates",
    "load",
]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `stepdensity --help` does not wait for SciPy and xarray.
    if name not in __all__:
        raise AttributeError(f"module 'stepdensity' has no attribute {name!r}")
    home = "api" if name.startswith(("fit", "load")) else "results"
    home = "conditional" if name == "fit_conditional" else home
    return getattr(import_module(f"stepdensity.{home}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
