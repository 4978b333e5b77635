"""Dawid, Stone and Zidek's exponential ratio model, mixed by π(θ) dθ dφ/φ^q."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln

from stepdensity.improper.events import Events, poisson_count
from stepdensity.improper.family import Family, check_real, draw_shape
from stepdensity.improper.power_law import log_ends, log_power_mass, power_quantile
from stepdensity.improper.quadrature import Tabulation
from stepdensity.improper.ratio.prior import TabulatedPrior
from stepdensity.improper.ratio.regions import MAX_LOG_RATIO, Sector, check_log_ratio
from stepdensity.improper.regions import Box, Ratios, check_points
from stepdensity.models.arrays import Floats, Seed


@dataclass(frozen=True, eq=False)
class RatioPosterior:
    """The law of (θ, φ) given (x, y).

    θ has density proportional to θ π(θ)/(θ + z)^(3−q), where z = y/x. Given θ, φ is Gamma with
    shape 3 − q and rate θx + y.

    Attributes
    ----------
    family : ExponentialRatio
    x, z : float or ndarray
        For each event.
    """

    family: "ExponentialRatio"
    x: Floats
    z: Floats

    @property
    def theta(self) -> Any:
        """The marginal law of θ, as a SciPy distribution."""
        return self.family.tabulated_prior.update(self.family.log_kernel, self.z)

    def rvs(self, size: int | tuple[int, ...] = (), *, seed: Seed = None) -> dict[str, Floats]:
        """Draw "theta" and "phi" jointly, `size` times for each event."""
        rng, power = np.random.default_rng(seed), 3 - self.family.q
        z = np.broadcast_to(self.z, draw_shape(size, self.z))
        theta = np.empty(z.size)
        # Nearby ratios share one table, at a slightly smaller ratio; rejection corrects for that.
        ratios = z.ravel()
        rounded = np.exp(np.floor(np.log(ratios) * power) / power)
        for shared in np.unique(rounded):
            table = self.family.tabulated_prior.times(self.family.log_kernel, shared)
            waiting = np.flatnonzero(rounded == shared)
            while waiting.size:
                theta[waiting] = proposed = np.exp(table.ppf(rng.random(waiting.size)))
                chance = ((proposed + shared) / (proposed + ratios[waiting])) ** power
                waiting = waiting[rng.random(waiting.size) > chance]
        drawn = theta.reshape(z.shape)[()]
        return {"theta": drawn, "phi": rng.gamma(power, size=z.shape) / (self.x * (drawn + z))}


class ExponentialRatio(Family):
    """Independent exponentials x and y with rates θφ and φ, mixed by π(θ) dθ dφ/φ^q.

    A point of the sample space is the pair (x, y). Regions are a `Box` or a set of `Ratios`.
    Integrals over θ are by quadrature. Where a region reaches an axis or infinity, its mass may
    be finite or not according to the tails of π, which are read at θ = 10^±65.

    Parameters
    ----------
    q : float
        At most 2.
    prior : PyMC distribution, optional
        Any proper π on θ > 0, made by `.dist()`. The default is `pm.Exponential.dist(1)`.
    """

    def __init__(self, q: float = 0, prior: Any = None) -> None:
        import pymc as pm  # slow to import

        check_real(q, "q")
        if q > 2:
            raise ValueError(f"q must be at most 2, or some priors have no test sets; got {q}")
        self._q = q
        prior = pm.Exponential.dist(1) if prior is None else prior
        self.tabulated_prior = TabulatedPrior(prior, powers=[q - 2, 1])

    def __repr__(self) -> str:
        return f"ExponentialRatio(q={self.q})"

    @property
    def q(self) -> float:
        """The power of 1/φ in the mixing measure."""
        return self._q

    @property
    def prior(self) -> Any:
        """The PyMC distribution π."""
        return self.tabulated_prior.distribution

    def log_kernel(self, log_theta: Floats, z: Any) -> Floats:
        """Return the log likelihood of θ at (x, y) = (1, z), with φ integrated out."""
        return gammaln(3 - self.q) + log_theta + (self.q - 3) * np.log(np.exp(log_theta) + z)

    def log_intensity(self, y: ArrayLike) -> Floats:
        """Return log λ(x, y) = log Γ(3 − q) ∫ θ π(θ) (θx + y)^(q−3) dθ, for shape (..., 2)."""
        points = check_points(y, 2)
        check_log_ratio(np.diff(np.log(points[(points > 0).all(axis=-1)])))
        table = self.tabulated_prior.table

        def at_point(x: float, y: float) -> float:
            if min(x, y) < 0 or x == y == 0:
                return np.inf if x == y == 0 else -np.inf
            log_rate = np.logaddexp(table.nodes + log_ends(x), log_ends(y))
            return float(table.times(table.nodes + (self.q - 3) * log_rate).log_total)

        values = np.reshape([at_point(*pair) for pair in points.reshape(-1, 2)], points.shape[:-1])
        return gammaln(3 - self.q) + values

    def log_mu0(self, region: Box | Ratios) -> float:
        """Return log μ₀(A), by quadrature of the intensity."""
        sector = Sector.of(region)
        if sector is None:
            return -np.inf
        if self._why_rays_are_infinite(sector):
            return np.inf
        return float(_ratio_measure(self, sector).log_total)

    def why_infinite(self, region: Box | Ratios) -> str | None:
        """Give the reason why a region has infinite mass, if it has."""
        sector = Sector.of(region)
        if sector is None or self.log_mu0(region) < np.inf:
            return None
        return self._why_rays_are_infinite(sector) or (
            "under this prior, infinitely many events have y/x near 0 or near infinity; bound the "
            "ratio away from both"
        )

    def posterior(self, y: ArrayLike) -> RatioPosterior:
        """Return the law of (θ, φ) for an event at (x, y), or independently for each row."""
        points = check_points(y, 2)
        if (points <= 0).any():
            raise ValueError("the posterior needs x and y both positive")
        check_log_ratio(np.diff(np.log(points)))
        return RatioPosterior(self, points[..., 0], points[..., 1] / points[..., 0])

    def draw_events(self, region: Box | Ratios, scale: float, rng: np.random.Generator) -> Events:
        """Draw z by inverting its tabulated law, x given z, and the parameters given both."""
        sector = self._sector_to_sample(region)
        count = poisson_count(scale * self.mu0(region), 20, rng)  # inversion's values per event
        log_z = _ratio_measure(self, sector).ppf(rng.random(count))
        x = power_quantile(self.q - 1, *sector.log_x_range(log_z), u=rng.random(count))
        z = np.exp(log_z)
        return Events(np.column_stack([x, x * z]), RatioPosterior(self, x, z).rvs(seed=rng))

    def define_event(self, region: Box | Ratios) -> None:
        """Add the pair "y", its ratio "z", "theta" and "phi" to the current PyMC model."""
        from stepdensity.improper.ratio.model import define_ratio_event  # imports PyMC

        define_ratio_event(self._sector_to_sample(region), self.q, self.tabulated_prior)

    def _sector_to_sample(self, region: Box | Ratios) -> Sector:
        sector = Sector.of(region)
        assert sector is not None
        reach = np.array([-MAX_LOG_RATIO, MAX_LOG_RATIO])
        if np.ptp(_ratio_measure(self, sector).cdf(reach)) < 1 - 1e-6:
            raise ValueError(
                f"under this prior, events in {region} have ratios y/x beyond 1e±43, which cannot "
                "be sampled; bound the ratio"
            )
        return sector

    def _why_rays_are_infinite(self, sector: Sector) -> str | None:
        """Along every ray from the origin, the measure is x^(q−2) dx."""
        nearest, farthest = sector.log_x_range(0.0)
        if nearest == -np.inf and self.q <= 1:
            return "the set reaches the origin, which needs q > 1; bound x away from 0 and infinity"
        if farthest == np.inf and self.q >= 1:
            return "x and y are unbounded together, which needs q < 1; bound x"
        return None


@lru_cache(maxsize=64)
def _ratio_measure(family: ExponentialRatio, sector: Sector) -> Tabulation:
    """Tabulate the intensity of log z, among the events in a sector."""

    def log_intensity(log_z: Floats) -> Floats:
        prior, panels = family.tabulated_prior, np.exp(log_z)[..., None, None]
        at_unit_x = np.array([prior.times(family.log_kernel, z).log_total for z in panels])
        return log_z + at_unit_x + log_power_mass(family.q - 1, *sector.log_x_range(log_z))

    low, high = sector.log_z
    return Tabulation.fit(log_intensity, sector.log_z_edges(), (low == -np.inf, high == np.inf))
