"""The automatic prior: a catalogue of submodels on one partition, each with a probability."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import softmax

from stepdensity.models.arrays import Floats, Seed
from stepdensity.models.likelihood import Likelihood
from stepdensity.models.observations import Observations
from stepdensity.models.partition import Partition
from stepdensity.models.prior import Prior
from stepdensity.priors.automatic.candidates import candidates
from stepdensity.priors.automatic.catalogue import Catalogue
from stepdensity.priors.automatic.layouts.ends import stated_support
from stepdensity.priors.automatic.layouts.layout import choose_layouts
from stepdensity.priors.automatic.search import search
from stepdensity.priors.automatic.simulation import Branch, branches, draw_masses


@dataclass(frozen=True, eq=False, repr=False)
class AutomaticPrior:
    """The default prior: a mixture of simple random densities, described in docs/model.md.

    The data choose its partition and where the ends may lie. Given those it is a fixed prior,
    which can be drawn from, or passed as `prior=` to fit other values on the same bins.
    """

    catalogues: list[Catalogue]

    @classmethod
    def of(cls, observations: Observations) -> Self:
        """Return the prior whose partition resolves these data. It is the same in any units."""
        layouts, support = choose_layouts(observations), stated_support(observations)
        (lower, upper, counts), bins = observations.cells, layouts[-1].partition.bins
        split = bins(upper) > bins(lower) + 1
        binned = (lower[1:] >= upper[:-1]).all() and (lower < upper).all()
        buckets = np.union1d(lower[split], upper[split]) if binned else np.zeros(0)
        cells = int(np.count_nonzero(counts))
        return cls([Catalogue(own, support, cells, buckets, own is layouts[-1]) for own in layouts])

    @property
    def partition(self) -> Partition:
        """The bins."""
        return self.catalogues[0].layout.partition

    @property
    def edges(self) -> Floats:
        """Of the bins."""
        return self.partition.edges

    def given(self, likelihood: Likelihood) -> Prior:
        """Return the few Δ(m, Σ)'s that stand for this prior wherever the likelihood matters."""
        found = search(self.catalogues, likelihood)
        return Prior(self.partition, candidates(found, likelihood), likelihood, pooled=True)

    def draw(self, size: int = 1000, *, seed: Seed = None) -> Floats:
        """Return independent draws of the heights, with shape (size, bins)."""
        rng = np.random.default_rng(seed)
        shares = softmax([branch.log_prior for branch in self._branches])
        draws: list[Floats] = []
        while len(draws) < size:
            masses = draw_masses(self._branches[rng.choice(shares.size, p=shares)], rng)
            if masses is not None:
                draws.append(masses)
        return np.reshape(draws, (size, -1)) / self.partition.widths

    def __repr__(self) -> str:
        return f"<AutomaticPrior: {self.partition.k} bins>"

    @cached_property
    def _branches(self) -> list[Branch]:
        return [branch for catalogue in self.catalogues for branch in branches(catalogue)]
