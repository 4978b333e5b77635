"""Normal samples of size n, mixed by dθ dσ/σᵖ."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats
from scipy.special import gammaln

from stepdensity.improper.events import Events
from stepdensity.improper.family import Family, check_integer, check_real, draw_shape
from stepdensity.improper.gaussian.boxes import log_box_mass, why_box_is_infinite
from stepdensity.improper.gaussian.points import draw_points, log_shell_integral
from stepdensity.improper.power_law import log_ends
from stepdensity.improper.regions import Box, Shell, check_points, mean_and_radius
from stepdensity.models.arrays import Floats, Seed


@dataclass(frozen=True, eq=False)
class GaussianPosterior:
    """The law of (θ, σ) given y: r²/σ² is χ² on `df` degrees of freedom, and θ is N(ȳ, σ²/n).

    Attributes
    ----------
    n : int
    df : float
    mean, r : float or ndarray
        ȳ and √Σ(yᵢ − ȳ)², for each event.
    """

    n: int
    df: float
    mean: Floats
    r: Floats

    @property
    def theta(self) -> Any:
        """The marginal law of θ, as a SciPy distribution."""
        return stats.t(self.df, self.mean, self.r / np.sqrt(self.n * self.df))

    @property
    def sigma(self) -> Any:
        """The marginal law of σ, as a SciPy distribution."""
        return stats.gengamma(self.df / 2, -2, scale=self.r / np.sqrt(2))

    def rvs(self, size: int | tuple[int, ...] = (), *, seed: Seed = None) -> dict[str, Floats]:
        """Draw "theta" and "sigma" jointly, `size` times for each event."""
        rng, shape = np.random.default_rng(seed), draw_shape(size, self.r)
        sigma = self.r / np.sqrt(rng.chisquare(self.df, shape))
        theta = self.mean + sigma / np.sqrt(self.n) * rng.standard_normal(shape)
        return {"theta": theta, "sigma": sigma}


@dataclass(frozen=True)
class Gaussian(Family):
    """Samples y₁, …, yₙ from N(θ, σ²), mixed by dθ dσ/σᵖ.

    The intensity is proportional to r^(2−n−p), where r² = Σ(yᵢ − ȳ)². Regions are a `Box` or a
    `Shell`, and test sets exist only if n ≥ 2 and n + p > 2. `to_pymc` refuses boxes that cross
    the diagonal or are unbounded.

    Parameters
    ----------
    n : int
    p : float
    """

    n: int
    p: float = 1

    def __post_init__(self) -> None:
        check_integer(self.n, "n")
        check_real(self.p, "p")

    @property
    def df(self) -> float:
        """The posterior's degrees of freedom, n + p − 2."""
        return self.n + self.p - 2

    def log_intensity(self, y: ArrayLike) -> Floats:
        """Return the log density of μ₀ at points of shape (..., n)."""
        _, r = mean_and_radius(check_points(y, self.n))
        if not self._has_test_sets:
            return r + np.inf
        return self._log_constant - self.df * log_ends(r)

    def has_finite_neighbourhood(self, y: ArrayLike) -> NDArray[np.bool_]:
        """Say whether a test set surrounds `y`. If p < 1, tied values have one, but no density."""
        return self.has_finite_density(y) | (self._has_test_sets and self.p < 1)

    def log_mu0(self, region: Box | Shell) -> float:
        """Return log μ₀(A): in closed form for a shell, by quadrature for a box."""
        if self._is_null(region):
            return -np.inf
        if self.why_infinite(region):
            return np.inf
        if isinstance(region, Box):
            return log_box_mass(region, self.p)
        return self._log_constant + log_shell_integral(region, self.n, self.p)

    def why_infinite(self, region: Box | Shell) -> str | None:
        """Give the reason why a region of positive volume has infinite mass, if it has."""
        if not self._has_test_sets:
            return "the intensity is infinite everywhere unless n >= 2 and n + p > 2; raise n"
        if isinstance(region, Box):
            return why_box_is_infinite(region, self.p)
        if np.isinf(region.mean).any():
            return "the shell runs along the diagonal for ever; bound its mean"
        if region.r[0] == 0 and self.p >= 1:
            return "the shell reaches the diagonal, which needs p < 1; start r above 0"
        if region.r[1] == np.inf and self.p <= 1:
            return "r is unbounded, which needs p > 1; bound it"
        return None

    def posterior(self, y: ArrayLike) -> GaussianPosterior:
        """Return the law of (θ, σ) for an event at `y`, or independently for each row of `y`."""
        if not self.has_finite_density(y).all():
            raise ValueError(
                f"{self} has no posterior at this y, where the intensity is infinite; it needs "
                "n + p > 2 and at least two distinct values"
            )
        return GaussianPosterior(self.n, self.df, *mean_and_radius(check_points(y, self.n)))

    def predictive(self, y: ArrayLike, *, k: int = 1) -> Any:
        """Return the law μₙ₊ₖ/μₙ of the next `k` values of a sequence that starts with `y`.

        Returns
        -------
        SciPy distribution
            Student's t on n + p − 2 degrees of freedom; multivariate and exchangeable if k > 1.
        """
        check_integer(k, "k")
        given = self.posterior(y)
        if k == 1:
            return stats.t(self.df, given.mean, given.r * np.sqrt((1 + 1 / self.n) / self.df))
        if np.ndim(given.r):
            raise ValueError("with k > 1, pass one sequence at a time")
        shape = given.r**2 / self.df * (np.eye(k) + 1 / self.n)
        return stats.multivariate_t(np.full(k, given.mean), shape, df=self.df)

    def draw_events(self, region: Box | Shell, scale: float, rng: np.random.Generator) -> Events:
        """Draw the points from μ₀, and then each one's parameters from its posterior."""
        y, r = draw_points(region, self.n, self.p, self._log_constant + np.log(scale), rng)
        return Events(y, GaussianPosterior(self.n, self.df, y.mean(axis=1), r).rvs(seed=rng))

    def define_event(self, region: Box | Shell) -> None:
        """Add "y", "theta" and "sigma" to the current PyMC model."""
        from stepdensity.improper.gaussian.model import define_gaussian_event  # imports PyMC

        define_gaussian_event(region, self.n, self.p)

    @property
    def _has_test_sets(self) -> bool:
        return self.n >= 2 and self.df > 0

    @property
    def _log_constant(self) -> float:
        powers = (self.p - 3) * np.log(2) - (self.n - 1) * np.log(np.pi) - np.log(self.n)
        return float(gammaln(self.df / 2) + powers / 2)

    def _is_null(self, region: Box | Shell) -> bool:
        if isinstance(region, Shell):
            no_radius = region.r[0] > 0 if self.n == 1 else region.r[0] == region.r[1]
            return no_radius or region.mean[0] == region.mean[1]
        if not isinstance(region, Box):
            raise TypeError(f"{self} takes a Box or a Shell; got {region!r}")
        if len(region.sides) != self.n:
            raise ValueError(f"{self} needs a box with {self.n} sides; got {len(region.sides)}")
        return any(low == high for low, high in region.sides)
