"""Priors that average over several simple random densities, as in the hierarchy of §5."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from stepdensity.models.likelihood import Likelihood
from stepdensity.models.lognormal import ConditionedLognormal
from stepdensity.models.mode import PosteriorMode
from stepdensity.models.observations import Observations
from stepdensity.models.partition import Partition
from stepdensity.models.posterior import Posterior, Target


@dataclass(frozen=True)
class Candidate:
    """One component of a mixture of simple random densities.

    Attributes
    ----------
    density : SimpleRandomDensity
    log_weight : float
        The log of its prior probability over its normaliser f_S(1), up to a constant that all
        candidates share.
    label : str
        What it assumes, for people to read.
    log_evidence : float
        The log marginal likelihood of its assumptions, for people to read; NaN where unknown.
    mode : PosteriorMode, optional
        Its posterior mode, if that has been found already.
    """

    density: ConditionedLognormal
    log_weight: float = 0.0
    label: str = "the given prior"
    log_evidence: float = float("nan")
    mode: PosteriorMode | None = None


@dataclass(frozen=True)
class Prior:
    """Weighted Δ(m, Σ)'s on one partition, and the likelihood for which they were chosen.

    Attributes
    ----------
    partition : Partition
    candidates : sequence of Candidate
    likelihood : Likelihood
    pooled : bool
        Whether a bucket's mass is set by the mean log-height over it; see `Target.of`.
    """

    partition: Partition
    candidates: Sequence[Candidate]
    likelihood: Likelihood
    pooled: bool = False

    def target(self) -> Target:
        """Apply Bayes's theorem, and return the result as samplers need it."""
        posteriors = [Posterior(c.density, self.likelihood, c.mode) for c in self.candidates]
        return Target.of(posteriors, [c.log_weight for c in self.candidates], pooled=self.pooled)


@runtime_checkable
class Hierarchy(Protocol):
    """A prior with random hyperparameters."""

    def candidates(self, observations: Observations) -> Sequence[Candidate]:
        """Return the components that matter given these data, all on one partition."""
        ...
