"""Every estimator of the accuracy benchmark, behind one interface."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import suftware
from arviz_stats.base import array_stats
from pyvinecopulib.core import Kde1d
from scipy.stats import gaussian_kde

import stepdensity as sd
from stepdensity.models.arrays import Floats

type Bounds = tuple[float | None, float | None]


@dataclass(frozen=True)
class Estimated:
    pdf: Callable[[Floats], Floats]
    band: Callable[[Floats], tuple[Floats, Floats]] | None = None
    fit: sd.Fit | None = None


def ours(x: Floats, bounds: Bounds, method: str) -> Estimated:
    fit = sd.fit(
        x, bounds=bounds if any(b is not None for b in bounds) else None, method=method, seed=0
    )
    return Estimated(fit.pdf, fit.band, fit)


def deft(x: Floats, bounds: Bounds) -> Estimated:
    """SUFTware with 400 grid points and 1,000 draws. Open sides get its default margin."""
    margins = x.min() - 0.2 * np.ptp(x), x.max() + 0.2 * np.ptp(x)
    box = [
        margin if bound is None else bound for margin, bound in zip(margins, bounds, strict=True)
    ]
    estimator = suftware.DensityEstimator(
        x, bounding_box=box, num_grid_points=400, num_posterior_samples=1000
    )

    def band(at: Floats) -> tuple[Floats, Floats]:
        grid = np.linspace(*box, 801)[1:-1]
        limits = np.quantile(estimator.evaluate_samples(grid), [0.025, 0.975], axis=1)
        lower, upper = (
            np.interp(at, grid, limit) * (box[0] <= at) * (at <= box[1]) for limit in limits
        )
        return lower, upper

    return Estimated(estimator.evaluate, band)


def kde1d(x: Floats, bounds: Bounds) -> Estimated:
    estimator = Kde1d(xmin=bounds[0], xmax=bounds[1])
    estimator.fit(x)
    return Estimated(estimator.pdf)


def arviz_kde(x: Floats, bounds: Bounds) -> Estimated:
    """ArviZ reflects at the ends of its grid, which are put at the bounds where there are any."""
    ends = x.min(), x.max()
    limits = [end if bound is None else bound for end, bound in zip(ends, bounds, strict=True)]
    grid, pdf, _ = array_stats.kde(x, custom_lims=limits)
    return Estimated(lambda at: np.interp(at, grid, pdf) * (limits[0] <= at) * (at <= limits[1]))


def scipy_kde(x: Floats, bounds: Bounds) -> Estimated:
    """Reflected at the bounds."""
    kde = gaussian_kde(x)
    return Estimated(lambda at: kde(at) + sum(kde(2 * b - at) for b in bounds if b is not None))


ESTIMATORS: dict[str, Callable[[Floats, Bounds], Estimated]] = {
    "stepdensity": partial(ours, method="laplace"),
    "stepdensity, NUTS": partial(ours, method="nuts"),
    "SUFTware": deft,
    "Kde1d": kde1d,
    "ArviZ kde": arviz_kde,
    "SciPy gaussian_kde": scipy_kde,
}
