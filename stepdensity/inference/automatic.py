"""The automatic prior."""

import numpy as np

from stepdensity.models import Candidate, Observations, SimpleRandomDensity, matern_covariance


class AutomaticPrior:
    """A Matérn prior on equal bins over the range of the data."""

    def candidates(self, observations: Observations) -> list[Candidate]:
        """Return the one candidate."""
        ends = np.concatenate([observations.lower, observations.upper])
        low, high = ends[np.isfinite(ends)].min(), ends[np.isfinite(ends)].max()
        low, high = np.clip(
            [low - (high - low) / 8, high + (high - low) / 8], *observations.support
        )
        edges = np.linspace(low, high, 101)
        cov = matern_covariance(edges, 6.0, (high - low) / 4) + 1e4
        return [Candidate(SimpleRandomDensity(edges, -np.log(high - low), cov), label="Matérn")]
