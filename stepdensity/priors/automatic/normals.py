"""Mixtures of normals as trends.

A mixture's parameters are hyperparameters of m. They are integrated out by Laplace's method: m is
made linear in them about their mode, which moves their prior into Σ.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import lgamma

import numpy as np

from stepdensity.models.arrays import Floats
from stepdensity.models.mode import cholesky, solve
from stepdensity.priors.automatic import hyperpriors as hyper


@dataclass(frozen=True)
class NormalMixture:
    """A mixture on the bins of an axis.

    Attributes
    ----------
    parameters : shape (3, components)
        In standard deviations from their prior's mean.
    tangents : shape (bins, 3 × components)
        The derivatives of `log_density` by the parameters.
    background : shape (bins,)
        The share of the density that a faint, broad component has, for gaps and stray values.
    """

    parameters: Floats
    log_density: Floats
    tangents: Floats
    background: Floats
    log_posterior: float
    log_evidence: float = -np.inf

    @property
    def size(self) -> int:
        """The number of components."""
        return self.parameters.shape[1]

    @property
    def log_labellings(self) -> float:
        """Of the number of modes that are this one with the components in another order."""
        return lgamma(self.size + 1)


def mixture_at(kind: str, t: Floats, parameters: Floats) -> NormalMixture:
    """Return the mixture with these `parameters`."""
    return _Histogram(kind, t, np.zeros(t.size)).at(parameters)


def normal_mixtures(kind: str, t: Floats, counts: Floats, most: int) -> list[NormalMixture]:
    """Add components while the evidence grows, and return the best few mixtures of two or more."""
    data = _Histogram(kind, t, counts)
    found = [data.fit(-data.mean / data.sd, 2)]
    while len(found) < most:
        trials = [data.fit(start, 3) for start in data.grown(found[-1])]
        found.append(data.fit(max(trials, key=lambda trial: trial.log_posterior).parameters, 15))
        evidence = [mixture.log_evidence for mixture in found]
        if np.argmax(evidence) < len(found) - 2 or evidence[-1] < max(evidence) - 2:
            break
    ranked = sorted(found[1:], key=lambda mixture: -mixture.log_evidence)
    return [mixture for mixture in ranked[:2] if mixture.log_evidence > ranked[0].log_evidence - 4]


class _Histogram:
    def __init__(self, kind: str, t: Floats, counts: Floats) -> None:
        self.mean, self.sd = np.array(hyper.COMPONENTS[kind])[..., None]
        self.t, self.counts, self.n = t, counts, counts.sum()
        self.lengths = np.gradient(t)
        self.blur = self.lengths[:, None] ** 2 / 12
        self.background = hyper.BACKGROUND_WEIGHT / (2 + t**2) ** 1.5  # Student's, with 2 degrees

    def at(self, parameters: Floats) -> NormalMixture:
        log_weight, mean, log_sd = self.mean + self.sd * parameters
        weight, own_variance = np.exp(log_weight), np.exp(2 * log_sd)
        weight /= weight.sum()
        variance = own_variance + self.blur
        slope = (self.t[:, None] - mean) / variance
        squares = slope**2 * variance
        parts = weight * np.exp(-squares / 2) / np.sqrt(2 * np.pi * variance)
        density = parts.sum(axis=1) + self.background
        shares = parts / density[:, None]
        tangents = [
            self.sd[0] * (shares - shares.sum(axis=1)[:, None] * weight),
            self.sd[1] * shares * slope,
            self.sd[2] * shares * (squares - 1) * (own_variance / variance),
        ]
        log_density = np.log(density / (density @ self.lengths))
        log_posterior = self.counts @ log_density - np.sum(parameters**2) / 2
        background = self.background / density
        return NormalMixture(
            parameters, log_density, np.hstack(tangents), background, log_posterior
        )

    def fit(self, parameters: Floats, iterations: int) -> NormalMixture:
        """Climb the posterior by Levenberg-Marquardt steps."""
        now, damping, identity = self.at(parameters), 1.0, np.eye(parameters.size)
        for _ in range(iterations):
            masses = np.exp(now.log_density) * self.lengths
            centred = now.tangents - masses @ now.tangents
            gradient = self.counts @ centred - now.parameters.ravel()
            hessian = (centred.T * ((self.n * masses + self.counts) / 2)) @ centred + identity
            for _ in range(6):
                step = solve(cholesky(hessian + damping * identity), gradient).reshape(3, -1)
                moved = self.at(now.parameters + step / max(1, np.abs(step).max()))
                if moved.log_posterior > now.log_posterior:
                    break
                damping = 5 * damping + self.n / 200
            else:
                break
            gain, now, damping = moved.log_posterior - now.log_posterior, moved, damping / 5
            if gain < 0.02:
                break
        occam = np.log(cholesky(hessian).diagonal()).sum()
        log_prior = now.log_labellings + now.size * hyper.LOG_ODDS["another normal"]
        return replace(now, log_evidence=now.log_posterior + log_prior - occam)

    def grown(self, mixture: NormalMixture) -> Iterator[Floats]:
        """Yield starts with one more component: a new bump, and the worst component split."""
        components = self.mean + self.sd * mixture.parameters
        expected = self.n * np.exp(mixture.log_density) * self.lengths
        share, centre, length = self._excess(expected)
        log_weight = np.logaddexp.reduce(components[0]) + np.log(share / (1 - share))
        bumped = np.column_stack([components, [log_weight, centre, np.log(length / 3)]])

        misfit = (np.sqrt(self.counts) - np.sqrt(expected)) ** 2 - 0.25
        worst = np.argmax(misfit @ mixture.tangents[:, : mixture.size])
        apart = 0.7 * np.exp(components[2, worst])
        halves = components[:, [worst]] + [[-0.7, -0.7], [-apart, apart], [-0.35, -0.35]]
        for start in (bumped, np.column_stack([np.delete(components, worst, axis=1), halves])):
            start[0] -= start[0].mean()
            yield (start - self.mean) / self.sd

    def _excess(self, expected: Floats) -> tuple[float, float, float]:
        """Return the share, centre and length of the stretch with most counts to spare."""
        k = self.t.size
        starts = np.arange(k)
        stops = np.minimum(
            starts + (2 * (k / 4) ** np.linspace(0, 1, 8)[:, None]).astype(int) + (k < 4), k
        )
        seen, due, length = (
            (total := np.append(0, np.cumsum(amounts)))[stops] - total[starts]
            for amounts in (self.counts, expected, self.lengths)
        )
        best = np.unravel_index(np.argmax(np.sqrt(seen) - np.sqrt(due + 0.3)), seen.shape)
        share = min(max(1.5 * (seen[best] - due[best]), 1) / self.n, 0.5)
        return share, (self.t[best[1]] + self.t[stops[best] - 1]) / 2, length[best]
