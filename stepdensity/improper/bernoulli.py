"""Binary sequences, mixed by Haldane's measure dθ/(θ(1 − θ))."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats
from scipy.special import betaln, logsumexp, softmax

from stepdensity.improper.events import Events, poisson_count
from stepdensity.improper.family import Family, check_integer, check_real, draw_shape
from stepdensity.improper.regions import Successes, check_points
from stepdensity.models.arrays import Floats, Seed


@dataclass(frozen=True, eq=False)
class BernoulliPosterior:
    """The law of θ given y, which is Beta(alpha, beta).

    Attributes
    ----------
    alpha, beta : float or ndarray
        For each event. Under Haldane's measure they are its numbers of ones and of zeros.
    """

    alpha: Floats
    beta: Floats

    @property
    def theta(self) -> Any:
        """The law of θ, as a SciPy distribution."""
        return stats.beta(self.alpha, self.beta)

    def rvs(self, size: int | tuple[int, ...] = (), *, seed: Seed = None) -> dict[str, Floats]:
        """Draw "theta", `size` times for each event."""
        rng = np.random.default_rng(seed)
        return {"theta": rng.beta(self.alpha, self.beta, draw_shape(size, self.alpha))}


@dataclass(frozen=True)
class Bernoulli(Family):
    """Sequences of n Bernoulli(θ) trials, mixed by θ^(a−1) (1 − θ)^(b−1) dθ.

    The sample space is finite, so the intensity is the mass of one sequence, and a sequence may
    be observed more than once. Regions are `Successes`.

    Parameters
    ----------
    n : int
    a, b : float
        The default, zero, is Haldane's measure. It gives the two constant sequences infinite mass.
    """

    n: int
    _: KW_ONLY
    a: float = 0
    b: float = 0

    def __post_init__(self) -> None:
        check_integer(self.n, "n")
        check_real(self.a, "a")
        check_real(self.b, "b")

    def log_intensity(self, y: ArrayLike) -> Floats:
        """Return the log mass of each sequence, for shape (..., n)."""
        return self._log_sequence_mass(self._count_ones(y))

    def log_mu0(self, region: Successes) -> float:
        """Return log μ₀(A), in closed form."""
        return float(logsumexp(self._log_count_masses(self._counts(region))))

    def why_infinite(self, region: Successes) -> str | None:
        """Name the counts that have infinite mass, if any."""
        counts = self._counts(region)
        infinite = counts[self._log_sequence_mass(counts) == np.inf].tolist()
        reason = f"infinitely many sequences have a count in {infinite}; leave those counts out"
        return reason if infinite else None

    def posterior(self, y: ArrayLike) -> BernoulliPosterior:
        """Return the law of θ for an event at `y`, or independently for each row of `y`."""
        if not self.has_finite_density(y).all():
            raise ValueError(
                f"{self} has no posterior at this y, whose mass is infinite; it needs more than "
                f"{0 - self.a:g} ones and more than {0 - self.b:g} zeros"
            )
        return BernoulliPosterior(*self._shapes(self._count_ones(y)))

    def predictive(self, y: ArrayLike, *, k: int = 1) -> Any:
        """Return the law of the number of ones in the next `k` trials, as a SciPy distribution."""
        check_integer(k, "k")
        given = self.posterior(y)
        return stats.betabinom(k, given.alpha, given.beta)

    def draw_events(self, region: Successes, scale: float, rng: np.random.Generator) -> Events:
        """Draw the counts from μ₀, shuffle each sequence, and draw θ from its posterior."""
        counts = self._counts(region)
        size = poisson_count(scale * self.mu0(region), self.n, rng)
        ones = rng.choice(counts, size, p=softmax(self._log_count_masses(counts)))
        y = rng.permuted(np.arange(self.n) < ones[:, None], axis=1).astype(int)
        return Events(y, BernoulliPosterior(*self._shapes(ones)).rvs(seed=rng))

    def define_event(self, region: Successes) -> None:
        """Add "y", "successes" and "theta" to the current PyMC model.

        NUTS cannot move a discrete y, so it is summed out, and recovered from auxiliary noise.
        """
        import pymc as pm
        import pytensor.tensor as pt

        counts = self._counts(region)
        alpha, beta = self._shapes(counts)
        # One coordinate, standardised for each count, so that distant counts make one mode.
        spread = np.sqrt(1 / alpha + 1 / beta)
        logit = np.log(alpha / beta) + spread * pm.Flat("theta_raw")
        log_factor = self._log_arrangements(counts) + np.log(spread)
        log_joint = log_factor - alpha * pt.softplus(-logit) - beta * pt.softplus(logit)
        log_total = pm.Potential("mixture", pt.logsumexp(log_joint))

        uniform = pm.math.invprobit(pm.Normal("successes_raw"))
        chosen = (pt.exp(log_joint - log_total).cumsum()[:-1] < uniform).sum()
        ones = pm.Deterministic("successes", pt.as_tensor(counts)[chosen])
        shuffled = pt.argsort(pm.Normal("order_raw", shape=self.n))
        pm.Deterministic("y", (shuffled < ones).astype("int64"))
        pm.Deterministic("theta", pt.sigmoid(logit[chosen]))

    def _shapes(self, ones: np.ndarray) -> tuple[Floats, Floats]:
        return ones + float(self.a), self.n - ones + float(self.b)

    def _log_sequence_mass(self, ones: np.ndarray) -> Floats:
        alpha, beta = self._shapes(ones)
        return np.where((alpha > 0) & (beta > 0), betaln(alpha, beta), np.inf)[()]

    def _log_arrangements(self, ones: np.ndarray) -> Floats:
        return -np.log(self.n + 1) - betaln(ones + 1, self.n - ones + 1)

    def _log_count_masses(self, counts: np.ndarray) -> Floats:
        return self._log_arrangements(counts) + self._log_sequence_mass(counts)

    def _count_ones(self, y: ArrayLike) -> Floats:
        sequences = check_points(y, self.n)
        if not np.isin(sequences, (0, 1)).all():
            raise ValueError("y must hold only zeros and ones")
        return sequences.sum(axis=-1)

    def _counts(self, region: Successes) -> np.ndarray:
        if not isinstance(region, Successes):
            raise TypeError(f"{self} takes a set of Successes; got {region!r}")
        if max(region.counts, default=0) > self.n:
            raise ValueError(f"{self.n} trials cannot have {region.counts[-1]} successes")
        return np.array(region.counts, dtype=int)
