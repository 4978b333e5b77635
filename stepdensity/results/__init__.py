"""What comes out: the fit, comparisons, plots, the dashboard and storage."""

from stepdensity.results.comparison import Difference, Region, compare
from stepdensity.results.estimate import Estimate
from stepdensity.results.fit import Fit, load
from stepdensity.results.group_plots import plot_groups
from stepdensity.results.modes import Mode
from stepdensity.results.page import dashboard
from stepdensity.results.summary import Summary

__all__ = [
    "Difference",
    "Estimate",
    "Fit",
    "Mode",
    "Region",
    "Summary",
    "compare",
    "dashboard",
    "load",
    "plot_groups",
]
