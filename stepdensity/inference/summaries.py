"""The summaries of §4 for any prior or posterior: the credible ball, and predictive draws."""

from dataclasses import dataclass, field

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from stepdensity.inference.bands import credible_band
from stepdensity.inference.sampling import Method, sample_posterior
from stepdensity.models import Hierarchy, Observations, SimpleRandomDensity
from stepdensity.models.arrays import Floats, Seed
from stepdensity.priors.choice import choose_prior

_MAX_PREDICTED = 100_000_000


@dataclass(frozen=True, eq=False)
class CredibleBall:
    """B(ĥ, ε): the step densities whose every height is within ε of the mean's.

    Attributes
    ----------
    radius : float
        ε, in the sup norm. The paper leaves the metric open; this one can be drawn as a band.
    centre : shape (k,)
        ĥ.
    """

    radius: float
    centre: Floats = field(repr=False)

    def contains(self, heights: ArrayLike) -> np.ndarray:
        """Say which vectors of heights, along the last axis, lie in the ball."""
        return np.abs(np.asarray(heights) - self.centre).max(axis=-1) <= self.radius


def credible_ball(idata: xr.DataTree, *, prob: float = 0.95) -> CredibleBall:
    """Return the smallest ball about the mean heights that has probability `prob`.

    Parameters
    ----------
    idata : xarray.DataTree
        A result of `sample` or `sample_prior`, or a fit's `idata`.
    prob : float
    """
    heights = _heights_and_edges(idata)[0]
    lower, upper = credible_band(heights, prob=prob, kind="ball")
    return CredibleBall(float(upper[0] - lower[0]) / 2, heights.mean(axis=0))


def sample_prior(
    prior: SimpleRandomDensity | Hierarchy, *, method: Method = "nuts", seed: Seed = None
) -> xr.DataTree:
    """Draw heights from a prior, which may be a hierarchy such as `RandomScale`.

    The result is laid out as that of `sample`, with the draws in `posterior`, so every summary
    of a posterior applies to it.
    """
    if prior is None:
        raise TypeError("the automatic prior depends on the data; give a prior of your own")
    nothing = np.zeros(0)
    chosen = choose_prior(prior, Observations(nothing, nothing, nothing))
    return sample_posterior(chosen, method=method, seed=seed)


def sample_predictive(
    idata: xr.DataTree, size: int, *, replicates: int | None = None, seed: Seed = None
) -> Floats:
    """Draw new values from the prior or posterior predictive distribution (Proposition 7.5).

    Parameters
    ----------
    idata : xarray.DataTree
        A result of `sample` or `sample_prior`.
    size : int
        The number of values in each sample.
    replicates : int, optional
        The number of samples. The values of one sample share one draw of the density, as real
        data do. By default there is one sample whose values are independent, with density E[φ].
    seed : int or numpy.random.Generator, optional

    Returns
    -------
    ndarray, shape (size,) or (replicates, size)
    """
    heights, edges = _heights_and_edges(idata)
    rows, rng = 1 if replicates is None else replicates, np.random.default_rng(seed)
    if min(size, rows) < 0 or size * rows > _MAX_PREDICTED:
        raise ValueError(
            f"size and replicates must not be negative, nor their product over {_MAX_PREDICTED:,}"
        )
    chosen = [heights.mean(axis=0)] if replicates is None else rng.choice(heights, rows)
    values = rng.random((rows, size))
    for row, own in zip(values, chosen, strict=True):
        below = np.append(0, np.cumsum(own * np.diff(edges)))
        row[:] = np.interp(row * below[-1], below, edges)
    return values[0] if replicates is None else values


def _heights_and_edges(idata: xr.DataTree) -> tuple[Floats, Floats]:
    try:
        heights, edges = idata["posterior"]["heights"], idata["constant_data"]["edges"]
    except (KeyError, TypeError, IndexError):
        raise TypeError(
            "idata must be a result of sample or sample_prior, with posterior/heights and "
            "constant_data/edges"
        ) from None
    return np.asarray(heights).reshape(-1, len(edges) - 1), np.asarray(edges)
