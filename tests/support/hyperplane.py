"""Theorem 2.2 by brute force, for up to three bins. It shares no code with the library."""

import numpy as np
from scipy import stats


def integrate(edges, mu, cov, likelihood=lambda heights: 1.0):
    """Return f_S(1) E[likelihood(H)], and the posterior's mean heights."""
    widths, axis = np.diff(edges), np.linspace(-12, 12, 161)
    k = widths.size
    ratios = np.exp(np.stack(np.meshgrid(*[axis] * (k - 1), [0.0]), axis=-1)).reshape(-1, k)
    heights = ratios / (ratios @ widths)[:, None]
    density = stats.multivariate_normal(np.broadcast_to(mu, k), cov).pdf(np.log(heights))
    weights = np.atleast_1d(density * likelihood(heights)) * (axis[1] - axis[0]) ** (k - 1)
    return weights.sum(), weights @ heights / weights.sum()


def of_counts(counts):
    return lambda heights: np.prod(heights ** np.asarray(counts), axis=1)
