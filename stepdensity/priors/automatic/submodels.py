"""The parts of the automatic prior: trends, and perhaps a spline of uncertain roughness.

One derivative of the spline is white noise, with the log variance gⱼ between knots j and j + 1.
Given g, a submodel is a Δ(m, Σ).
"""

from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np
from scipy.interpolate import BSpline

from stepdensity.models.arrays import Floats, midpoints
from stepdensity.models.mode import Latent
from stepdensity.priors.automatic import hyperpriors as hyper
from stepdensity.priors.automatic.axes import Axis
from stepdensity.priors.automatic.layouts.layout import Layout

LEVEL_VARIANCE = 1e8  # so loose that f_S(1) is the same for every submodel
TEXTURES = {1: "rough", 2: "smooth", 3: "very smooth"}
_ROUGHNESS_LIMITS = -23, 2  # below, Cholesky fails; above, neighbouring knots are unrelated


@dataclass(frozen=True, eq=False)
class Roughness:
    """The hyperprior of a spline's noise: g = centre + loadings @ a, for standard normal a.

    Attributes
    ----------
    noise : shape (intervals, r)
        Takes the coefficients to the noise between each pair of knots.
    log_gaps : shape (intervals,)
        Between the knots.
    order : int
        Which derivative is noise.
    limits
        Of g.
    """

    noise: Floats
    log_gaps: Floats
    order: int
    limits: tuple[Floats, Floats]
    centre: float
    loadings: Floats

    def at(self, a: Floats) -> Floats:
        """Return g."""
        return (self.centre + self.loadings @ a).clip(*self.limits)

    def scaled(self, a: Floats) -> Floats:
        """Return the map from the coefficients to noise of unit variance."""
        return self.noise * np.exp(-self.at(a) / 2)[:, None]


@dataclass(frozen=True, eq=False)
class Submodel:
    """One hypothesis about the density's shape and ends.

    Attributes
    ----------
    traits : tuple of str
        Keys of `hyperpriors.LOG_ODDS`.
    latent : Latent
        The prior, but for the noise's part of the precision.
    log_volume : float
        What its prior probability owes to anything but its traits.
    """

    label: str
    traits: tuple[str, ...]
    layout: Layout
    axis: Axis
    latent: Latent
    roughness: Roughness | None = None
    log_volume: float = 0.0

    @property
    def all_traits(self) -> tuple[str, ...]:
        """Its own, its axis's and its ends'."""
        return *self.traits, self.axis.name, *(end.kind for end in self.layout.ends)

    @property
    def log_prior(self) -> float:
        """Up to a constant that all submodels share."""
        odds = sum(hyper.LOG_ODDS[trait] for trait in self.all_traits)
        return odds + self.log_volume + self.layout.log_location_prior

    @property
    def size(self) -> int:
        """The number of hyperparameters, a."""
        return self.roughness.loadings.shape[1] if self.roughness else 0

    def given(self, a: Floats) -> Latent:
        """Return the prior at the hyperparameters `a`."""
        if self.roughness is None:
            return self.latent
        scaled = self.roughness.scaled(a)
        precision = self.latent.precision + scaled.T @ scaled
        precision.flat[:: len(precision) + 1] *= 1 + 1e-13  # rounding must not leave it indefinite
        return replace(self.latent, precision=precision)

    def uneven(self) -> Self:
        """Let g wander along the knots, and grow where they are close together."""
        even = self.roughness
        assert even is not None
        by_gap = (
            hyper.KNOT_GAP_SD * (2 * even.order - 1) * (np.median(even.log_gaps) - even.log_gaps)
        )
        wandering = hyper.UNEVEN_SD * _wandering(by_gap.size)
        roughness = replace(even, loadings=np.column_stack([even.loadings, by_gap, wandering]))
        label, traits = f"unevenly {self.label}", (*self.traits, "uneven")
        return replace(self, label=label, traits=traits, roughness=roughness)

    def with_columns(self, columns: Floats) -> Self:
        """Add columns on all the bins, last, with standard normal coefficients."""
        roughness = self.roughness
        if roughness:
            noise = np.hstack([roughness.noise, np.zeros((len(roughness.noise), columns.shape[1]))])
            roughness = replace(roughness, noise=noise)
        return replace(self, latent=widened(self.latent, columns), roughness=roughness)


def widened(latent: Latent, columns: Floats) -> Latent:
    """Add columns with standard normal coefficients."""
    basis, size = np.hstack([latent.basis, columns]), len(latent.precision)
    precision = np.eye(basis.shape[1])
    precision[:size, :size] = latent.precision
    return replace(latent, basis=basis, precision=precision)


def linear(
    layout: Layout, axis: Axis, label: str, traits: tuple[str, ...], mean: Floats, trends: Floats
) -> Submodel:
    """Return the submodel whose log density on the core is `mean` + `trends`, with no spline."""
    mean, factor = layout.lift(mean, trends)
    latent = Latent(layout.log_widths, mean, factor, np.eye(factor.shape[1]), LEVEL_VARIANCE)
    return Submodel(f"{label}, on the {axis.name}", traits, layout, axis, latent)


def parametric(layout: Layout, axis: Axis, name: str, statistics: list[Floats]) -> Submodel:
    """Return an exponential family, with the same prior along every standardised trend."""
    root = np.sqrt(layout.weights)
    columns = np.transpose([np.ones(root.size), *statistics])[:, : root.size]
    triangle = np.linalg.qr(columns * root[:, None], mode="r")
    trends = hyper.TREND_SD * (columns @ np.linalg.pinv(triangle))[:, 1:]
    return linear(layout, axis, name, (name,), axis.log_slope, trends)


def spline(
    layout: Layout,
    axis: Axis,
    order: int,
    intervals: int,
    *,
    mean: Floats | None = None,
    trends: Floats | None = None,
    log_variance: tuple[float, float] | None = None,
) -> Submodel:
    """Return the submodel whose log density is `mean` + `trends` + a spline.

    The first two are the axis's own unless given. `log_variance` holds the mean and sd of g.
    """
    intervals = max(min(axis.t.size - (not axis.period), intervals), 4 if axis.period else 1)
    basis, noise, gaps = _splines(axis, order, intervals)
    sizes = np.log(np.sum(noise**2, axis=1))

    # Polynomials that make no noise belong to the trends: pin as many coefficients, and project.
    polynomials = np.vander(axis.t, 1 if axis.period else order)
    pinned = np.linspace(0, basis.shape[1] - 1, 2 * polynomials.shape[1] + 1)[1::2].astype(int)
    basis, noise = np.delete(basis, pinned, axis=1), np.delete(noise, pinned, axis=1)
    weighted = polynomials.T * layout.weights
    basis -= (
        polynomials @ np.linalg.pinv(weighted @ polynomials, hermitian=True) @ (weighted @ basis)
    )

    mean = axis.log_slope if mean is None else mean
    mean, factor = layout.lift(mean, axis.trends if trends is None else trends)
    free = factor.shape[1]
    precision = np.eye(free + basis.shape[1])
    # The spline reverts to zero. Otherwise it would wander without limit where there are no data.
    precision[free:, free:] = basis.T @ basis / (len(basis) * hyper.SPLINE_SD**2)
    factor = np.hstack([factor, layout.extend(basis)])
    centre, sd = log_variance or (0.0, hyper.ROUGHNESS_SD * order)
    roughness = Roughness(
        np.hstack([np.zeros((len(noise), free)), noise]),
        np.log(gaps),
        order,
        (sizes + _ROUGHNESS_LIMITS[0], sizes + _ROUGHNESS_LIMITS[1]),
        centre,
        np.full((len(noise), 1), sd),
    )
    latent = Latent(layout.log_widths, mean, factor, precision, LEVEL_VARIANCE)
    texture = TEXTURES[order]
    return Submodel(f"{texture}, on the {axis.name}", (texture,), layout, axis, latent, roughness)


def wide_normal(layout: Layout, axis: Axis, stretch: float) -> Submodel:
    """Return a normal `stretch` times wider than the values, which a tiny sample cannot rule out.

    Its prior probability is in proportion to its width, so that the location and the log of the
    scale are uniform, as they are behind Student's intervals.
    """
    x, degrees = midpoints(layout.partition.edges), 30  # of freedom, to keep far bins above zero
    centre = layout.weights @ x[layout.core]
    t = (x - centre) / np.ptp(layout.edges)
    t /= stretch * np.sqrt(layout.weights @ t[layout.core] ** 2)
    mean, score = (
        -(degrees + 1) / 2 * np.log1p(t**2 / degrees),
        (degrees + 1) * t / (degrees + t**2),
    )
    mean -= np.logaddexp.reduce(mean + layout.log_widths)
    factor = np.column_stack([1.5 * score, 0.2 * t * score])
    latent = Latent(layout.log_widths, mean, factor, np.eye(2), LEVEL_VARIANCE)
    log_volume = hyper.WIDE_LOG_ODDS / np.sqrt(max(layout.ranks[-1], 1)) + np.log(stretch)
    return Submodel(
        f"normal, {stretch:g} times as wide as the values",
        (),
        layout,
        axis,
        latent,
        None,
        log_volume,
    )


def _splines(axis: Axis, degree: int, intervals: int) -> tuple[Floats, Floats, Floats]:
    """Return B-splines at the bins, their highest derivative times √gap, and the knots' gaps."""
    t, period = axis.t, axis.period
    points = np.append(t, t[0] + period) if period else t
    inner = np.interp(np.linspace(0, points.size - 1, intervals + 1), range(points.size), points)
    if period:
        knots = np.r_[inner[-degree - 1 : -1] - period, inner, inner[1 : degree + 1] + period]
        coefficients = np.eye(intervals)[np.arange(intervals + degree) % intervals]
    else:
        knots = np.concatenate([inner[:1].repeat(degree), inner, inner[-1:].repeat(degree)])
        coefficients = np.eye(intervals + degree)
    basis = BSpline.construct_fast(knots, coefficients, degree)(t)
    for d in range(degree, 0, -1):
        knots = knots[1:-1]
        coefficients = d * np.diff(coefficients, axis=0) / (knots[d:] - knots[:-d])[:, None]
    gaps = np.diff(inner)
    # On a circle the noise sums to zero, so the others determine that of the emptiest interval.
    kept = np.arange(intervals) != (np.argmax(gaps) if period else -1)
    return basis, (coefficients * np.sqrt(gaps)[:, None])[kept], gaps[kept]


@cache
def _wandering(size: int) -> Floats:
    """Return a factor of an Ornstein-Uhlenbeck process at `size` points, from a coarser grid."""
    grid = np.linspace(0, 1, min(size, int(2.5 / hyper.UNEVEN_LENGTH)))
    root = np.linalg.cholesky(np.exp(-np.abs(grid[:, None] - grid) / hyper.UNEVEN_LENGTH))
    return np.column_stack([np.interp(np.linspace(0, 1, size), grid, column) for column in root.T])
