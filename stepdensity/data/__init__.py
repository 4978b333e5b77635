"""From a user's values or files to counts."""

from stepdensity.data.tally import Reading, Tally, interpret, tally, tally_counts

__all__ = ["Reading", "Tally", "interpret", "tally", "tally_counts"]
