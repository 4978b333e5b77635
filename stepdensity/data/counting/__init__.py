"""From columns to a tally, in bounded memory."""
