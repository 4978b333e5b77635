"""What every submodel may have left out: waves at many scales, of one uncertain size τ.

No family is exactly true. Small values of τ are not much likelier than large ones, so its posterior
reaches about as far as the data allow, and the bands hold features too faint for them to reveal.
"""

import numpy as np
from scipy.special import log_softmax

from stepdensity.models.arrays import Floats, midpoints
from stepdensity.models.likelihood import Likelihood
from stepdensity.priors.automatic import hyperpriors as hyper
from stepdensity.priors.automatic.evidence import Weighed, added_columns
from stepdensity.priors.automatic.submodels import Submodel

_WAVES = 24
SCALES = np.geomspace(1e-5, 0.3, 16)


def log_prior() -> Floats:
    """Return the log prior probability of each of the `SCALES`."""
    sizes = np.log(hyper.DISCREPANCY_SIZES)
    return log_softmax(np.interp(np.log(SCALES), sizes, hyper.DISCREPANCY_LOG_ODDS))


def waves(submodel: Submodel, *, decay: float = hyper.DISCREPANCY_DECAY) -> Floats:
    """Return the columns that τ multiplies: cosines of a bin's place in the core."""
    layout = submodel.layout
    places = layout.places[layout.core.start : layout.core.stop + 1]
    places = (midpoints(places) - places[0]) / (np.ptp(places) or 1)
    half_turns = np.arange(1, min(_WAVES, places.size - 1) + 1)
    odd = half_turns % 2 * layout.joined  # on a circle, these are sines of whole turns
    cosines = np.cos(np.pi * (np.outer(places, half_turns + odd) - odd / 2))
    on_core = np.sqrt(2) * cosines / (half_turns + odd) ** decay
    return layout.hold(on_core)


def log_bayes_factors(weighed: Weighed, likelihood: Likelihood) -> Floats:
    """Return the log evidence at each of the `SCALES`, less that with no waves."""
    gradient, information = added_columns(weighed, likelihood, waves(weighed.submodel))
    spectrum, vectors = np.linalg.eigh(information)
    ratios = SCALES[:, None] ** 2 * spectrum.clip(0)
    gains = SCALES[:, None] ** 2 * (gradient @ vectors) ** 2 / (1 + ratios)
    return np.sum(gains - np.log1p(ratios), axis=1) / 2
