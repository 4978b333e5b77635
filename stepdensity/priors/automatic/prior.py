"""The automatic prior, as a few candidates that stand for the posterior over all families."""

from functools import partial

import numpy as np
from scipy.ndimage import binary_opening
from scipy.special import softmax

from stepdensity.models import (
    Candidate,
    Likelihood,
    Observations,
    Partition,
    Prior,
    SimpleRandomDensity,
)
from stepdensity.models.arrays import Floats
from stepdensity.priors.automatic.batches import batch_size, lay_out
from stepdensity.priors.automatic.candidate import candidate
from stepdensity.priors.automatic.family import LEVEL_VARIANCE
from stepdensity.priors.automatic.order import OrderStatistics
from stepdensity.priors.automatic.search import score_families, untangled

_CANDIDATES = 5
_WARY_SHARE = 0.07
_BUDGET = 42_000  # fine partitions get fewer candidates: they cost more, and differ less
_GAP_BINS = 8
_GAP_COUNT = 0.75


def automatic_prior(observations: Observations) -> Prior:
    """Choose a prior with no tuning, and the same in any units.

    The candidates' posterior weights follow their families' evidence. Wide cells that overlap
    others are shared out beforehand, since their exact posterior can have many modes.
    """
    batch = batch_size(observations)
    order, partitions = lay_out(observations, batch)
    partition = partitions[-1]
    edges, bins = partition.edges, Partition(partition.edges, observations.periodic)
    counts = observations.on(bins)
    if partition.core_size == 1:
        mean, factor = partition.log_heights(np.zeros(1)), partition.end_columns
        flat = SimpleRandomDensity(edges, mean, factor=factor, level_variance=LEVEL_VARIANCE)
        return Prior(bins, [Candidate(flat, label="uniform")], counts, pooled=True)

    counts = untangled(observations, order, partition, counts)
    in_gaps = _gap_counts(counts, edges, order)
    independent = counts * (1 / batch) + Likelihood(in_gaps)
    families = score_families(observations, order, partitions, independent)
    shares = softmax([family.log_posterior for family in families])
    best = families[shares.argmax()]
    build = partial(candidate, counts=counts, in_gaps=in_gaps, periodic=observations.periodic)

    k, rank = best.tuned.roughness.family.latent.basis.shape
    seats = _apportion(shares, int(np.clip(_BUDGET // (k * max(rank, 64)), 1, _CANDIDATES)))
    # A textbook family has no roughness for further seats to vary.
    seats = np.minimum(seats, [family.tuned.roughness.loadings.size for family in families])
    seated = shares[seats > 0].sum()
    candidates = [
        build(family, g, (1 - _WARY_SHARE) * share / seated / count)
        for family, share, count in zip(families, shares, seats, strict=True)
        for g in family.tuned.plausible(count)
    ]
    # The wary candidate charges cliffs and slopes twice, so it keeps a tail wherever one may be.
    wary = max(families, key=lambda family: family.log_posterior + family.partition.log_prior)
    candidates.append(build(wary, wary.tuned.plausible(1)[0], _WARY_SHARE, wary=True))
    return Prior(bins, candidates, counts, pooled=True)


def _gap_counts(counts: Likelihood, edges: Floats, order: OrderStatistics) -> Floats:
    """Return a fraction of an observation, spread over long empty stretches between the values.

    Seeing nothing there says that the mass is below about 1/n, not that it is vanishingly small.
    """
    empty = (counts.expected(np.diff(edges)) == 0) & (edges[:-1] > order.values[0])
    gaps = binary_opening(empty & (edges[1:] < order.values[-1]), np.ones(_GAP_BINS))
    return gaps * min(_GAP_COUNT / max(gaps.sum(), 1), _GAP_COUNT / 25)


def _apportion(shares: Floats, total: int) -> np.ndarray:
    """Share out the candidates in proportion, favouring variety (a modified Sainte-Laguë rule)."""
    seats = np.zeros(shares.size, dtype=int)
    for _ in range(total):
        seats[np.argmax(shares / (2 * seats + 0.7))] += 1
    return seats
