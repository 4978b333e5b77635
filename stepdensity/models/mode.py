"""The posterior mode of a simple random density, by Newton's method.

Write the log-heights as z − s(z), with z = m + Bβ and s(z) = log Σ dᵢ exp(zᵢ). Up to f_S(1),

    log p(β, data) = log N(β; 0, P⁻¹) + log N(s(z); 0, v) + log likelihood.

Every step is computed as a difference from the current point, so that the terms of size n, which
nearly cancel, never meet.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from stepdensity.models.arrays import Floats
from stepdensity.models.density import SimpleRandomDensity
from stepdensity.models.observations import Counts

_SPIKES = 12
_NEGLIGIBLE_NATS = 15.0


@dataclass(frozen=True)
class Latent:
    """Δ(m, B P⁻¹ Bᵀ + v 11ᵀ) on bins of widths d."""

    log_widths: Floats
    mean: Floats
    basis: Floats
    precision: Floats
    level_variance: float

    @classmethod
    def of(cls, density: SimpleRandomDensity) -> "Latent":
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
class Mode:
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


def climb(latent: Latent, counts: Counts, start: Floats, *, tolerance: float = 1e-7) -> Mode:
    """Climb from `start` until a full step would gain less than `tolerance` nats."""
    basis, precision, v, n = latent.basis, latent.precision, latent.level_variance, counts.n
    beta = start
    log_masses, level = _normalised(latent.log_widths + latent.mean + basis @ beta)
    for _ in range(300):
        masses = np.exp(log_masses)
        tilt = n + level / v
        pull = precision @ beta
        gradient = (counts.expected(masses) - tilt * masses) @ basis - pull
        root = cholesky(_curvature(latent, counts, masses, max(tilt, 0.0)))
        step = solve(root, gradient)
        promised = gradient @ step
        if promised < 2 * tolerance:
            break
        shift = basis @ step
        linear, quadratic = counts.in_bins @ shift - pull @ step, step @ precision @ step / 2
        before = _in_cells(counts, log_masses)
        for size in 0.5 ** np.arange(50):
            moved, rise = _normalised(log_masses + size * shift)
            gain = size * linear - size**2 * quadratic + _in_cells(counts, moved) - before
            if gain - rise * (counts.in_bins.sum() + (level + rise / 2) / v) > size * promised / 8:
                break
        else:
            break  # what is left to gain is below rounding
        beta, log_masses, level = beta + size * step, moved, level + rise
    log_density = (
        counts.in_bins @ (log_masses - latent.log_widths)
        + _in_cells(counts, log_masses)
        - (beta @ precision @ beta + level**2 / v + np.log(2 * np.pi * v)) / 2
    )
    return Mode(beta, log_masses, level, float(log_density), root)


def find_mode(density: SimpleRandomDensity, counts: Counts, guess: Floats | None = None) -> Mode:
    """Return the only mode that matters, in the coordinates of `density.factor`.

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
        weights = counts.expected(density.widths) + (hidden + 1) / density.k
        start = latent.nearest(np.log(weights / weights.sum() / density.widths), weights)
    else:
        start = latent.nearest(guess, np.full(density.k, 1e6))
    mode = climb(latent, counts, start)
    if counts.n + mode.level / density.level_variance >= 0 or not start.size:
        return mode  # here a stationary point is the global maximum
    return _only_mode(latent, counts, mode)


def cholesky(matrix: Floats) -> Floats:
    """Return the lower Cholesky factor, without SciPy's checks, which cost more than it does."""
    root, failed = lapack.dpotrf(matrix, lower=True)
    if failed:
        raise np.linalg.LinAlgError("the prior is too ill-conditioned for double precision")
    return root


def solve(root: Floats, right: Floats) -> Floats:
    """Solve a linear system, given its matrix's lower Cholesky factor."""
    return lapack.dpotrs(root, right, lower=True)[0] if root.size else right


def _only_mode(latent: Latent, counts: Counts, mode: Mode) -> Mode:
    """Restart from densities with all their mass in one bin, and refuse rival modes or a saddle."""
    variances = np.sum(latent.basis**2, axis=1) + latent.level_variance
    shortfall = -(latent.mean + latent.log_widths) / variances
    for i in np.argsort(shortfall**2 * variances)[:_SPIKES]:
        rival = climb(latent, counts, latent.basis[i] * shortfall[i])
        distinct = np.sum(((rival.coefficients - mode.coefficients) @ mode.root) ** 2) > 0.1
        if distinct and abs(rival.log_density - mode.log_density) < _NEGLIGIBLE_NATS:
            break
        mode = max(mode, rival, key=lambda found: found.log_density)
    else:
        tilt = counts.n + mode.level / latent.level_variance
        if np.linalg.eigvalsh(_curvature(latent, counts, np.exp(mode.log_masses), tilt))[0] > 0:
            return mode
    raise ValueError(
        "this prior has many modes (it is multimodal), each with the mass in a different bin, "
        "because exp(mu) integrates to far less than one over the partition. mu has units: raise "
        f"it by about {-_normalised(latent.log_widths + latent.mean)[1]:.3g}, or rescale the axis"
    )


def _curvature(latent: Latent, counts: Counts, masses: Floats, tilt: float) -> Floats:
    """Return the negative Hessian, given `tilt` for n + s(z)/v."""
    average = masses @ latent.basis
    centred = latent.basis - average
    weights = tilt * masses
    matrix = latent.precision + np.outer(average, average / latent.level_variance)
    if counts.in_cells.size:
        # Not knowing where in a cell its values lie loses information, but never more than all.
        shares = counts.overlaps * (masses + 1e-200)
        shares /= shares.sum(axis=1, keepdims=True)
        room = np.abs(weights) / np.maximum(counts.in_cells @ shares, 1e-300)
        lost = counts.in_cells * np.where(shares > 0, room, 1).min(axis=1).clip(max=1)
        weights = weights - lost @ shares
        cell_averages = shares @ centred
        matrix += (cell_averages.T * lost) @ cell_averages
    return matrix + (centred.T * weights) @ centred


def _normalised(log_masses: Floats) -> tuple[Floats, float]:
    top = log_masses.max()
    lowered = log_masses - top
    rest = np.log(np.exp(lowered).sum())
    return lowered - rest, float(top + rest)


def _in_cells(counts: Counts, log_masses: Floats) -> float:
    if not counts.in_cells.size:
        return 0.0
    return float(counts.in_cells @ np.log(counts.overlaps @ np.exp(log_masses) + 1e-300))
