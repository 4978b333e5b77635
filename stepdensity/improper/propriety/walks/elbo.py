"""A lower bound on the mass of a density, or of a slice of it, from a fitted Gaussian.

The bound is the evidence lower bound, averaged over fixed nodes that have exactly the moments of a
standard normal. It is therefore a smooth function, and exact for a Gaussian density.
"""

from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import minimize

from stepdensity.improper.propriety.target import EPSILON, Target
from stepdensity.models.arrays import Floats

PRECISE = 1e-6  # nats that a converged fit may still have to gain
_MAX_GROWTH = 100.0  # of a width, in one step
_ROUNDS = 12
_FEW = 8
_POLISHING_STEPS = 15


@dataclass(frozen=True)
class Approximation:
    """A Gaussian over the free coordinates. The mean also holds the fixed ones."""

    mean: Floats
    factor: Floats  # lower triangular

    @property
    def widths(self) -> Floats:
        """The standard deviations of the free coordinates."""
        return np.linalg.norm(self.factor, axis=1)


@dataclass(frozen=True)
class Bound:
    """A Gaussian, the log mass that it vouches for, and how that would change with it."""

    gaussian: Approximation
    log_mass: float
    objective: float  # log_mass, less the restraint
    # The objective's gradient, in whitened coordinates.
    shift: Floats = field(repr=False)
    stretch: Floats = field(repr=False)
    converged: bool = False

    @property
    def shortfall(self) -> float:
        """Roughly how many nats more steps would gain."""
        return float((self.shift**2).sum() + (self.stretch**2).sum()) / 2


def standard_nodes(size: int, rng: np.random.Generator) -> Floats:
    """Return antithetic points with mean zero and unit covariance, of shape (m, size)."""
    pairs = size + 20
    frame, _ = np.linalg.qr(rng.standard_normal((pairs, size)))
    return np.sqrt(pairs) * np.stack([frame, -frame], axis=1).reshape(-1, size)


@dataclass(frozen=True)
class Slice:
    """The target as a function of some of its coordinates.

    Attributes
    ----------
    free : ndarray of int
        The coordinates to integrate over.
    reach : ndarray
        Restrains the Gaussian's width along each coordinate, so that a slice of infinite mass still
        has a best fit. The bound holds whatever the restraint.
    tether, grip : ndarray or float
        A point to which the mean is drawn too, and how strongly. On an untransformed coordinate,
        whose units are unknown, the pull fades with distance.
    """

    target: Target
    free: np.ndarray
    nodes: Floats
    reach: Floats
    tether: Floats | float = 0.0
    grip: Floats | float = 0.0

    def points(self, gaussian: Approximation, nodes: Floats) -> Floats:
        """Place the nodes under a Gaussian."""
        points = np.tile(gaussian.mean, (len(nodes), 1))
        points[:, self.free] += nodes[:, : len(self.free)] @ gaussian.factor.T
        return points

    def glance(self, gaussian: Approximation) -> float:
        """Return the objective on a few nodes, which is enough to rank starting points."""
        value = self.target.log_density(self.points(gaussian, self.nodes[:_FEW])).mean()
        value += _entropy(gaussian) - self._restraint(gaussian)[0]
        return float(value) if np.isfinite(value) else -np.inf

    def sketch(self, gaussian: Approximation) -> Bound:
        """Evaluate a Gaussian as it is, on a few nodes."""
        return replace(self, nodes=self.nodes[:_FEW]).assess(gaussian)

    def assess(self, gaussian: Approximation) -> Bound:
        """Evaluate the bound and its gradient."""
        size = len(self.free)
        nodes = self.nodes[: None if size else 1, :size]
        values, gradients = self.target.with_gradient(self.points(gaussian, nodes))
        whitened = gradients[:, self.free] @ gaussian.factor
        penalty, pull, squeeze = self._restraint(gaussian)
        log_mass = float(values.mean() + _entropy(gaussian))
        shift = whitened.mean(axis=0) - pull
        stretch = np.tril(np.eye(size) + whitened.T @ nodes / len(nodes) - squeeze)
        usable = np.isfinite([log_mass, penalty, shift.sum(), stretch.sum()]).all()
        return Bound(gaussian, log_mass, log_mass - penalty if usable else -np.inf, shift, stretch)

    def rounding(self, gaussian: Approximation) -> float:
        """Return the spacing of floating-point numbers, in widths of the Gaussian."""
        extent = np.abs(gaussian.mean[self.free]) + np.linalg.norm(gaussian.factor, axis=1)
        spacing = solve_triangular(
            gaussian.factor, np.diag(EPSILON * extent), lower=True, check_finite=False
        )
        return float(np.nan_to_num(np.abs(spacing).max(initial=0), nan=np.inf))

    def noise(self, gaussian: Approximation) -> float:
        """Measure the rounding inside the log density, by changing a point's last few digits."""
        point = self.points(gaussian, self.nodes[:1])
        values = self.target.log_density(point * (1 + 1e-13 * np.arange(7)[:, None]))
        return float(np.nan_to_num(np.abs(np.diff(values, 3)).mean() / 4, nan=0, posinf=0))

    def fit(
        self, start: Approximation, *, previous: float = -np.inf, rounds: int = _ROUNDS
    ) -> Bound:
        """Maximise the bound: precisely, unless it lies far below the `previous` log mass."""
        fit = self.assess(start)
        for _ in range(4):
            if fit.objective == -np.inf:
                fit = self.assess(replace(fit.gaussian, factor=fit.gaussian.factor / 30))
        if fit.objective == -np.inf:
            return fit
        gain = np.inf
        for _ in range(rounds):
            rounding = self.rounding(fit.gaussian)
            if rounding > 1:
                break
            rounding += self.noise(fit.gaussian)
            tolerance = max(
                PRECISE, min(rounding, 0.1) ** 2 * len(self.free), 0.02 * (previous - fit.log_mass)
            )
            # A kink in the density leaves a gradient that no step removes.
            if fit.shortfall < tolerance or (
                gain < 10 * tolerance + rounding and fit.shortfall < 0.1
            ):
                return replace(fit, converged=True)
            if gain <= 0:
                break
            before = fit
            fit = self._newton_step(fit)
            if before.shortfall / 4 < fit.shortfall > tolerance and (
                fit.objective - before.objective < len(self.free)
            ):
                fit = self._polish(fit, tolerance)
            gain = fit.objective - before.objective
        return fit

    def _restraint(self, gaussian: Approximation) -> tuple[float, Floats | float, Floats | float]:
        """Return the penalty, and its whitened gradients for the mean and for the factor."""
        if np.isinf(self.reach).all():
            return 0.0, 0.0, 0.0
        widths = gaussian.factor / self.reach[self.free, None]
        offset = (gaussian.mean - self.tether) / self.reach
        fades = ~self.target.is_transformed
        energy = self.grip * np.where(fades, np.log1p(offset**2), offset**2 / 2)
        force = self.grip * np.where(fades, 2 * offset / (1 + offset**2), offset)
        penalty = (widths**2).sum() / 2 + energy[self.free].sum()
        return penalty, force[self.free] @ widths, widths.T @ widths

    def _moved(self, gaussian: Approximation, shift: Floats, stretch: Floats) -> Approximation:
        mean = gaussian.mean.copy()
        mean[self.free] += gaussian.factor @ shift
        return Approximation(mean, gaussian.factor @ stretch)

    def _newton_step(self, fit: Bound) -> Bound:
        """Jump to the Gaussian of the mean curvature, which Stein's lemma gives from gradients."""
        precision = np.eye(len(self.free)) - fit.stretch - np.tril(fit.stretch, -1).T
        curvatures, axes = np.linalg.eigh(precision)
        floor = max(_MAX_GROWTH**-2, 1e-14 * np.abs(curvatures).max())
        curvatures = np.maximum(np.abs(curvatures), floor)
        for step in (1, 1 / 2, 1 / 8, 1 / 64):
            # Only growth is held back: it is growth that overshoots.
            damped = np.maximum(curvatures, curvatures**step)
            shift = step * axes @ (fit.shift @ axes / damped)
            root = np.linalg.qr((axes * curvatures ** (-step / 2)).T, mode="r").T
            stretch = root * np.sign(np.diag(root))
            trial = self.assess(self._moved(fit.gaussian, shift, stretch))
            if trial.objective > fit.objective:
                return self._stride(trial, fit.gaussian) if trial.shortfall > 10 else trial
        return fit

    def _stride(self, fit: Bound, last: Approximation) -> Bound:
        """Keep going while it helps: Newton's method descends an exponential wall a unit a step."""
        best, height, stride = (
            fit.gaussian,
            self.glance(fit.gaussian),
            fit.gaussian.mean - last.mean,
        )
        for doubling in range(8):
            trial = replace(best, mean=best.mean + 2**doubling * stride)
            if (trial_height := self.glance(trial)) <= height:
                break
            best, height = trial, trial_height
        if best is fit.gaussian:
            return fit
        return max(fit, self.assess(best), key=lambda candidate: candidate.objective)

    def _polish(self, fit: Bound, tolerance: float) -> Bound:
        """Take quasi-Newton steps, which see how the mean and the widths depend on each other."""
        size = len(self.free)
        below = np.tril_indices(size, -1)
        best = fit

        def loss(parameters: Floats) -> tuple[float, Floats]:
            nonlocal best
            shift, log_widths, shear = np.split(parameters, [size, 2 * size])
            stretch = np.diag(np.exp(np.clip(log_widths, -5, 5)))
            stretch[below] = shear
            trial = fit
            if parameters.any():
                trial = self.assess(self._moved(fit.gaussian, shift, stretch))
            if trial.objective > best.objective:
                best = trial
                if best.shortfall < tolerance:
                    raise StopIteration
            lost = fit.objective - trial.objective
            if lost > 10 * fit.shortfall + 10:  # too steep for the line search to interpolate
                return 10 * fit.shortfall + 10, np.zeros_like(parameters)
            gradient = solve_triangular(
                stretch, np.column_stack([trial.shift, trial.stretch]), lower=True, trans="T"
            )
            by_shift, by_stretch = gradient[:, 0], gradient[:, 1:]
            by_log_width = np.diag(by_stretch) * np.diag(stretch)
            return lost, -np.concatenate([by_shift, by_log_width, by_stretch[below]])

        with suppress(StopIteration):
            options = {"maxfun": _POLISHING_STEPS, "maxls": 6, "ftol": 0, "gtol": 0}
            start = np.zeros(2 * size + len(below[0]))
            minimize(loss, start, jac=True, method="L-BFGS-B", options=options)
        return best


def _entropy(gaussian: Approximation) -> float:
    return float(np.log(np.diag(gaussian.factor) * np.sqrt(2 * np.pi * np.exp(1))).sum())
