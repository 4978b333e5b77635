"""How it is computed: NUTS and its rivals, diagnostics, evidence and the choice of prior."""

from stepdensity.errors import SamplingError
from stepdensity.inference.conjugacy import ConjugacyCheck, check_conjugacy
from stepdensity.inference.diagnostics import Diagnostics, diagnose
from stepdensity.inference.evidence import Evidence, log_evidence
from stepdensity.inference.pointwise import add_log_likelihood, add_predictive, log_likelihood, loo
from stepdensity.inference.sampling import sample
from stepdensity.inference.selection import PartitionChoice, select_partition
from stepdensity.inference.summaries import (
    CredibleBall,
    credible_ball,
    sample_predictive,
    sample_prior,
)
from stepdensity.priors.hierarchies import RandomPartition, RandomScale

__all__ = [
    "ConjugacyCheck",
    "CredibleBall",
    "Diagnostics",
    "Evidence",
    "PartitionChoice",
    "RandomPartition",
    "RandomScale",
    "SamplingError",
    "add_log_likelihood",
    "add_predictive",
    "check_conjugacy",
    "credible_ball",
    "diagnose",
    "log_evidence",
    "log_likelihood",
    "loo",
    "sample",
    "sample_predictive",
    "sample_prior",
    "select_partition",
]
