import numpy as np
import pytest
from reference_cases import CASES, prior_of

from stepdensity.inference import log_evidence
from stepdensity.models import SimpleRandomDensity

REFERENCE_ERROR = 0.001


@pytest.mark.parametrize("name", CASES)
def test_log_evidence_matches_the_reference(name):
    case = CASES[name]
    evidence = log_evidence(prior_of(case), case["counts"], seed=1)
    for found, key in [(evidence, "log_evidence"), (evidence.log_normaliser, "log_normaliser")]:
        assert abs(found.value - case[key]) < min(0.05, 4 * found.se + REFERENCE_ERROR)


@pytest.mark.slow
def test_the_standard_error_is_the_spread_over_seeds():
    case = CASES["example 5.1 at the paper's (9, 1.43)"]
    runs = [log_evidence(prior_of(case), case["counts"], seed=seed) for seed in range(20)]
    errors = [(run.value - case["log_evidence"]) / run.se for run in runs]
    assert 0.5 < np.sqrt(np.mean(np.square(errors))) < 1.6


def test_one_bin_has_the_uniform_likelihood():
    evidence = log_evidence(SimpleRandomDensity([0, 4], 1.0, [[2.0]]), [10], seed=1)
    assert evidence.value == pytest.approx(-10 * np.log(4))
    assert evidence.se == 0


def test_bad_input_is_refused():
    with pytest.raises(TypeError, match="SimpleRandomDensity"):
        log_evidence([0, 1], [3])
    with pytest.raises(ValueError, match="one for each bin"):
        log_evidence(prior_of(CASES["two bins"]), [1, 2, 3])
