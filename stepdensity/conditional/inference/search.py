"""The search for the axis, the terms' variances, and a normal approximation to the posterior.

Each step is Fisher scoring on the log likelihood averaged over a few draws from the approximation.
That is variational Bayes; the mode itself would take what small groups overfit for a narrow shape.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from stepdensity.conditional.inference import evidence
from stepdensity.conditional.inference.curvature import Information, Root
from stepdensity.conditional.model.design import SHARED
from stepdensity.conditional.model.likelihood import TableLikelihood
from stepdensity.conditional.model.response import Response
from stepdensity.conditional.model.shapes import COSINES, DEGREES, Family
from stepdensity.conditional.model.table import Cells, Rows, Table
from stepdensity.conditional.model.terms import ATOMS, LOCATION, SCALE, SHAPE, Term
from stepdensity.errors import SamplingError
from stepdensity.models.arrays import Floats

_PLACE, _SHAPE = {LOCATION, SCALE, ATOMS}, {SHAPE, ATOMS}
_TYPICAL = {LOCATION: 0.5, SCALE: 0.25, SHAPE: 0.5, ATOMS: 0.5}  # a location's is times the scale
_INTERCEPT_VARIANCE = 100.0
_HELD = 1e-14  # the variance of a term that may not move yet
_PILOT_ROWS, _PILOT_ROWS_A_CELL = 4000, 20
_PAIRS = 6
_MATTERS = 0.75  # the prior probability that anything changes with a number
_IDLE = 1e-3  # the precision of the data, over that of the prior


class Approximation:
    """A normal approximation to the posterior, which improves in place.

    Attributes
    ----------
    likelihood : TableLikelihood
    mean, variances : shape (coefficients,)
        The posterior's means, and the prior's variances.
    root : Root
    gauge : shape (2, shared)
    present : shape (terms,)
        The probability that each term is there, from even odds.
    """

    root: Root
    gauge: Floats
    _known: Floats

    def __init__(self, rows: Rows, cells: Cells, response: Response, family: Family) -> None:
        self.rows, self.design = rows, cells.design
        self.mean, self.variances = np.zeros(self.design.size), np.full(self.design.size, _HELD)
        self.variances[self.design.intercepts] = _INTERCEPT_VARIANCE
        self.present = np.full(len(self.design.terms), 0.5)
        table, self._jacobian = Table.of(rows, cells, response, self.mean)
        # Start so wide that a far group is moved to its place, and not explained by a huge scale.
        middles = pd.Series((table.lower + table.upper) / 2).groupby(table.cell).median().abs()
        self.mean[self.design.intercepts[1]] = np.log(middles[middles < 1e4].max() / 2 + 1)
        self.likelihood = TableLikelihood(cells, table, response, family)
        self._free: set[int] = set()
        self._offsets = np.zeros((1, self.design.size))
        # The search has a fixed seed, so that the prior depends on the data alone.
        noise = np.random.default_rng(0).standard_normal((_PAIRS, self.design.size))
        self._noise = np.vstack([noise, -noise]) / np.sqrt((noise**2).mean(axis=0))

    @property
    def log_evidence(self) -> float:
        """Laplace's estimate, for the rows in their own units."""
        prior = self.root.log_shrinkage - self.mean**2 @ (0.5 / self.variances)
        total = self.likelihood(self.mean)[0] + self._jacobian + prior
        return total if self.sound else -np.inf

    @property
    def sound(self) -> bool:
        """Whether the draws fit nearly as well as their mean, as a posterior's would."""
        loss = self.likelihood(self.mean)[0] - self._expected(self.mean)[0]
        return bool(abs(loss) < self.mean.size + self.likelihood.table.counts.sum() / 10)

    def release(self, parts: Collection[int]) -> None:
        """Let the terms of these parts move."""
        for term, index in zip(self.design.terms, self.design.index, strict=True):
            if (part := term.channels.start) in parts and part not in self._free:
                size = self._typical(part) / (3 if part == SHAPE else 1)
                self.variances[index] = term.spectra.mean(axis=0) * size**2
        if SHAPE in parts and SHAPE not in self._free:
            self.variances[SHARED] = np.r_[evidence.SHARED_SPECTRA[1], evidence.TAIL_VARIANCES]
        self._free |= set(parts)

    def improve(self, steps: int, tolerance: float, *, everything: Rows | None = None) -> None:
        """Step until one gains under `tolerance` nats, on the pilot's rows or on `everything`."""
        cells, response = self.likelihood.cells, self.likelihood.response
        if everything is not None:
            table = Table.merged(everything, cells, response, self.mean)
            self.likelihood = replace(self.likelihood, table=table)
        for step in range(steps):
            gain = self._step()
            if everything is None:
                table, self._jacobian = Table.of(self.rows, cells, response, self.mean)
                self.likelihood = replace(self.likelihood, table=table)
            if SHAPE not in self._free and step > 1:
                families = (self.likelihood.family._replace(degrees=own) for own in DEGREES)
                bases = [replace(self.likelihood, family=family) for family in families]
                self.likelihood = max(bases, key=lambda base: base(self.mean)[0])
            if step > 1 and gain < tolerance:
                break

    def finish(self) -> None:
        """Leave out of the likelihood the coefficients that it all but ignores."""
        idle = np.flatnonzero(self.variances * self._known < _IDLE)
        idle = idle[idle > self.design.intercepts[-1]]
        self.likelihood = replace(self.likelihood, cells=replace(self.likelihood.cells, idle=idle))

    def _step(self) -> float:
        information = Information.of(self.likelihood, self.mean + self._offsets)
        self.gauge, self.root = information.gauge, Root.of(information, self.variances)
        self._known = information.diagonal
        if SHAPE in self._free:
            self._offsets = self.root.times(self._noise)
        value, gradient = self._expected(self.mean)
        before = self.variances
        # Without the draws, whose noise would pass for evidence.
        mode = self.mean + self._newton(self.likelihood(self.mean)[1])
        self._reweigh(mode)
        self.root = Root.of(information, self.variances)
        step, start = self._newton(gradient), value - self.mean**2 @ (0.5 / self.variances)
        effects = self.likelihood.cells.effects(step)
        rises = np.append(step[SHARED], effects[:, SHAPE:])
        step /= max(1, np.abs(effects[:, SCALE]).max(), np.abs(rises).max() / 3)
        for _ in range(8):
            trial = self.mean + step
            gain = self._expected(trial)[0] - trial**2 @ (0.5 / self.variances) - start
            if gain > 0:
                self.mean = trial
                break
            step /= 3
        # Variances that are still moving count too, by how much they change the shrinkage.
        old, new = (1 / (1 + own * self._known) for own in (before, self.variances))
        return max(0.0, gain) + float(((new - old) ** 2).sum())

    def _expected(self, mean: Floats) -> tuple[float, Floats]:
        with np.errstate(all="ignore"):
            values, gradients = zip(*map(self.likelihood, mean + self._offsets), strict=True)
        return float(np.mean(values)), np.mean(gradients, axis=0)

    def _newton(self, gradient: Floats) -> Floats:
        return self.root.times(self.root.transposed_times(gradient - self.mean / self.variances))

    def _reweigh(self, mean: Floats) -> None:
        wanted, moving = self.variances.copy(), np.zeros(mean.size, dtype=bool)
        posterior = self.root, mean, self.variances
        for i, (term, index) in enumerate(zip(self.design.terms, self.design.index, strict=True)):
            if (part := term.channels.start) in self._free:
                spectra = term.spectra * self._typical(part) ** 2
                found = evidence.reweigh(*posterior, index, spectra, self._chance_of_none(term))
                (wanted[index], self.present[i]), moving[index] = found, True
        if SHAPE in self._free:
            index = np.arange(COSINES)[None]
            wanted[index], _ = evidence.reweigh(*posterior, index, evidence.SHARED_SPECTRA, 0.0)
            moving[index] = True
        # Terms that compete would take turns if each went the whole way.
        factor = np.clip(
            (np.maximum(wanted, 1e-8 / (1 + self._known)) / self.variances) ** 0.7, 0.03, 30
        )
        self.variances = self.variances * np.where(moving, factor, 1)

    def _chance_of_none(self, term: Term) -> float:
        """A number may not matter at all, so its terms lend each other credit."""
        if not term.numbers:
            return term.chance_of_none
        pairs = list(zip(self.design.terms, self.present.clip(max=1 - 1e-6), strict=True))
        log_support = min(
            -sum(np.log(2 * (1 - p)) for t, p in pairs if column in t.columns and t is not term)
            for column, _ in term.numbers
        )
        return 1 / (1 + float(expit(log_support + logit(_MATTERS) - np.log(2))))

    def _typical(self, part: int) -> float:
        if part != LOCATION:
            return _TYPICAL[part]
        sizes = self.likelihood.table.parts[:, -1]
        log_scale = np.average(self.likelihood.cells.effects(self.mean)[:, SCALE], weights=sizes)
        return _TYPICAL[part] * float(np.exp(log_scale))


def approximate(rows: Rows, cells: Cells, responses: list[Response]) -> Approximation:
    """Choose the axis and the variances on a sample of the rows, and finish on all of them."""
    sizes = np.bincount(rows.cell)
    # Each cell keeps about as many, so that a small group is not lost beside a large one.
    most = max(_PILOT_ROWS / sizes.size, _PILOT_ROWS_A_CELL if sizes.size < 3000 else 3)
    chances = np.maximum(most / sizes, _PILOT_ROWS / rows.y.size)
    pilot = rows.take(np.random.default_rng(0).random(rows.y.size) < chances[rows.cell])

    starts = [Approximation(pilot, cells, response, Family()) for response in responses]
    for start in starts:
        start.release({LOCATION})
        start.improve(12, 3.0)
        start.release(_PLACE)
        start.improve(25, 1.0)
    hopeful = max(start.log_evidence for start in starts) - 0.1 * pilot.y.size
    starts = [start for start in starts if start.log_evidence >= hopeful]
    for start in starts:
        start.release(_SHAPE)
        start.improve(20 // len(starts), 0.3)
    best = max(starts, key=lambda start: start.log_evidence)
    # Peaks that stay put and trade mass look at first like a change of location, so try that too.
    still = Approximation(pilot, cells, best.likelihood.response, Family(trading=True))
    still.improve(15, 1.0)
    still.release(_SHAPE)
    for _ in range(2):
        still.improve(4, 0.3)
        if still.log_evidence < best.log_evidence - 0.2 * pilot.y.size:
            break
    else:
        still.release(_PLACE)
        still.improve(12, 0.3)
        best = max(best, still, key=lambda start: start.log_evidence)
    best.improve(25, 0.03, everything=rows)
    if not best.sound:
        raise SamplingError(
            "the search for the posterior did not settle. That can happen where the covariates all "
            "but fix the response; leave one out, or fit the groups alone with sd.fit"
        )
    best.finish()
    return best
