"""`StepHeights` under a loose level."""

import numpy as np
import pymc as pm
import pytest
from reference_cases import MAX_ERRORS

from stepdensity.inference import sample
from stepdensity.models import SimpleRandomDensity, StepHeights, gaussian_covariance

PYTHON = {"mode": "FAST_COMPILE"}
EDGES = np.array([0, 0.1, 0.4, 0.5, 1])
CENTRES = np.linspace(0, 1, 30)[:, None]


def test_it_is_the_conditioned_law_with_a_large_constant_in_sigma():
    mu, cov = np.array([2.0, 1, 0, 1.5]), gaussian_covariance(EDGES, 1.0, 10.0)
    with pm.Model():
        heights = StepHeights("heights", EDGES, mu=mu, cov=cov, loose=True, shape=(4000, 4))
    ours = np.log(pm.draw(heights, random_seed=1, **PYTHON))

    def errors(constant):
        idata = sample(SimpleRandomDensity(EDGES, mu, cov + constant), method="laplace", seed=1)
        theirs = np.log(idata["posterior/heights"].values).reshape(-1, 4)
        pairs = (ours, theirs), (ours**2, theirs**2)
        return max(
            np.max(abs(a.mean(0) - b.mean(0)) / (a.std(0) / np.sqrt(1500))) for a, b in pairs
        )

    assert errors(1e4) < MAX_ERRORS < errors(0)


@pytest.mark.parametrize(
    "parameters",
    [
        lambda: {"mu": pm.Normal("m", shape=30), "cov": np.eye(30)},
        lambda: {"cov": pm.Data("r", 1.0) * np.eye(30)},
        lambda: {"cov": pm.gp.cov.ExpQuad(1, ls=pm.LogNormal("length", 0, 0.3))(CENTRES)},
        lambda: {"mu": pm.math.log(StepHeights("parent", np.linspace(0, 1, 31)))},
    ],
    ids=["vector", "data", "ExpQuad", "parent"],
)
def test_what_has_no_table_takes_a_loose_level(parameters):
    with pm.Model(coords={"group": range(3), "bin": range(30)}) as model:
        heights = StepHeights(
            "heights", np.linspace(0, 1, 31), **parameters(), dims=("group", "bin")
        )
    assert heights in model.deterministics
    draws = pm.draw(heights, 5, random_seed=1, **PYTHON)
    np.testing.assert_allclose(draws.mean(axis=-1), np.ones((5, 3)))
    assert np.unique(draws[..., 0]).size == 15


@pytest.mark.parametrize("options", [{"mu": np.zeros(3)}, {"cov": np.eye(3)}])
def test_wrong_shapes_are_refused(options):
    with pm.Model(), pytest.raises(ValueError, match="4"):
        StepHeights("heights", EDGES, loose=True, **options)
