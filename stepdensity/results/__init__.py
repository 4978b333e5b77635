"""What comes out: the fit, comparisons, plots, the dashboard and storage."""

from stepdensity.results.answers.estimate import Estimate
from stepdensity.results.answers.modes import Mode
from stepdensity.results.answers.summary import Summary
from stepdensity.results.comparison.regions import Region
from stepdensity.results.dashboard.page import dashboard
from stepdensity.results.difference import Difference, compare
from stepdensity.results.fit import Fit, load
from stepdensity.results.plots.groups import plot_groups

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
