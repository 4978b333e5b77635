"""The questions of survival analysis: hazards and restricted means."""
