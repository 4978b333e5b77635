"""Priors that average over several simple random densities, as in the hierarchy of §5."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from stepdensity.models.arrays import Floats
from stepdensity.models.density import SimpleRandomDensity
from stepdensity.models.observations import Observations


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
    guess : shape (k,), optional
        Log-heights near its posterior mode, to start the search from.
    """

    density: SimpleRandomDensity
    log_weight: float = 0.0
    label: str = "the given prior"
    log_evidence: float = float("nan")
    guess: Floats | None = None


@runtime_checkable
class Hierarchy(Protocol):
    """A prior with random hyperparameters."""

    def candidates(self, observations: Observations) -> Sequence[Candidate]:
        """Return the components that matter given these data, all on one partition."""
        ...
