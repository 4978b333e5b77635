"""Walks through the unconstrained space, and what they show of the mass along them."""
