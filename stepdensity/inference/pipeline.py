"""The one path from observations to draws: choose the prior, update it, sample."""

import xarray as xr

from stepdensity.inference.pointwise import add_log_likelihood
from stepdensity.inference.sampling import Method, check_method, sample_mixture
from stepdensity.models import Candidate, Counts, Hierarchy, Observations, SimpleRandomDensity
from stepdensity.models.arrays import Seed
from stepdensity.priors.automatic import automatic_prior
from stepdensity.threads import one_blas_thread

type Prior = SimpleRandomDensity | Hierarchy | None

MIN_ESS = 1000


def estimate(
    observations: Observations, *, prior: Prior = None, method: Method = "nuts", seed: Seed = None
) -> xr.DataTree:
    """Return draws of the heights, laid out as `sample_mixture` describes.

    Without a `prior`, the automatic one is used.
    """
    check_method(method)
    with one_blas_thread():
        candidates, counts = _choose(observations, prior)
    idata = sample_mixture(
        candidates,
        counts,
        method=method,
        draws=1000 if method == "laplace" else 400,
        seed=seed,
        min_ess=MIN_ESS,
        pool=prior is None,
    )
    if observations.on(candidates[0].density.edges).in_cells.size:
        add_log_likelihood(idata, observations)  # the bins' counts do not say what was observed
    return idata


def _choose(observations: Observations, prior: Prior) -> tuple[list[Candidate], Counts]:
    if prior is None:
        return automatic_prior(observations)
    if isinstance(prior, SimpleRandomDensity):
        candidates = [Candidate(prior)]
    elif isinstance(prior, Hierarchy):
        candidates = list(prior.candidates(observations))
    else:
        raise TypeError(
            "prior must be a SimpleRandomDensity or a hierarchy of them, such as RandomPartition; "
            f"got {type(prior).__name__}"
        )
    return candidates, observations.on(candidates[0].density.edges)
