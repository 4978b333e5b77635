"""Score every family of priors by its evidence."""

from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from stepdensity.models import Likelihood, Observations
from stepdensity.models.arrays import Floats
from stepdensity.priors.automatic.axes import Axis, working_axes
from stepdensity.priors.automatic.family import Family, spline_family
from stepdensity.priors.automatic.normals import normal_mixtures
from stepdensity.priors.automatic.order import OrderStatistics
from stepdensity.priors.automatic.partition import Layout
from stepdensity.priors.automatic.roughness import Roughness, Tuned, tune

_KNOTS = (24, 64)
_FINE_KNOTS = 300
_ROUGHNESS_SD = 1.5  # of g, for each order of the derivative
_TEXTBOOK_LOG_PRIOR = 1.0
_SMOOTHEST_LOG_PRIOR = 0.7
_HOPELESS_NATS = 8.0
_VARYING_TRIES = 6
_CELLS_PER_NORMAL = 4  # with fewer, a mixture would invent peaks inside them
_MOST_NORMALS = 8
_STEP_SD = 4.0
_MIXTURE_ROUGHNESS = (-5.0, 2.0)
_TEXTURES = {1: "rough", 2: "smooth", 3: "very smooth"}


@dataclass(frozen=True)
class Scored:
    """A tuned family, with what it is called and its prior probability given its partition."""

    label: str
    log_prior: float
    partition: Layout
    tuned: Tuned

    @property
    def log_posterior(self) -> float:
        """Up to a constant that all families share."""
        return self.partition.log_prior + self.log_prior + self.tuned.log_evidence


def score_families(
    observations: Observations, order: OrderStatistics, partitions: list[Layout], counts: Likelihood
) -> list[Scored]:
    """Try the simple families between each pair of ends, and the rest between the likeliest."""
    searches = [_Search(observations, order, partition, counts) for partition in partitions]
    simple = [search.simple() for search in searches]
    scores = np.array([max(scored.log_posterior for scored in found) for found in simple])
    # Simple families can mistake a second peak for a cliff, so the widest ends get a full try too.
    tried = np.unique([scores.argmax(), scores.size - 1])
    flexible = [searches[i].flexible() for i in tried if scores[i] > scores.max() - _HOPELESS_NATS]
    return list(chain(*simple, *flexible))


def untangled(
    observations: Observations, order: OrderStatistics, partition: Layout, counts: Likelihood
) -> Likelihood:
    """Share out overlapping cells by a very smooth density.

    A flexible one would pile their mass into spikes where they overlap.
    """
    tangled, buckets = counts.split_buckets()
    if not tangled.rows:
        return counts
    search = _Search(observations, order, partition, counts)
    for axis in search.axes:
        search.spline(axis, axis.orders[0], _KNOTS[0])
    return Likelihood(tangled.expected(search.best_masses), buckets)


class _Search:
    """Tunes families on one partition, starting each from the best density found so far."""

    def __init__(
        self,
        observations: Observations,
        order: OrderStatistics,
        partition: Layout,
        counts: Likelihood,
    ) -> None:
        self.partition, self.counts = partition, counts
        rough = counts.expected(np.exp(partition.log_widths + partition.decay))
        on_core = rough[partition.core] + 1e-3
        self.masses = on_core / on_core.sum()
        self.axes = working_axes(observations, order, partition, self.masses)
        self.knots = int(np.clip(partition.core_size // 2, *_KNOTS))
        rough = rough + 0.3 * np.exp(partition.decay)
        self.best_masses, self.best_evidence = rough / rough.sum(), -np.inf
        self.splines: list[Scored] = []

    def simple(self) -> list[Scored]:
        """Return the smoothest spline and the textbook families on each axis."""
        self.splines = [self.spline(axis, axis.orders[0], self.knots) for axis in self.axes]
        textbook = [self.textbook(axis, name) for axis in self.axes for name in axis.textbook]
        return self.splines + textbook

    def flexible(self) -> list[Scored]:
        """Return rougher and uneven splines, and mixtures of normals."""
        axes = self.axes
        found = [self.spline(axis, order, self.knots) for axis in axes for order in axis.orders[1:]]
        even = sorted(self.splines + found, key=lambda scored: -scored.log_posterior)
        found += map(self.varying, even[:_VARYING_TRIES])
        found += [scored for axis in axes if axis.mixes for scored in self.mixtures(axis)]
        if self.counts.rows:
            found.append(self.stepped(axes[0]))
        if self.knots < self.partition.core_size - 1 and self.misfits():
            fine = [self.spline(axes[0], order, _FINE_KNOTS, ", in detail") for order in (2, 1)]
            found += [*fine, *map(self.varying, fine)]
        return found

    def misfits(self) -> bool:
        """Say whether the counts stray from the best density by more than chance allows."""
        seen, due = (
            self.counts.expected(self.best_masses),
            self.counts.n * self.best_masses,
        )
        squares = 4 * (np.sqrt(seen) - np.sqrt(due))[due > 3] ** 2
        return bool(squares.sum() > squares.size + 2 * np.sqrt(2 * squares.size))

    def spline(self, axis: Axis, order: int, knots: int, remark: str = "") -> Scored:
        family = self._family(axis, order, knots, axis.log_slope, axis.trends)
        tuned = self._tune(Roughness.even(family, 0, _ROUGHNESS_SD * order), self.best_masses)
        label = f"{_TEXTURES[order]}, on the {axis.name}{remark}"
        log_prior = axis.log_prior + _SMOOTHEST_LOG_PRIOR * (order == 3)
        return Scored(label, log_prior, self.partition, tuned)

    def varying(self, even: Scored) -> Scored:
        roughness = even.tuned.roughness.varying()
        a = np.append(even.tuned.a, np.zeros(roughness.loadings.shape[1] - 1))
        tuned = tune(roughness, self.counts, a, even.tuned.mode.coefficients)
        return replace(even, label=f"unevenly {even.label}", tuned=self._noted(tuned))

    def textbook(self, axis: Axis, name: str) -> Scored:
        family = self._family(axis, 2, 1, axis.log_slope, axis.trends[:, axis.textbook[name]])
        tuned = self._tune(Roughness.even(family, -20, 0.1), self.best_masses)
        return Scored(name, _TEXTBOOK_LOG_PRIOR, self.partition, tuned)

    def stepped(self, axis: Axis) -> Scored:
        """Give each bucket its own level. A curve through jagged counts would spike inside them."""
        members = (
            self.counts.rows[0].masses(np.eye(self.counts.exact.size))[self.partition.core].T > 0.5
        )
        steps = _STEP_SD * np.column_stack([members.T, ~members.any(axis=0)]).astype(float)
        family = self._family(axis, 1, _KNOTS[0], axis.log_slope, steps)
        tuned = self._tune(Roughness.even(family, 0, _ROUGHNESS_SD), self.best_masses)
        return Scored("a step at each bucket", 0.0, self.partition, tuned)

    def mixtures(self, axis: Axis) -> list[Scored]:
        found = []
        on_core = self.counts.expected(self.best_masses)[self.partition.core]
        cells = int(np.count_nonzero(self.counts.exact)) + sum(
            r.counts.size for r in self.counts.rows
        )
        most = min(cells // _CELLS_PER_NORMAL, _MOST_NORMALS)
        for mixture in normal_mixtures(axis.t, on_core, most):
            fitted = mixture.log_density + axis.log_slope
            mean = fitted - mixture.tangents @ mixture.parameters.ravel()
            family = self._family(axis, 2, 24, mean, mixture.tangents)
            masses = np.exp(self.partition.log_heights(fitted) + self.partition.log_widths)
            tuned = self._tune(Roughness.even(family, *_MIXTURE_ROUGHNESS), masses)
            label = f"near {mixture.size} normals, on the {axis.name}"
            found.append(Scored(label, mixture.log_prior, self.partition, tuned))
        return found

    def _family(self, axis: Axis, order: int, knots: int, mean: Floats, trends: Floats) -> Family:
        return spline_family(
            self.partition,
            axis,
            self.masses,
            order=order,
            intervals=knots,
            mean=mean,
            trends=trends,
        )

    def _tune(self, roughness: Roughness, masses: Floats) -> Tuned:
        a = np.array([0.5])
        latent, _ = roughness.family.given(roughness.at(a))
        guess = np.log(masses + 1e-300) - latent.log_widths
        start = latent.nearest(guess, self.counts.n * masses + 1e-3)
        return self._noted(tune(roughness, self.counts, a, start))

    def _noted(self, tuned: Tuned) -> Tuned:
        if tuned.log_evidence > self.best_evidence:
            self.best_masses, self.best_evidence = np.exp(tuned.mode.log_masses), tuned.log_evidence
        return tuned
