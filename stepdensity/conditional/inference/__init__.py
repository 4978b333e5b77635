"""From the rows to draws of the coefficients."""
