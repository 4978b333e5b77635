"""The likelihood of the number of bins K and the dispersion ρ, and its maximum (§5)."""

import warnings
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy.optimize import minimize_scalar

from stepdensity.inference.evidence import Evidence, log_evidence
from stepdensity.models import SimpleRandomDensity
from stepdensity.models.arrays import Floats, Seed, finite_array
from stepdensity.priors.equal_bins import MAX_RHO, EqualBins, check_bins, choose_interval

_RHO_STEP = np.log(1.3)
_CONTENDERS = 1.0  # nats below the grid's maximum, within which a k has its ρ refined
_ROUGH = 3  # how many times further the maximum may be from that of Laplace's approximation


@dataclass(frozen=True, eq=False)
class PartitionChoice:
    """The result of `select_partition`.

    Attributes
    ----------
    k : int
    rho : float
        Where the likelihood is greatest.
    surface : xarray.DataArray
        log L(k, ρ) on a grid, with the dimensions (k, rho). Where the heights are correlated, it
        is Laplace's approximation, which is a few nats too low for a large ρ and many bins.
    on_edge : tuple of str
        Which of "k" and "rho" ended on the edge of the search; empty for an interior maximum.
    prior : SimpleRandomDensity
        Δ(m, Σ) on the k bins, in the units of the data.
    counts : shape (k,)
        The data on that partition.
    """

    k: int
    rho: float
    on_edge: tuple[str, ...]
    surface: xr.DataArray = field(repr=False)
    prior: SimpleRandomDensity = field(repr=False)
    _sample: "_Sample" = field(repr=False)
    _seed: Seed = field(repr=False)

    @property
    def counts(self) -> Floats:
        """The number of values in each of the k bins."""
        return self._sample.counts(self.k)

    def log_likelihood(self, k: int, rho: float) -> float:
        """Return log L(k, ρ) at any point, on the grid or off it."""
        (size,) = check_bins(k)
        return float(self._sample.log_likelihood(size, _check_rho(rho)))

    @cached_property
    def evidence(self) -> Evidence:
        """The likelihood at the maximum, estimated afresh by `log_evidence` on first use."""
        return log_evidence(self.prior, self.counts, seed=self._seed)


def select_partition(
    x: ArrayLike,
    *,
    bounds: tuple[float, float] | None = None,
    k: ArrayLike = range(2, 51),
    rho: tuple[float, float] = (0.01, 100.0),
    mu: float = 1.0,
    theta: float = np.inf,
    seed: Seed = None,
) -> PartitionChoice:
    """Maximise the likelihood L(k, ρ) of Proposition 7.6 over equal partitions of an interval.

    The prior is Δ(m, Σ(ρ, θ)) on an axis scaled to [0, 1], so the choice is the same in any units.
    For independent heights, the likelihood comes from a saddlepoint approximation. Otherwise it
    is simulated near the maximum, which takes some seconds.

    Parameters
    ----------
    x : array_like, shape (n,)
    bounds : (float, float), optional
        The interval. By default, and for an end that is None, the range of the data.
    k : int or array_like of int
        The numbers of bins to try.
    rho : (float, float)
        The range of ρ to search.
    mu : float
        m, on the scaled axis. It must not be negative.
    theta : float
        The Gaussian covariance's θ, on the scaled axis. By default Σ is ρI, which the paper's
        θ ≥ 20,000 all but gives for k up to 50.
    seed : int or numpy.random.Generator, optional
        For the result's `evidence`. The search itself is the same every time.

    Returns
    -------
    PartitionChoice

    Warns
    -----
    UserWarning
        If the maximum lies on the edge of the search.
    """
    family, sizes, limits = EqualBins(mu, theta), check_bins(k), _check_rho(rho)
    data = _Sample.of(x, bounds, family)
    if limits.shape != (2,) or limits[0] > limits[1]:
        raise ValueError(f"rho must be a range (lowest, highest); got {rho!r}")
    steps = int(np.ceil(np.log(limits[1] / limits[0]) / _RHO_STEP))
    grid = np.geomspace(limits[0], limits[1], steps + 1)
    surface = np.array([data.log_likelihood(size, grid, rough=True) for size in sizes])
    reach = np.array([1 if family.independent(size) else _ROUGH for size in sizes])
    near = np.flatnonzero(surface.max(axis=1) >= surface.max() - _CONTENDERS * reach)
    peaks = ((*data.peak(sizes[i], grid, surface[i], reach[i]), sizes[i]) for i in near)
    _, best_rho, best_k = max(peaks)

    at_limit = {
        "k": len(sizes) > 1 and best_k > 1 and best_k in (sizes[0], sizes[-1]),
        "rho": steps > 0 and best_k > 1 and best_rho in limits,
    }
    on_edge = tuple(name for name, reached in at_limit.items() if reached)
    if on_edge:
        warnings.warn(
            f"the maximum, k = {best_k} and rho = {best_rho:.3g}, is on the edge of the search, so "
            f"the likelihood may be higher beyond it; widen {' and '.join(on_edge)}",
            stacklevel=2,
        )
    table = xr.DataArray(surface, {"k": list(sizes), "rho": grid}, name="log_likelihood")
    prior = family.prior(data.edges(best_k), best_rho)
    return PartitionChoice(best_k, best_rho, on_edge, table, prior, data, seed)


def _check_rho(rho: ArrayLike) -> Floats:
    values = finite_array(rho, "rho")
    if (values <= 0).any() or (values > MAX_RHO).any():
        raise ValueError(f"rho must be positive and at most {MAX_RHO:g}; got {rho!r}")
    return values


@dataclass(frozen=True)
class _Sample:
    """Sorted values in an interval."""

    values: Floats
    low: float
    high: float
    family: EqualBins

    @classmethod
    def of(cls, x: ArrayLike, bounds: tuple[float, float] | None, family: EqualBins) -> "_Sample":
        values = finite_array(x.compressed() if isinstance(x, np.ma.MaskedArray) else x, "x")
        if values.ndim != 1 or not values.size:
            raise ValueError(f"x must be a list of at least one number; got shape {values.shape}")
        values = np.sort(values)
        low, high = choose_interval(bounds, values[0], values[-1])
        if values[0] < low or values[-1] > high:
            raise ValueError(
                f"x runs from {values[0]:g} to {values[-1]:g}, outside the bounds "
                f"[{low:g}, {high:g}]; widen them"
            )
        return cls(values, low, high, family)

    def edges(self, k: int) -> Floats:
        return np.linspace(self.low, self.high, k + 1)

    def counts(self, k: int) -> Floats:
        below = np.searchsorted(self.values, self.edges(k)[:-1])
        return np.diff(below, append=self.values.size).astype(float)

    def log_likelihood(self, k: int, rho: Floats, *, rough: bool = False) -> Floats:
        log_scale = self.values.size * np.log(self.high - self.low)
        return self.family.log_likelihood(self.counts(k), rho, rough=rough) - log_scale

    def peak(self, k: int, grid: Floats, on_grid: Floats, reach: int) -> tuple[float, float]:
        """Return the greatest log likelihood for k bins and its ρ, `reach` steps about the top."""
        i = int(on_grid.argmax())
        found = minimize_scalar(
            lambda log_rho: -self.log_likelihood(k, np.exp(log_rho)),
            bounds=np.log(grid[[max(i - reach, 0), min(i + reach, grid.size - 1)]]),
            options={"xatol": 1e-3 if self.family.independent(k) else 0.05},
        )
        at_node = float(self.log_likelihood(k, np.array(grid[i]))), float(grid[i])
        return max(at_node, (-found.fun, float(np.exp(found.x))))
