"""The automatic prior: a mixture of simple random densities on a partition that the data choose."""

from stepdensity.priors.automatic.prior import AutomaticPrior

__all__ = ["AutomaticPrior"]
