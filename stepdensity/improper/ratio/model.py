"""The PyMC model of one event of the exponential ratio family."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from stepdensity.improper.coordinates import interval, log_gamma_like, tail_scale
from stepdensity.improper.ratio.prior import TabulatedPrior, symbolic_logp
from stepdensity.improper.ratio.regions import Sector


def define_ratio_event(sector: Sector, q: float, prior: TabulatedPrior) -> None:
    """Add (x, y), θ and φ to the current model, with density θφ² exp(−φ(θx + y)) π(θ) φ^−q."""
    log_z = interval("z", *sector.log_z)
    log_x = interval("x", *sector.log_x_range(log_z, pt), scale=tail_scale(q - 1))
    lower, median, upper = prior.table.ppf(np.array([0.16, 0.5, 0.84]))
    low, high = prior.log_support()
    # A vague prior's own centre says nothing of where the events are.
    centre, spread = (median, (upper - lower) / 2) if upper - lower < 10 else (0.0, 1.0)
    log_theta = centre + interval("theta", low - centre, high - centre, scale=spread)
    log_g = log_gamma_like("phi", 3 - q)  # the pivot g = φ(θx + y)
    log_phi = log_g - log_x - pt.logaddexp(log_theta, log_z)

    pm.Deterministic("y", pt.exp(pt.stack([log_x, log_x + log_z])))
    pm.Deterministic("z", pt.exp(log_z))
    pm.Deterministic("phi", pt.exp(log_phi))
    theta = pm.Deterministic("theta", pt.exp(log_theta))
    pm.Potential("log_scale_jacobian", 2 * log_x + log_z + log_theta + log_phi)
    pm.Potential("likelihood", log_theta + 2 * log_phi - pt.exp(log_g))
    pm.Potential("mixing_measure", symbolic_logp(prior.distribution, theta) - q * log_phi)
