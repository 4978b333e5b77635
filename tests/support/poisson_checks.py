"""Statistical checks shared by the tests of improper mixtures."""

import numpy as np
from scipy import stats

LEVEL = 1e-4  # for each of about a hundred tests


def columns(events):
    """Every coordinate and parameter of some events, and the spread within each event."""
    return [*events.y.T, np.ptp(events.y, axis=1), *events.parameters.values()]


def same_law(first, second):
    """Whether paired samples all pass the two-sample Kolmogorov-Smirnov test."""
    pairs = zip(first, second, strict=True)
    return all(stats.ks_2samp(a, b, method="asymp").pvalue > LEVEL for a, b in pairs)


def same_rate(first, second):
    """Whether two Poisson counts could have the same mean."""
    return stats.binomtest(len(first), len(first) + len(second)).pvalue > LEVEL


def posterior_ranks(family, y, parameters):
    """Each parameter's place in its formal posterior: uniform, if it was drawn from it."""
    posterior = family.posterior(y)
    ranks = [
        getattr(posterior, name).cdf(parameters[name])
        for name in ("theta", "sigma")
        if name in parameters
    ]
    if "phi" in parameters:
        rate = parameters["theta"] * y[:, 0] + y[:, 1]
        ranks.append(stats.gamma(3 - family.q).cdf(parameters["phi"] * rate))
    return ranks


def follows_posterior(family, y, parameters):
    """Whether parameters could have come from the formal posterior at their own y."""
    ranks = posterior_ranks(family, y, parameters)
    return all(stats.kstest(rank, "uniform").pvalue > LEVEL for rank in ranks)
