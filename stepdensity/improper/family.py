"""The interface of a family {P_θ} with a mixing measure ν that may have infinite mass."""

from abc import ABC, abstractmethod
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stepdensity.improper.events import Events
from stepdensity.improper.mass import sample_and_compare
from stepdensity.models.arrays import Floats, Seed

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr


class Family(ABC):
    """A family of distributions P_θ, mixed by a measure ν.

    The events (Y, θ) form a Poisson process with mean measure P_θ(dy) ν(dθ). Its projection on
    the sample space has mean measure μ₀(A) = ∫ P_θ(A) ν(dθ), and can be observed on any *test
    set*: a region A with 0 < μ₀(A) < ∞.

    A new family implements `log_intensity`, `log_mu0`, `posterior`, `draw_events` and
    `define_event`, and inherits the rest. The last two are only ever called on test sets.
    """

    @abstractmethod
    def log_intensity(self, y: ArrayLike) -> Floats:
        """Return the log density of μ₀ at points of shape (..., n)."""

    @abstractmethod
    def log_mu0(self, region: Any) -> float:
        """Return log μ₀(A), which may be −inf or inf."""

    @abstractmethod
    def posterior(self, y: ArrayLike) -> Any:
        """Return the formal posterior P_θ(dy) ν(dθ) / μ₀(dy).

        By Bayes's theorem for Poisson processes, this is the conditional law of the parameters of
        an event seen at `y`, whatever the test set and the other events. For the whole of an
        observation, pass its m ≥ 0 events as rows: their parameters are independent.
        """

    @abstractmethod
    def draw_events(self, region: Any, scale: float, rng: np.random.Generator) -> Events:
        """Do the work of `simulate`, on a region known to be a test set."""

    @abstractmethod
    def define_event(self, region: Any) -> None:
        """Add the variables of `to_pymc` to the current PyMC model, for a known test set."""

    def why_infinite(self, region: Any) -> str | None:
        """Give the reason why μ₀(A) is infinite, for error messages, if one is known."""
        return None

    def intensity(self, y: ArrayLike) -> Floats:
        """Return the density of μ₀ at points of shape (..., n). It may be infinite."""
        return np.exp(self.log_intensity(y))

    def has_finite_density(self, y: ArrayLike) -> NDArray[np.bool_]:
        """Say whether the density of μ₀ is finite at `y`, as a formal posterior requires."""
        return self.log_intensity(y) < np.inf

    def mu0(self, region: Any) -> float:
        """Return μ₀(A), the expected number of events in a region. It may be 0 or inf."""
        return float(np.exp(self.log_mu0(region)))

    def check_test_set(self, region: Any) -> None:
        """Raise ValueError, with the reason, unless 0 < μ₀(A) < ∞."""
        log_mass = self.log_mu0(region)
        if log_mass == -np.inf:
            raise ValueError(
                f"{region} is no test set for {self}: μ₀(A) is zero, because the set is empty or "
                "has no volume in the sample space; widen it"
            )
        if not np.isfinite(log_mass):
            reason = self.why_infinite(region) or "it holds infinitely many events; shrink it"
            raise ValueError(
                f"{region} is no test set for {self}: μ₀(A) is infinite, because {reason}"
            )

    def simulate(self, region: Any, *, scale: float = 1.0, seed: Seed = None) -> Events:
        """Simulate the Poisson process on a test set, exactly.

        Parameters
        ----------
        region
            A test set.
        scale : float
            Multiplies ν. The number of events is Poisson with mean `scale` × μ₀(A), and the law
            of each event does not change.
        seed : int or numpy.random.Generator, optional
        """
        self.check_test_set(region)
        return self.draw_events(region, check_scale(scale), np.random.default_rng(seed))

    def to_pymc(self, region: Any) -> "pm.Model":
        """Return the joint law of one event (Y, θ) with Y in a test set, as a PyMC model.

        It is not normalised: ∫ exp(logp) = μ₀(A). The built-in families name the event "y" and
        its parameters "theta", "sigma" or "phi"; the coordinates that NUTS moves in end in "_raw".
        """
        self.check_test_set(region)
        import pymc as pm  # slow to import

        with pm.Model(model=None) as model:
            self.define_event(region)
        return model

    def sample(self, region: Any, *, seed: Seed = None, **settings: Any) -> "xr.DataTree":
        """Draw events from `to_pymc` by NUTS, and compare the model's log μ₀(A) with `log_mu0`.

        Parameters
        ----------
        region
            A test set.
        seed : int or numpy.random.Generator, optional
        **settings
            For the sampler: `draws`, `chains`, `target_accept` and so on.

        Returns
        -------
        xarray.DataTree
            With the groups "posterior", "sample_stats" and "comparison". The last holds
            `estimate`, `reference` and the standard `error`; its attribute `passed` is 1 if the
            two agree within four standard errors.
        """
        title = f"{self} on {region}: the model against the formula"
        return sample_and_compare(self.to_pymc(region), self.log_mu0(region), title, seed, settings)


def check_integer(value: Any, name: str, *, least: int = 1) -> None:
    """Refuse anything but an integer of at least `least`."""
    if not isinstance(value, Integral):
        raise TypeError(f"{name} must be an integer; got {value!r}")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least}; got {value}")


def check_real(value: Any, name: str) -> None:
    """Refuse anything but a finite real number."""
    if not isinstance(value, Real):
        raise TypeError(f"{name} must be a number; got {value!r}")
    if not np.isfinite(float(value)):
        raise ValueError(f"{name} must be finite; got {value}")


def check_scale(scale: float) -> float:
    """Return a valid multiplier of the mixing measure."""
    check_real(scale, "scale")
    if scale <= 0:
        raise ValueError(f"scale must be positive; got {scale}")
    return scale


def draw_shape(size: int | tuple[int, ...], events: Floats) -> tuple[int, ...]:
    """Return the shape of `size` draws for each of the events."""
    return (*np.broadcast_shapes(size), *np.shape(events))
