"""A submodel's evidence, with its roughness integrated out by Laplace's method."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from stepdensity.models.arrays import Floats
from stepdensity.models.likelihood import Likelihood
from stepdensity.models.mode import PosteriorMode, cholesky, climb, solve
from stepdensity.priors.automatic.submodels import Submodel

_ITERATIONS = 8
_TOLERANCE = 0.02  # nats


@dataclass(frozen=True, eq=False)
class Weighed:
    """A submodel given the data.

    Attributes
    ----------
    a, root
        The mode of its hyperparameters' posterior, and the Cholesky factor of their precision.
    mode : PosteriorMode
        Of the coefficients, given `a`.
    """

    submodel: Submodel
    a: Floats
    root: Floats
    mode: PosteriorMode
    log_evidence: float

    @property
    def log_posterior(self) -> float:
        """Up to a constant that all submodels share."""
        return self.submodel.log_prior + self.log_evidence

    def rougher(self, score: float) -> Floats:
        """Return the hyperparameters whose overall roughness is `score` sds above the mode's."""
        if self.submodel.roughness is None:
            return self.a
        overall = self.submodel.roughness.loadings.mean(axis=0)
        direction = solve(self.root, overall)
        return self.a + score * direction / np.sqrt(overall @ direction)


def weigh(submodel: Submodel, likelihood: Likelihood, a: Floats, coefficients: Floats) -> Weighed:
    """Climb the posterior of a by Fisher scoring, starting from `a` and the `coefficients`."""
    roughness = submodel.roughness
    if roughness is None:
        mode = climb(submodel.latent, likelihood, coefficients, tolerance=_TOLERANCE)
        return Weighed(submodel, a, np.zeros((0, 0)), mode, mode.log_integral)
    best, halvings, step = -np.inf, 0, np.zeros(a.size)
    for _ in range(_ITERATIONS):
        latent = submodel.given(trial := a + step / 2**halvings)
        mode = climb(latent, likelihood, coefficients, tolerance=_TOLERANCE)
        prior_root = cholesky(latent.precision)
        objective = mode.log_integral + np.log(prior_root.diagonal()).sum() - trial @ trial / 2
        if objective < best:
            if (halvings := halvings + 1) > 2:
                break
            continue
        a, coefficients, best, halvings = trial, mode.coefficients, objective, 0
        # Of the noise's prior covariance, this much is taken away by the data.
        g, scaled = roughness.at(a), roughness.scaled(a)
        before, after = (lapack.dtrtrs(r, scaled.T, lower=True)[0] for r in (prior_root, mode.root))
        learnt, noise = before.T @ before - after.T @ after, scaled @ coefficients
        active = (
            roughness.loadings * ((g > roughness.limits[0]) & (g < roughness.limits[1]))[:, None]
        )
        gradient = (noise**2 - learnt.diagonal()) / 2 @ active - a
        information = learnt * (learnt + np.outer(noise, noise)) / 4  # half expected, half observed
        root = cholesky(active.T @ information @ active + np.eye(a.size))
        weighed = Weighed(submodel, a, root, mode, objective - np.log(root.diagonal()).sum())
        step = solve(root, gradient)
        if gradient @ step < 5 * _TOLERANCE:
            break
        step /= max(1, np.abs(roughness.loadings @ step).max() / (2 * roughness.order))
    return weighed


def added_columns(
    weighed: Weighed, likelihood: Likelihood, columns: Floats
) -> tuple[Floats, Floats]:
    """Return the log evidence's gradient and negative Hessian in the coefficients of new columns.

    Both allow for the submodel's own coefficients, which move to make room.
    """
    masses, own = np.exp(weighed.mode.log_masses), weighed.mode.coefficients.size
    basis = np.hstack([weighed.submodel.latent.basis, columns])
    basis -= masses @ basis
    information = likelihood.information(masses, basis, likelihood.degree, safe=True)
    gradient = likelihood.score(masses) @ basis
    gradient[:own] -= weighed.submodel.given(weighed.a).precision @ weighed.mode.coefficients
    shared = solve(weighed.mode.root, information[:own, own:])
    return gradient[own:] - gradient[:own] @ shared, information[own:, own:] - information[
        own:, :own
    ] @ shared
