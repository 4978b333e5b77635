"""The front door: `fit`, and its twins for counts, intervals and rates."""

from collections.abc import Iterable
from os import PathLike
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from stepdensity.data import tally, tally_counts
from stepdensity.data.counting.buckets import is_binned
from stepdensity.data.counting.values import as_column
from stepdensity.data.options import Options
from stepdensity.errors import DataError
from stepdensity.inference.sampling import Method, check_method
from stepdensity.models.arrays import Seed
from stepdensity.priors.choice import PriorOption
from stepdensity.progress import progress
from stepdensity.results import Fit
from stepdensity.results import load as load_fit
from stepdensity.results.rows import keep_rows

if TYPE_CHECKING:
    from stepdensity.conditional import ConditionalFit

type Bounds = tuple[float | None, float | None] | None


def fit(
    x: Any,
    *,
    bounds: Bounds = None,
    period: float | None = None,
    resolution: float | None = None,
    atoms: Iterable[float] | float | None = None,
    missing: Iterable[float] | float | None = None,
    frequencies: Any = None,
    weights: Any = None,
    dependent: bool | None = None,
    right_censored: Any = None,
    left_censored: Any = None,
    truncation: tuple[Any, Any] | None = None,
    error: Any = None,
    prior: PriorOption | Fit = None,
    method: Method = "nuts",
    seed: Seed = None,
    progressbar: bool | None = None,
    name: str | None = None,
) -> Fit:
    """Estimate the distribution of a column of numbers, with its uncertainty.

    The answers are about values as they are recorded, with their rounding, ties and atoms, and
    `Fit.notes` says what was found.
    The values are counted once, in bounded memory; the rest does not depend on n.

    Parameters
    ----------
    x : array_like
        A list, a NumPy, masked or memory-mapped array, a pandas or Polars series, an xarray or a
        Dask array or series. NaN, None, NA and masked entries are left out. An xarray
        with the dimensions chain and draw is pooled.
    bounds : (float or None, float or None), optional
        The support, with None for an open side. `(None, None)` is the whole line.
    period : float, optional
        For values on a circle, such as 24 for hours. They are wrapped into [0, period], or into
        `bounds` that are one period apart.
    resolution : float, optional
        The step to which the values were rounded; 0 takes them as exact.
    atoms : sequence of float, optional
        The values that are point masses, in place of any that would be found; `[]` for none.
    missing : float or sequence of float, optional
        Codes for a missing value, such as -999. They are left out, and counted.
    frequencies : array_like, optional
        How many times each value was seen.
    weights : array_like, optional
        Survey or importance weights, at any scale. The bands are wider where they are larger.
    dependent : bool, optional
        Whether the rows are a series or a chain, in order. Every interval then follows the
        effective sample size. By default, only draws with chain and draw dimensions are.
    right_censored, left_censored : array_like of bool, optional
        True where the value is censored: known only to be above `x`, or below it. An event
        indicator must be negated. `x` may instead be a `scipy.stats.CensoredData`.
    truncation : (low, high), optional
        The window outside which a row would not have been seen, such as `(entry, None)`. Each end
        is a number, a column or None.
    error : float or array_like, optional
        The standard deviation of each reading's normal error. The fit is then of the true values.
    prior : SimpleRandomDensity, Hierarchy or Fit, optional
        In place of the automatic prior. The values are then taken as they are, apart from the
        options above. With a fit, this is its `update`, and its own options and method hold.
    method : {"nuts", "laplace", "metropolis"}
        "laplace" is the quick route, and falls back to NUTS where it cannot be trusted.
    seed : int or numpy.random.Generator, optional
    progressbar : bool, optional
        By default, progress shows on a terminal once a second has passed.
    name : str, optional
        For summaries and plots. By default, the series' own name.

    Returns
    -------
    Fit

    Raises
    ------
    ValueError, TypeError
        If the data cannot be fitted as they are. The message gives the cause and the remedy.

    Examples
    --------
    >>> import numpy as np
    >>> import stepdensity as sd
    >>> fit = sd.fit(np.random.default_rng(1).normal(size=500), method="laplace", seed=1)
    >>> lower, upper = fit.band([-1, 0, 1])
    """
    stated = {"right_censored": right_censored, "left_censored": left_censored}
    return _fit(
        x,
        stated | {"truncation": truncation, "error": error},
        bounds=bounds,
        period=period,
        resolution=resolution,
        atoms=atoms,
        missing=missing,
        frequencies=frequencies,
        weights=weights,
        dependent=dependent,
        prior=prior,
        method=method,
        seed=seed,
        progressbar=progressbar,
        name=name,
    )


def fit_counts(
    counts: ArrayLike | tuple[ArrayLike, ArrayLike],
    edges: ArrayLike | None = None,
    *,
    cumulative: bool | None = None,
    bounds: Bounds = None,
    period: float | None = None,
    prior: PriorOption = None,
    method: Method = "nuts",
    seed: Seed = None,
    progressbar: bool | None = None,
    name: str | None = None,
) -> Fit:
    """Estimate a distribution from counts that are already binned.

    The intervals allow for not knowing where in a bin its values lie. `Fit.update` takes either
    values or another `(counts, edges)` pair.

    Parameters
    ----------
    counts : array_like, shape (k,)
        Or, without `edges`, the pair that `np.histogram` returns.
    edges : array_like, shape (k + 1,)
        Increasing, and not necessarily evenly. The first may be -inf and the last inf.
    cumulative : bool, optional
        Whether each count includes those before it. It must be given where the counts never
        decrease and the last bin is open.
    bounds : (float or None, float or None), optional
        The support. By default it runs from the first edge to the last.
    period, prior, method, seed, progressbar, name
        As for `fit`.

    Returns
    -------
    Fit
    """
    pair: Any = counts if edges is None else (counts, edges)
    if edges is None and not is_binned(counts):
        raise TypeError("fit_counts needs the counts and their edges, as np.histogram returns them")
    partition = getattr(prior, "edges", ())
    options = {"bounds": bounds, "period": period, "partition": partition}
    counted = tally_counts(*pair, cumulative=cumulative, name=name, **options)
    return Fit.from_tally(counted, prior=prior, method=method, seed=seed, progressbar=progressbar)


def fit_intervals(lower: Any, upper: Any, *, truncation: Any = None, **options: Any) -> Fit:
    """Estimate a distribution from values known only to be above `lower`, and at most `upper`.

    Equal ends are an exact value, and an end may be infinite. The other options are those of `fit`.
    """
    return _fit(lower, {"upper": as_column(upper, "upper"), "truncation": truncation}, **options)


def fit_rates(counts: Any, *, trials: Any = None, exposure: Any = None, **options: Any) -> Fit:
    """Estimate the distribution of the units' true rates, from a count for each.

    Parameters
    ----------
    counts : array_like
    trials, exposure : float or array_like
        Give one. The counts are binomial out of the `trials`, or Poisson with a mean of the rate
        times the `exposure`.
    **options
        As for `fit`.
    """
    if (trials is None) == (exposure is None):
        raise TypeError("give either trials, for k successes of n, or exposure, for Poisson counts")
    return _fit(counts, {"trials": trials, "exposure": exposure}, **options)


def _fit(
    x: Any,
    stated: dict[str, Any],
    *,
    frequencies: Any = None,
    weights: Any = None,
    prior: PriorOption | Fit = None,
    method: Method = "nuts",
    seed: Seed = None,
    progressbar: bool | None = None,
    name: str | None = None,
    **options: Any,
) -> Fit:
    check_method(method)
    amounts = {"frequencies": frequencies, "weights": weights}
    if isinstance(prior, Fit):
        _check_same_options(prior, **options)
        return prior.update(x, seed=seed, progressbar=progressbar, **amounts, **stated)
    with progress("Fitting", enabled=progressbar):
        partition = getattr(prior, "edges", ())
        counted = tally(x, stated=stated, name=name, partition=partition, **amounts, **options)
        result = Fit.from_tally(
            counted, prior=prior, method=method, seed=seed, progressbar=progressbar
        )
    if frequencies is None and weights is None and not is_binned(x):
        keep_rows(result.idata, result.recording, counted, x)
    return result


def _check_same_options(earlier: Fit, **options: Any) -> None:
    given = {name: value for name, value in options.items() if value is not None}
    new, old = Options.checked(**given), earlier.tally.options
    if changed := [name for name in given if getattr(new, name) != getattr(old, name)]:
        raise DataError(f"a fit as the prior keeps its own {' and '.join(changed)}; leave that out")


def load(path: str | PathLike[str]) -> "Fit | ConditionalFit":
    """Read a fit of either kind that `save` wrote. It answers as the original did.

    Raises
    ------
    ValueError
        If the file is damaged, is not a saved fit, or needs a newer stepdensity.
    """
    try:
        return load_fit(path)
    except DataError:
        from stepdensity.conditional import ConditionalFit, is_saved  # slow to import

        if not is_saved(path):
            raise
    return ConditionalFit.load(path)
