"""The front door of the propriety check."""

import threading
import warnings
from typing import TYPE_CHECKING

import numpy as np

from stepdensity.improper.propriety.report import ProprietyReport
from stepdensity.inference.samplers.compiled import check_continuous
from stepdensity.models.arrays import Seed
from stepdensity.threads import one_blas_thread

if TYPE_CHECKING:
    import pymc as pm

# Overlapping calls would restore each other's warning filters.
_ONE_AT_A_TIME = threading.Lock()


def check_propriety(
    model: "pm.Model", *, estimate: bool = True, seed: Seed = None
) -> ProprietyReport:
    """Check whether a PyMC model's posterior is proper: whether μ₀ is finite at the observed data.

    Each parameter is walked outwards in both directions, with all the others refitted at every
    step, to see whether the mass runs out. The evidence is lopsided. "improper" comes with a path
    along which the mass does not run out, whereas "no divergence found" is no proof: a pole far
    from the bulk of the posterior can be missed.

    Parameters
    ----------
    model : pymc.Model
        It is not changed.
    estimate : bool
        Whether to estimate log μ₀, by NUTS and bridge sampling, if no divergence is found.
    seed : int or numpy.random.Generator, optional

    Returns
    -------
    ProprietyReport

    Raises
    ------
    ValueError
        If the model has no continuous free variable.

    Examples
    --------
    >>> import pymc as pm
    >>> with pm.Model() as model:
    ...     log_rate = pm.Flat("log_rate")
    ...     counts = pm.Poisson("counts", pm.math.exp(log_rate), observed=[0, 0, 0])
    >>> report = check_propriety(model, seed=1)
    >>> report.verdict, report.limits
    ('improper', {'log_rate': -inf})
    """
    import pymc as pm

    from stepdensity.improper.propriety.search import search
    from stepdensity.improper.propriety.target import Target

    if not (isinstance(model, pm.Model) and model.continuous_value_vars):
        check_continuous(model)
    rng = np.random.default_rng(seed)
    with (
        _ONE_AT_A_TIME,
        pm.Model(model=None),  # PyMC compiles with the settings of whichever model is open
        one_blas_thread(),
        np.errstate(all="ignore"),  # walks end in overflow by design
        warnings.catch_warnings(action="ignore", category=RuntimeWarning),
    ):
        return search(Target(model), estimate=estimate, rng=rng)
