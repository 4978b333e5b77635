"""The automatic prior: a partition and a mixture of covariances, chosen by evidence."""

from stepdensity.priors.automatic.prior import automatic_prior

__all__ = ["automatic_prior"]
