"""The models that import PyMC, which is slow to load."""
