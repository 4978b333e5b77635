"""From a user's values or files to counts."""

from stepdensity.data.counting.tally import Tally, tally, tally_counts
from stepdensity.data.options import Options
from stepdensity.data.partial import interpret
from stepdensity.data.recording.record import Recording

__all__ = ["Options", "Recording", "Tally", "interpret", "tally", "tally_counts"]
