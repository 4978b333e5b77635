"""From what the user gave as `prior=` to weighted simple random densities."""

from stepdensity.models import (
    Candidate,
    Hierarchy,
    Observations,
    Partition,
    Prior,
    SimpleRandomDensity,
)
from stepdensity.priors.automatic import AutomaticPrior

type PriorOption = SimpleRandomDensity | Hierarchy | AutomaticPrior | None


def choose_prior(option: PriorOption, observations: Observations) -> Prior:
    """Return the partition, the likelihood and the candidates. None is the automatic prior."""
    if option is None:
        option = AutomaticPrior.of(observations)
    if isinstance(option, AutomaticPrior):
        return option.given(observations.on(option.partition))
    if isinstance(option, SimpleRandomDensity):
        candidates = [Candidate(option)]
    elif isinstance(option, Hierarchy):
        candidates = list(option.candidates(observations))
    else:
        raise TypeError(
            "prior must be a SimpleRandomDensity or a hierarchy of them, such as RandomPartition; "
            f"got {type(option).__name__}"
        )
    partition = Partition(candidates[0].density.edges, observations.periodic)
    return Prior(partition, candidates, observations.on(partition))
