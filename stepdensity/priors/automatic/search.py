"""Find the submodels that matter given the data, without weighing every one."""

from dataclasses import replace

import numpy as np

from stepdensity.models.likelihood import Likelihood
from stepdensity.priors.automatic import hyperpriors as hyper
from stepdensity.priors.automatic.breaks import likeliest_break
from stepdensity.priors.automatic.catalogue import Catalogue
from stepdensity.priors.automatic.evidence import Weighed, weigh
from stepdensity.priors.automatic.normals import normal_mixtures
from stepdensity.priors.automatic.submodels import Submodel

_NEGLIGIBLE_NATS = 7.0
_MISLED_NATS, _MOST_ENDS = 8.0, 4
_UNEVEN_TRIES = 4
_UNPROMISING_NATS = 3.0


def search(catalogues: list[Catalogue], likelihood: Likelihood) -> list[Weighed]:
    """Weigh the simple submodels between each pair of ends, and the rest between the likeliest."""
    searches = [_Search(catalogue, likelihood) for catalogue in catalogues]
    scores = np.array([own.simple() for own in searches])
    ranked = np.argsort(-scores)
    # Where no simple shape fits, they are no guide to the ends: a second peak can pass for a cliff.
    misled = searches[ranked[0]].flexible() > scores.max() + _MISLED_NATS
    for i in ranked[1:_MOST_ENDS] if misled else ranked[1:]:
        if misled or (i == scores.size - 1 and scores[i] > scores.max() - _NEGLIGIBLE_NATS):
            searches[i].flexible()
    found = [weighed for own in searches for weighed in own.found]
    best = max(weighed.log_posterior for weighed in found)
    return [weighed for weighed in found if weighed.log_posterior > best - _NEGLIGIBLE_NATS]


class _Search:
    """Weighs submodels between one pair of ends, starting each from the best density so far."""

    def __init__(self, catalogue: Catalogue, likelihood: Likelihood) -> None:
        self.catalogue, self.likelihood = catalogue, likelihood
        layout = catalogue.layout
        masses = np.full(layout.partition.k, 1e-3 / layout.partition.k / max(likelihood.n, 1))
        masses[layout.core] += layout.weights
        counts = likelihood.expected(masses) + 0.3 * masses / masses.max()
        self.masses, self.log_evidence = counts / counts.sum(), -np.inf
        self.found: list[Weighed] = []

    def simple(self) -> float:
        """Weigh the simple submodels, and return the best log posterior."""
        return max(self._weigh(submodel).log_posterior for submodel in self.catalogue.simple())

    def flexible(self) -> float:
        """Weigh the others, and return the best log posterior of all."""
        for submodel in self.catalogue.flexible():
            self._weigh(submodel)
        splines = [own for own in self.found if own.submodel.roughness]
        for even in sorted(splines, key=lambda own: -own.log_posterior)[:_UNEVEN_TRIES]:
            self._uneven(even)
        self._mixtures()
        if smooth := [own for own in splines if self.catalogue.may_break(own.submodel)]:
            self._breaks(max(smooth, key=lambda own: own.log_posterior))
        if self._misfits():
            for submodel in self.catalogue.detailed():
                self._uneven(self._weigh(submodel))
        return max(weighed.log_posterior for weighed in self.found)

    def _uneven(self, even: Weighed) -> None:
        submodel = even.submodel.uneven()
        a = np.append(even.a, np.zeros(submodel.size - 1))
        self._keep(weigh(submodel, self.likelihood, a, even.mode.coefficients))

    def _breaks(self, weighed: Weighed) -> None:
        for _ in range(hyper.MOST_BREAKS):
            submodel, gain = likeliest_break(weighed, self.likelihood)
            if gain < -_UNPROMISING_NATS:
                break
            start = np.zeros(submodel.latent.basis.shape[1])
            start[: weighed.mode.coefficients.size] = weighed.mode.coefficients
            before, weighed = (
                weighed,
                self._keep(weigh(submodel, self.likelihood, weighed.a, start)),
            )
            if weighed.log_posterior < before.log_posterior:
                break

    def _mixtures(self) -> None:
        # Shared-out counts only say where to linearise; the evidence is the true likelihood's.
        counts = self.likelihood.expected(self.masses)[self.catalogue.layout.core]
        for kind, axis in self.catalogue.mixtures():
            for mixture in normal_mixtures(kind, axis.t, counts, self.catalogue.most_normals):
                submodel = self.catalogue.near(kind, axis, mixture)
                submodel = replace(submodel, log_volume=mixture.log_labellings)
                start = np.zeros(submodel.latent.basis.shape[1])
                start[: mixture.parameters.size] = mixture.parameters.ravel()
                self._keep(weigh(submodel, self.likelihood, np.zeros(submodel.size), start))

    def _misfits(self) -> bool:
        """Say whether the counts stray from the best density by more than chance allows."""
        due = self.likelihood.n * self.masses
        seen = (
            self.likelihood.score(self.masses) + due - self.likelihood.degree * self.masses
        ).clip(0)
        squares = 4 * (np.sqrt(seen) - np.sqrt(due))[due > 3] ** 2
        return bool(squares.sum() > squares.size + 2 * np.sqrt(2 * squares.size))

    def _weigh(self, submodel: Submodel) -> Weighed:
        a = np.full(submodel.size, 0.2)
        latent = submodel.given(a)
        guess = np.log(self.masses + 1e-300) - latent.log_widths
        start = latent.nearest(guess, self.likelihood.n * self.masses + 1e-12)
        return self._keep(weigh(submodel, self.likelihood, a, start))

    def _keep(self, weighed: Weighed) -> Weighed:
        self.found.append(weighed)
        if weighed.log_evidence > self.log_evidence:
            self.masses, self.log_evidence = np.exp(weighed.mode.log_masses), weighed.log_evidence
        return weighed
