"""The automatic prior, as a few candidates that stand for the posterior over all families."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.ndimage import binary_opening
from scipy.special import softmax

from stepdensity.inference.automatic.candidate import candidate
from stepdensity.inference.automatic.family import LEVEL_VARIANCE
from stepdensity.inference.automatic.order import OrderStatistics
from stepdensity.inference.automatic.partition import Partition, choose_partition
from stepdensity.inference.automatic.search import score_families, untangled
from stepdensity.models import Candidate, Counts, Observations, SimpleRandomDensity
from stepdensity.models.arrays import Floats, midpoints

_CANDIDATES = 5
_WARY_SHARE = 0.07
_BUDGET = 42_000  # large families get fewer candidates: they cost more, and differ less
_TEMPERATURE = 1.3  # no family is the truth, so the evidence is taken with some salt
_MEDIAN_CHI_SQUARE = 0.455
_GAP_BINS = 8
_GAP_COUNT = 0.75


def automatic_prior(observations: Observations) -> tuple[list[Candidate], Counts]:
    """Choose a prior with no tuning, and the same in any units.

    Returns
    -------
    candidates
        Simple random densities whose posterior weights follow their families' evidence.
    counts
        The observations on their partition. Wide cells that overlap others are shared out
        beforehand, since their exact posterior can have many modes.
    """
    repeats, noise = _repeats(observations), _overdispersion(observations)
    repeats = noise if noise > 2 * repeats else repeats
    order, partition = _lay_out(observations, repeats)
    edges, counts = partition.edges, observations.on(partition.edges)
    if partition.core.stop - partition.core.start == 1:
        mean, factor = partition.log_heights(np.zeros(1)), partition.tail_levels
        flat = SimpleRandomDensity(edges, mean, factor=factor, level_variance=LEVEL_VARIANCE)
        return [Candidate(flat, label="uniform")], counts

    counts = untangled(observations, order, partition, counts)
    in_gaps = _gap_counts(counts, edges, order)
    independent = Counts(
        counts.in_bins / repeats + in_gaps, counts.in_cells / repeats, counts.overlaps
    )
    families = score_families(observations, order, partition, independent)
    shares = softmax([family.log_posterior / _TEMPERATURE for family in families])
    best = families[shares.argmax()]
    build = partial(
        candidate,
        partition=partition,
        counts=counts,
        in_gaps=in_gaps,
        periodic=observations.periodic,
    )

    size = best.tuned.roughness.family.latent.basis.size
    seats = _apportion(shares, int(np.clip(_BUDGET // size, 1, _CANDIDATES)))
    seated = shares[seats > 0].sum()
    candidates = [
        build(family, g, (1 - _WARY_SHARE) * share / seated / count)
        for family, share, count in zip(families, shares, seats, strict=True)
        for g in family.tuned.plausible(count)
    ]
    return [*candidates, build(best, *best.tuned.plausible(1), _WARY_SHARE, wary=True)], counts


def _lay_out(observations: Observations, repeats: float) -> tuple[OrderStatistics, Partition]:
    order = OrderStatistics(replace(observations, counts=observations.counts / repeats))
    return order, choose_partition(observations, order)


def _overdispersion(observations: Observations) -> float:
    """Return how much more a typical bin's count strays from its neighbours' than chance allows.

    Values that come in batches, as resampled ones do, make every bin noisy; real detail leaves
    most bins alone. On a lattice, each point's own frequency is detail that users ask for.
    """
    n, cells = observations.counts.sum(), np.count_nonzero(observations.counts)
    if observations.step or cells < 50 or n < 2 * cells:
        return 1.0
    _, partition = _lay_out(observations, n / cells)  # so that a bin holds several batches
    widths, centres = np.diff(partition.edges), midpoints(partition.edges)
    counts = observations.on(partition.edges).expected(widths)
    heights, share = counts / widths, np.diff(centres)[:-1] / (centres[2:] - centres[:-2])
    stray = counts[1:-1] - widths[1:-1] * ((1 - share) * heights[:-2] + share * heights[2:])
    local = (counts[:-3] + counts[1:-2] + counts[2:-1] + counts[3:]) / 4
    # Differencing again takes out the curvature, and leaves five times a count's variance.
    squares = np.diff(stray)[local > 3] ** 2 / (5 * local[local > 3])
    noise = np.median(squares) / _MEDIAN_CHI_SQUARE if squares.size >= 30 else 1.0
    # The median is rough. If it is nearer to one batch a cell than to none, take it to be that.
    return min(max(noise, n / cells) if noise > max(2, np.sqrt(n / cells)) else noise, n / 50)


def _repeats(observations: Observations) -> float:
    """Return how many times a typical exact value occurs.

    Ties that rounding does not explain are no evidence of detail in a continuous density, so the
    prior is chosen as if each counted once.
    """
    exact = observations.counts[observations.lower == observations.upper]
    return max(1 + exact @ (exact - 1) / observations.counts.sum(), 1.0)


def _gap_counts(counts: Counts, edges: Floats, order: OrderStatistics) -> Floats:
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
