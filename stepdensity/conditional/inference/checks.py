"""Signs that the data hold something that the model cannot follow."""

import numpy as np
from scipy.special import ndtri

from stepdensity.conditional.inference.search import Approximation
from stepdensity.conditional.model.covariates import Number
from stepdensity.conditional.model.residuals import cumulative, evaluate

_SURPRISING = 3.7  # standard errors: once in 10,000 fits


def cautions(found: Approximation) -> list[str]:
    """Say along which numbers the residuals of neighbouring rows are alike."""
    response, rng = found.likelihood.response, np.random.default_rng(0)
    rows = found.rows.take(response.atom_of(found.rows.y) == len(response.atoms))
    rows = rows.take(rng.permutation(rows.y.size))  # ties must not keep the order of the file
    location, log_scale = found.design.place(found.mean, rows.given)
    # A rounded value is placed at random in its cell, or the rounding would look like a pattern.
    t = response.to_axis(rows.y + response.step * (rng.random(rows.y.size) - 0.5))
    masses = found.likelihood.masses(found.mean, found.likelihood.cells.effects(found.mean))
    e = (t - location) * np.exp(-log_scale)
    ranks = np.argsort(np.argsort(evaluate(masses, cumulative(masses), rows.cell, e)[0]))
    scores, said = ndtri((ranks + 0.5) / ranks.size), []
    for own, x in zip(found.design.covariates, rows.given.T, strict=True):
        if isinstance(own, Number):
            ordered = scores[np.argsort(own.unit(x), kind="stable")]
            correlation = ordered[1:] @ ordered[:-1] / ranks.size
            if correlation > max(_SURPRISING / np.sqrt(ranks.size), 0.05):
                said.append(
                    f"Caution: rows with nearly the same {own.name} are more alike than the fit "
                    f"allows (correlation {correlation:.2f}), so its intervals are too narrow. "
                    "A cycle needs a covariate of its own, with period=."
                )
    return said
