"""Is the posterior of a PyMC model proper?"""

from stepdensity.improper.propriety.check import check_propriety
from stepdensity.improper.propriety.report import Profile, ProprietyReport

__all__ = ["Profile", "ProprietyReport", "check_propriety"]
