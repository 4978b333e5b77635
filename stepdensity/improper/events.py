"""The events of a Poisson process that fall in a test set."""

from dataclasses import dataclass

import numpy as np

from stepdensity.improper.regions import Region
from stepdensity.models.arrays import Floats

MAX_VALUES = 50_000_000


@dataclass(frozen=True, eq=False)
class Events:
    """The events (Y, θ) with Y in a test set. There may be none, and a value of Y may repeat.

    Attributes
    ----------
    y : ndarray, shape (m, n)
        What is observed: one row for each event.
    parameters : dict of str to ndarray, shape (m,)
        What is not observed: each event's own parameters.
    """

    y: Floats
    parameters: dict[str, Floats]

    def __len__(self) -> int:
        return len(self.y)

    def within(self, region: Region) -> "Events":
        """Keep the events in a smaller region, which gives the process on that region."""
        kept = region.contains(self.y)
        return Events(self.y[kept], {name: x[kept] for name, x in self.parameters.items()})


def poisson_count(mean: float, n: int, rng: np.random.Generator) -> int:
    """Draw a number of points with `n` coordinates, refusing more than memory would hold."""
    if mean * n > MAX_VALUES:
        raise ValueError(
            f"this needs about {mean:.3g} points of {n} values each, over the limit of "
            f"{MAX_VALUES:,} values; use a smaller test set or a smaller scale"
        )
    return int(rng.poisson(mean))
