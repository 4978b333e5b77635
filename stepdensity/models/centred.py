"""One Δ(m, Σ), with or without counts, in coordinates centred and scaled at its mode."""

from types import ModuleType
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from stepdensity.models.arrays import Floats
from stepdensity.models.density import SimpleRandomDensity
from stepdensity.models.mode import find_mode
from stepdensity.models.observations import Counts


class Centred:
    """The Potential form's density, of u in w = ŵ + Tu, where u is nearly standard normal.

    It is written in differences from the mode, so it stays exact when m or the counts are huge.
    Each u gives different heights: the log-heights are `log_heights + basis @ u`, normalised.

    Attributes
    ----------
    log_heights : shape (k,)
        At the mode.
    basis : shape (k, rank)
        Its columns are orthogonal, to each other and to the constant vector.
    log_laplace : float
        Laplace's approximation to the log of f_S(1) times the evidence.
    """

    def __init__(self, density: SimpleRandomDensity, counts: Floats | None = None) -> None:
        counts = np.zeros(density.k) if counts is None else counts
        density = _without_redundancy(density)
        mode = find_mode(density, Counts.exact(counts))
        self.widths, self.rank = density.widths, density.factor.shape[1]
        self.log_masses, self.log_laplace = mode.log_masses, mode.log_integral
        self.log_heights = mode.log_masses - np.log(density.widths)

        scale = solve_triangular(mode.root, np.eye(self.rank), lower=True).T
        shifts = density.factor @ scale
        rotation = np.linalg.svd(shifts - shifts.mean(axis=0), full_matrices=False).Vh.T
        scale, shifts = scale @ rotation, shifts @ rotation
        self.basis = shifts - shifts.mean(axis=0)

        self._level_slope = np.exp(mode.log_masses) @ shifts
        self._shifts = shifts - self._level_slope
        self._precision = scale.T @ scale
        self._level_variance = density.level_variance
        pull = mode.level / density.level_variance
        self._slope = counts @ self._shifts - mode.coefficients @ scale - pull * self._level_slope
        self.tilt = counts.sum() + pull

    def log_density(self, u: Any, xp: ModuleType = np) -> Any:
        """Return log p(u) − log p(0), for u of shape (..., rank), in NumPy or PyTensor."""
        return self._evaluate(u, xp)[0]

    def log_density_and_gradient(self, u: Floats) -> tuple[Floats, Floats]:
        """Return `log_density` and its gradient."""
        value, masses, level, pull = self._evaluate(u, np)
        level = level[..., None] / self._level_variance
        rises = (self.tilt + level) * (masses @ self._shifts) + level * self._level_slope
        return value, self._slope - pull - rises

    def heights(self, u: Any, xp: ModuleType = np) -> Any:
        """Return the heights at u."""
        return self._evaluate(u, xp)[1] / self.widths

    def propose(self, size: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Return draws of u for w ~ N(ŵ, I), and the log of the chance to keep each.

        s(z) is convex, so these are true chances wherever `tilt` is not negative.
        """
        root = np.linalg.cholesky(self._precision)
        noise = rng.standard_normal((size, self.rank))
        u = solve_triangular(root, noise.T, lower=True, trans="T", check_finite=False).T
        return u, self.log_density(u) + np.sum(noise**2, axis=1) / 2

    def _evaluate(self, u: Any, xp: ModuleType) -> tuple[Any, Any, Any, Any]:
        # The shifts are centred, so the total is at least one. Only overflow needs a guard.
        masses = xp.exp(xp.minimum(self.log_masses + u @ self._shifts.T, 300.0))
        total = masses.sum(axis=-1)
        rise = xp.log(total)
        level, pull = u @ self._level_slope + rise, u @ self._precision
        quadratic = (pull * u).sum(axis=-1) + level**2 / self._level_variance
        value = u @ self._slope - self.tilt * rise - quadratic / 2
        return value, masses / total[..., None], level, pull


def _without_redundancy(density: SimpleRandomDensity) -> SimpleRandomDensity:
    """Move into v every direction of w that changes only the level, keeping Σ as it is."""
    factor, levels = density.factor, density.factor.mean(axis=0)
    _, sizes, directions = np.linalg.svd(factor - levels, full_matrices=False)
    kept = directions[sizes > 1e-8 * np.abs(factor).max(initial=0)].T
    spare = levels - kept @ (levels @ kept)
    return SimpleRandomDensity(
        density.edges,
        density.mu,
        factor=factor @ kept,
        level_variance=density.level_variance + spare @ spare,
    )
