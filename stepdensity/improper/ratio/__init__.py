"""The exponential ratio model, and the marginalisation paradox."""
