"""The posterior mode of a simple random density, by Newton's method.

Write the log-heights as z − s(z), with z = m + Bβ and s(z) = log Σ dᵢ exp(zᵢ). Up to f_S(1),

    log p(β, data) = log N(β; 0, P⁻¹) + log N(s(z); 0, v) + log likelihood.

Every step is computed as a difference from the current point, so that the terms of size n, which
nearly cancel, never meet.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import eigh, lapack, null_space

from stepdensity.errors import SamplingError
from stepdensity.models.arrays import Floats
from stepdensity.models.likelihood import Likelihood
from stepdensity.models.lognormal import ConditionedLognormal

_SPIKES = 12
_NEGLIGIBLE_NATS = 15.0
_VALLEY_NATS = 5.0  # NUTS crosses a shallower one


@dataclass(frozen=True)
class Latent:
    """Δ(m, B P⁻¹ Bᵀ + v 11ᵀ) on bins of widths d."""

    log_widths: Floats
    mean: Floats
    basis: Floats
    precision: Floats
    level_variance: float

    @classmethod
    def of(cls, density: ConditionedLognormal) -> "Latent":
        """Return `density` in the coordinates of its factor, where P is the identity."""
        identity = np.eye(density.factor.shape[1])
        log_widths = np.log(density.widths)
        return cls(log_widths, density.mu, density.factor, identity, density.level_variance)

    def nearest(self, log_heights: Floats, weights: Floats) -> Floats:
        """Return the coefficients that best fit `log_heights`, whose precisions are `weights`."""
        shares, gap = weights / weights.sum(), log_heights - self.mean
        average = shares @ self.basis
        centred, level = self.basis - average, average / self.level_variance
        weighted = centred.T * weights
        root = cholesky(weighted @ centred + np.outer(average, level) + self.precision)
        return solve(root, weighted @ gap + level * (shares @ gap))


@dataclass(frozen=True)
class PosteriorMode:
    """A maximum of log p(β, data).

    Attributes
    ----------
    log_masses : shape (k,)
        Of the bins; the masses sum to one.
    level : float
        s(z).
    log_density : float
        log p(β, data), without the constant of β's prior.
    root : shape (r, r)
        The lower Cholesky factor of the negative Hessian, made positive definite where need be.
    """

    coefficients: Floats
    log_masses: Floats
    level: float
    log_density: float
    root: Floats

    @property
    def log_integral(self) -> float:
        """Laplace's approximation to log ∫ p(β, data) dβ, less ½ log |P|."""
        return self.log_density - float(np.log(self.root.diagonal()).sum())


def climb(
    latent: Latent, likelihood: Likelihood, start: Floats, *, tolerance: float = 1e-7
) -> PosteriorMode:
    """Climb from `start` until a full step would gain less than `tolerance` nats."""
    basis, precision, v = latent.basis, latent.precision, latent.level_variance
    beta = start
    log_masses, level = _normalised(latent.log_widths + latent.mean + basis @ beta)
    masses = np.exp(log_masses)
    for _ in range(300):
        tilt = likelihood.degree + level / v
        pull = precision @ beta
        gradient = (likelihood.score(masses) - tilt * masses) @ basis - pull
        root = _safe_root(latent, likelihood, masses, tilt)
        step = solve(root, gradient)
        promised = gradient @ step
        if promised < 2 * tolerance:
            break
        shift, linear, quadratic = basis @ step, pull @ step, step @ precision @ step / 2
        before = likelihood.log(0 * shift, masses)
        for size in 0.5 ** np.arange(50):
            moved, rise = _normalised(log_masses + size * shift)
            gain = likelihood.log(size * shift - rise, trial := np.exp(moved)) - before
            cost = size * linear + size**2 * quadratic + rise * (level + rise / 2) / v
            if gain - cost > size * promised / 8:
                break
        else:
            break  # what is left to gain is below rounding
        beta, log_masses, masses, level = beta + size * step, moved, trial, level + rise
    log_prior = -(beta @ precision @ beta + level**2 / v + np.log(2 * np.pi * v)) / 2
    log_density = likelihood.log(log_masses - latent.log_widths, masses) + log_prior
    return PosteriorMode(beta, log_masses, level, float(log_density), root)


def find_mode(
    density: ConditionedLognormal, likelihood: Likelihood, guess: Floats | None = None
) -> PosteriorMode:
    """Return the only mode that matters, in the coordinates of `density.factor`.

    With exact counts and Σc + s(z)/v ≥ 0, a stationary point is the global maximum. Otherwise the
    search restarts, which finds rival modes but cannot prove that there are none.

    Parameters
    ----------
    guess : shape (k,), optional
        Log-heights near the mode.

    Raises
    ------
    ValueError
        If there are several modes. Chains would each stay in one, and R-hat can miss that.
    """
    latent = Latent.of(density)
    if guess is None:
        # Δ(m*, Σ) holds its observations in m*, and s(m)/v is about their number.
        hidden = max(density.mu.mean() / density.level_variance, 0.0)
        weights = likelihood.expected(density.widths) + (hidden + 1) / density.k
        start = latent.nearest(np.log(weights / weights.sum() / density.widths), weights)
    else:
        start = latent.nearest(guess, np.full(density.k, 1e6))
    mode = climb(latent, likelihood, start)
    if start.size and likelihood.n + mode.level / density.level_variance < 0:
        mode = _against_spikes(latent, likelihood, mode)
    return _against_restarts(latent, likelihood, mode) if start.size and likelihood.rows else mode


def cholesky(matrix: Floats) -> Floats:
    """Return the lower Cholesky factor, without SciPy's checks, which cost more than it does."""
    root, failed = lapack.dpotrf(matrix, lower=True)
    if failed:
        raise np.linalg.LinAlgError("the prior is too ill-conditioned for double precision")
    return root


def solve(root: Floats, right: Floats) -> Floats:
    """Solve a linear system, given its matrix's lower Cholesky factor."""
    return lapack.dpotrs(root, right, lower=True)[0] if root.size else right


def _against_spikes(latent: Latent, likelihood: Likelihood, mode: PosteriorMode) -> PosteriorMode:
    """Restart from densities with all their mass in one bin, and refuse rival modes or a saddle."""
    variances = np.sum(latent.basis**2, axis=1) + latent.level_variance
    shortfall = -(latent.mean + latent.log_widths) / variances
    for i in np.argsort(shortfall**2 * variances)[:_SPIKES]:
        rival = climb(latent, likelihood, latent.basis[i] * shortfall[i])
        if _distinct(mode, rival) and abs(rival.log_density - mode.log_density) < _NEGLIGIBLE_NATS:
            break
        mode = max(mode, rival, key=lambda found: found.log_density)
    else:
        if _relative_curvatures(latent, likelihood, mode)[0][0] > 0:
            return mode
    raise SamplingError(
        "this prior has many modes (it is multimodal), each with the mass in a different bin, "
        "because exp(mu) integrates to far less than one over the partition. mu has units: raise "
        f"it by about {-_normalised(latent.log_widths + latent.mean)[1]:.3g}, or rescale the axis"
    )


def _against_restarts(latent: Latent, likelihood: Likelihood, mode: PosteriorMode) -> PosteriorMode:
    """Restart from the prior's mean and along the flattest directions, and keep the highest.

    A point that is nearly as high stays, since between mild modes it is the better centre.
    """
    curvatures, directions = _relative_curvatures(latent, likelihood, mode)
    flat = 3 * directions.T[curvatures < 0.5][:2]
    starts = [0 * mode.coefficients, *(mode.coefficients + flat), *(mode.coefficients - flat)]
    found = [mode, *(climb(latent, likelihood, start, tolerance=1e-4) for start in starts)]
    best = max(found, key=lambda rival: rival.log_density)
    for rival in found:
        matters = _distinct(best, rival) and rival.log_integral > best.log_integral - _VALLEY_NATS
        if matters and _pass(latent, likelihood, best, rival) < rival.log_density - _VALLEY_NATS:
            raise SamplingError(
                "the posterior is multimodal: under this prior the data fit quite different "
                "densities about equally well. Give a smoother prior, or data with more detail"
            )
    if best.log_density < mode.log_density + _VALLEY_NATS:
        return mode
    return climb(latent, likelihood, best.coefficients)


def _distinct(mode: PosteriorMode, rival: PosteriorMode) -> bool:
    return bool(np.sum(((rival.coefficients - mode.coefficients) @ mode.root) ** 2) > 0.1)


def _pass(
    latent: Latent, likelihood: Likelihood, one: PosteriorMode, other: PosteriorMode
) -> float:
    """Return the greatest log density on the plane halfway between two modes."""
    middle = (one.coefficients + other.coefficients) / 2
    plane = null_space((one.coefficients - other.coefficients)[None])
    foot = middle - plane @ (middle @ plane)
    mean, basis = latent.mean + latent.basis @ foot, latent.basis @ plane
    held = replace(latent, mean=mean, basis=basis, precision=np.eye(plane.shape[1]))
    return climb(held, likelihood, middle @ plane, tolerance=1e-3).log_density - foot @ foot / 2


def _relative_curvatures(
    latent: Latent, likelihood: Likelihood, mode: PosteriorMode
) -> tuple[Floats, Floats]:
    """Return the eigenvalues and vectors of the true negative Hessian, against that of `root`."""
    tilt = likelihood.degree + mode.level / latent.level_variance
    parts = _curvature(latent, likelihood, np.exp(mode.log_masses), tilt, safe=False)
    return eigh(np.add(*parts), mode.root @ mode.root.T)


def _safe_root(latent: Latent, likelihood: Likelihood, masses: Floats, tilt: float) -> Floats:
    """Factor the negative Hessian, without the directions in which the likelihood is convex."""
    prior, information = _curvature(latent, likelihood, masses, tilt, safe=True)
    if likelihood.degree < likelihood.n:  # only rows of T can leave it indefinite
        spectrum, vectors = np.linalg.eigh(information)
        information = (vectors * spectrum.clip(0)) @ vectors.T
    return cholesky(prior + information)


def _curvature(
    latent: Latent, likelihood: Likelihood, masses: Floats, tilt: float, *, safe: bool
) -> tuple[Floats, Floats]:
    """Return the negative Hessian in two parts: the prior's, and the likelihood's."""
    average = masses @ latent.basis
    prior = latent.precision + np.outer(average, average / latent.level_variance)
    return prior, likelihood.information(masses, latent.basis - average, tilt, safe=safe)


def _normalised(log_masses: Floats) -> tuple[Floats, float]:
    top = log_masses.max()
    lowered = log_masses - top
    rest = np.log(np.exp(lowered).sum())
    return lowered - rest, float(top + rest)
