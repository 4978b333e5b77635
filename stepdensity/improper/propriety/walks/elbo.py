"""A lower bound on the mass of a density, or of a slice of it, from a fitted Gaussian.

The bound is the evidence lower bound, averaged over fixed nodes that have exactly the moments of a
standard normal. It is therefore a smooth function, and exact for a Gaussian density.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.optimize import minimize

from stepdensity.improper.propriety.target import EPSILON, Target
from stepdensity.improper.propriety.walks import arrowhead
from stepdensity.improper.propriety.walls import Walls
from stepdensity.models.arrays import Floats

_PRECISE = 1e-6  # nats that a converged fit may still have to gain
_FLATTEST = 1e-4  # curvature, which lets a width grow a hundredfold in one step
_ROUNDS = 12
_FEW = 8
_POLISHING_STEPS = 15


@dataclass(frozen=True)
class Approximation:
    """A Gaussian over the free coordinates. The mean also holds the fixed ones."""

    mean: Floats
    factor: Floats  # of the covariance, stored as in `arrowhead`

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


def standard_nodes(target: Target, rng: np.random.Generator) -> Floats:
    """Return antithetic points with zero means and unit variances, of shape (m, size).

    The dense coordinates are uncorrelated with all others, and the local ones nearly so.
    """
    spare = 20 if target.dense == target.size else 12
    frame, _ = np.linalg.qr(rng.standard_normal((target.dense + spare,) * 2))
    mix = rng.standard_normal((spare, target.size - target.dense))
    local = frame[:, target.dense :] @ (mix / np.linalg.norm(mix, axis=0))
    half = np.sqrt(len(frame)) * np.hstack([frame[:, : target.dense], local])
    return np.stack([half, -half], axis=1).reshape(-1, target.size)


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
    walls: Walls
    free: np.ndarray
    nodes: Floats
    reach: Floats
    tether: Floats | float = 0.0
    grip: Floats | float = 0.0

    def points(self, gaussian: Approximation, nodes: Floats) -> Floats:
        """Place the nodes under a Gaussian."""
        points = np.tile(gaussian.mean, (len(nodes), 1))
        points[:, self.free] += arrowhead.times(gaussian.factor, nodes[:, self.free])
        return points

    def glance(self, gaussian: Approximation) -> float:
        """Return the objective on a few nodes, which is enough to rank starting points."""
        points = self.points(gaussian, self.nodes[:_FEW])
        value = self.target.log_density(points).mean() + _entropy(gaussian)
        value -= self._restraint(gaussian)[0] + self.walls.barrier(points)[0]
        return float(value) if np.isfinite(value) else -np.inf

    def sketchy(self) -> "Slice":
        """Return the same slice, to be evaluated on a few nodes."""
        return replace(self, nodes=self.nodes[:_FEW])

    def assess(self, gaussian: Approximation) -> Bound:
        """Evaluate the bound and its gradient."""
        size, dense = len(self.free), gaussian.factor.shape[1] - 1
        nodes = self.nodes[: None if size else 1]
        points = self.points(gaussian, nodes)
        values, gradients = self.target.with_gradient(points)
        barrier, push = self.walls.barrier(points)
        gradients -= len(points) * push
        whitened = arrowhead.transposed_times(gaussian.factor, gradients[:, self.free])
        penalty, pull, squeeze = self._restraint(gaussian)
        penalty += barrier
        log_mass = float(values.mean() + _entropy(gaussian))
        shift = whitened.mean(axis=0) - pull
        stretch = arrowhead.mean_outer(whitened, nodes[:, self.free], dense) - squeeze
        stretch[arrowhead.diagonal_indices(stretch)] += 1
        usable = np.isfinite([log_mass, penalty, shift.sum(), stretch.sum()]).all()
        return Bound(gaussian, log_mass, log_mass - penalty if usable else -np.inf, shift, stretch)

    def rounding(self, gaussian: Approximation) -> float:
        """Return the spacing of floating-point numbers, in widths of the Gaussian."""
        extent = EPSILON * (np.abs(gaussian.mean[self.free]) + gaussian.widths)
        extents = arrowhead.from_diagonal(extent, gaussian.factor.shape[1] - 1)
        if not (gaussian.factor[arrowhead.diagonal_indices(extents)] > 0).all():
            return np.inf
        spacing = arrowhead.product(arrowhead.inverse(gaussian.factor), extents)
        return float(np.nan_to_num(np.abs(spacing).max(initial=0), nan=np.inf))

    def noise(self, gaussian: Approximation) -> float:
        """Measure the rounding inside the log density, by changing the points' last few digits."""
        points = self.points(gaussian, self.nodes)
        values = [self.target.log_density(points * (1 + 1e-13 * step)) for step in range(4)]
        return float(np.nan_to_num(np.abs(np.diff(values, 3, axis=0)).mean() / 4, nan=0, posinf=0))

    def fit(
        self,
        start: Approximation,
        *,
        tolerance: Callable[[float], float] = lambda log_mass: 0,
        rounds: int = _ROUNDS,
    ) -> Bound:
        """Maximise the bound: precisely, or to a tolerance in nats that depends on its value."""
        fit = self.assess(start)
        for _ in range(4):
            if fit.objective == -np.inf:
                fit = self.assess(replace(fit.gaussian, factor=fit.gaussian.factor / 30))
        if fit.objective == -np.inf:
            return fit
        gain = np.inf
        for _ in range(rounds):
            if self.target.is_discrete.any():
                moved = replace(fit.gaussian, mean=self.target.reassigned(fit.gaussian.mean))
                fit = max(fit, self.assess(moved), key=lambda bound: bound.objective)
            rounding = self.rounding(fit.gaussian)
            if rounding > 1:
                break
            rounding += replace(self, nodes=self.nodes[:2]).noise(fit.gaussian)
            enough = max(
                _PRECISE, min(rounding, 0.1) ** 2 * len(self.free), tolerance(fit.log_mass)
            )
            # A kink in the density leaves a gradient that no step removes.
            if fit.shortfall < enough or (gain < 10 * enough + rounding and fit.shortfall < 0.1):
                return replace(fit, converged=True)
            if gain <= 0:
                break
            before = fit
            fit = self._newton_step(fit)
            if before.shortfall / 4 < fit.shortfall > enough and (
                fit.objective - before.objective < len(self.free)
            ):
                fit = self._polish(fit, enough)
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
        pull = arrowhead.transposed_times(widths, force[None, self.free])[0]
        return penalty, pull, arrowhead.transposed_product(widths, widths)

    def _moved(self, gaussian: Approximation, shift: Floats, stretch: Floats) -> Approximation:
        mean = gaussian.mean.copy()
        mean[self.free] += arrowhead.times(gaussian.factor, shift[None])[0]
        return Approximation(mean, arrowhead.product(gaussian.factor, stretch))

    def _newton_step(self, fit: Bound) -> Bound:
        """Jump to the Gaussian of the mean curvature, which Stein's lemma gives from gradients."""
        g = fit.stretch.shape[1] - 1
        top, coupling = fit.stretch[:g, :g], fit.stretch[g:, :g]
        local = np.maximum(np.abs(1 - fit.stretch[g:, g]), _FLATTEST)
        for step in (1, 1 / 2, 1 / 8, 1 / 64):
            # Only growth is held back: it is growth that overshoots.
            damped = np.maximum(local, local**step)
            regression = coupling / damped[:, None]
            precision = np.eye(g) - top - np.tril(top, -1).T - coupling.T @ regression
            if not np.isfinite(precision).all():
                continue
            curvatures, axes = np.linalg.eigh(precision)
            floor = max(_FLATTEST, 1e-14 * np.abs(curvatures).max(initial=0))
            curvatures = np.maximum(np.abs(curvatures), floor)
            pull = (fit.shift[:g] + fit.shift[g:] @ regression) @ axes
            move = axes @ (pull / np.maximum(curvatures, curvatures**step))
            shift = step * np.r_[move, regression @ move + fit.shift[g:] / damped]
            root = arrowhead.triangle(axes * curvatures ** (-step / 2))[0]
            dense = np.vstack([root, step * regression @ root])
            stretch = np.column_stack([dense, np.r_[np.zeros(g), local ** (-step / 2)]])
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
        size, dense = len(self.free), fit.stretch.shape[1] - 1
        below, diagonal = np.tril_indices(size, -1, dense), arrowhead.diagonal_indices(fit.stretch)
        best = fit

        def loss(parameters: Floats) -> tuple[float, Floats]:
            nonlocal best
            shift, log_widths, shear = np.split(parameters, [size, 2 * size])
            stretch = arrowhead.from_diagonal(np.exp(np.clip(log_widths, -5, 5)), dense)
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
            inverse = arrowhead.inverse(stretch)
            by_shift = arrowhead.transposed_times(inverse, trial.shift[None])[0]
            by_stretch = arrowhead.transposed_product(inverse, trial.stretch)
            by_log_width = (by_stretch * stretch)[diagonal]
            return lost, -np.concatenate([by_shift, by_log_width, by_stretch[below]])

        with suppress(StopIteration):
            options = {"maxfun": _POLISHING_STEPS, "maxls": 6, "ftol": 0, "gtol": 0}
            start = np.zeros(2 * size + len(below[0]))
            minimize(loss, start, jac=True, method="L-BFGS-B", options=options)
        return best


def _entropy(gaussian: Approximation) -> float:
    diagonal = gaussian.factor[arrowhead.diagonal_indices(gaussian.factor)]
    return float((np.log(diagonal * np.sqrt(2 * np.pi)) + 0.5).sum())
