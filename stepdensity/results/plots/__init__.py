"""Plots. Matplotlib is slow to load, so these modules are imported on first use."""
