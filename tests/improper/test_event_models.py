"""The PyMC model of one event: its integral, and the law of its NUTS draws."""

import numpy as np
import pymc as pm
import pytest
from poisson_checks import columns, follows_posterior, same_law
from ratio_families import ratio_family

from stepdensity.improper import (
    Bernoulli,
    Box,
    Events,
    ExponentialRatio,
    Gaussian,
    Ratios,
    Shell,
    Successes,
    estimate_mu0,
)

GAMMA, LOMAX = "4 theta^2 exp(-2 theta)", "1/(1+theta)^2"


def case(name, family, region, *, slow=True):
    return pytest.param(family, region, id=name, marks=[pytest.mark.slow] * slow)


CASES = [
    case("shell", Gaussian(2, 1), Shell((0, 1), (1, 2)), slow=False),
    case("touching box", Gaussian(3, 1.5), Box([(-1, 1), (0, 1), (-1, 0)]), slow=False),
    case("distant counts", Bernoulli(20), Successes([1, 17]), slow=False),
    case("ratio box", ratio_family(0), Box([(0.25, 4), (0.5, 1)]), slow=False),
    case("clear box", Gaussian(2, 1), Box([(0, 1), (2, 3)])),
    case("corner", Gaussian(2, 1.9), Box([(-1, 0), (0, 1)])),
    case("narrow gap", Gaussian(4, 3), Box([(-1, 0), (1e-4, 1), (-1, 1), (0, 2)])),
    case("wide sides", Gaussian(10, 1), Box([(0, 1), (2, 3)] + [(-20, 20)] * 8)),
    case("core", Gaussian(2, 0.5), Shell((0, 1), (0, 2))),
    case("unbounded shell", Gaussian(30, 3), Shell((-1, 2), (0.5, None))),
    case("one count", Bernoulli(2), Successes([1])),
    case("every count", Bernoulli(10), Successes(range(1, 10))),
    case("constant sequences", Bernoulli(4, a=0.5), Successes([0, 2])),
    case("wedge", ExponentialRatio(1, pm.Uniform.dist(1, 2)), Ratios((0.5, 2), x=(1, 3))),
    case("strip", ratio_family(0, GAMMA), Ratios((0, None), x=(1, 3))),
    case("origin", ratio_family(2, LOMAX), Box([(0, 1), (0, 1)])),
]


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(("family", "region"), CASES)
def test_the_model_is_the_law_of_one_event(family, region):
    idata = family.sample(region, seed=1)

    comparison = idata["comparison"].sel(quantity="log μ₀(A)")
    assert comparison["reference"] == family.log_mu0(region)
    assert abs(comparison["estimate"] - comparison["reference"]) < 0.03
    assert 0 < comparison["error"] < 0.0075
    assert comparison.attrs["passed"] == 1
    assert idata["sample_stats"]["diverging"].mean() < 0.001

    exact = family.simulate(region, scale=4000 / family.mu0(region), seed=2)
    step = idata["posterior"].sizes["draw"] // 400  # leaves draws that are nearly independent
    thinned = idata["posterior"].to_dataset().isel(draw=slice(None, None, step))
    draws = thinned.stack(event=["chain", "draw"]).transpose("event", ...)
    sampled = Events(draws["y"].values, {name: draws[name].values for name in exact.parameters})
    assert not [name for name in draws if name.endswith("_raw")]
    assert region.contains(sampled.y).all()
    assert same_law(columns(sampled), columns(exact))
    assert follows_posterior(family, sampled.y, sampled.parameters)


@pytest.mark.slow
def test_the_estimate_comes_from_the_model_alone():
    family, region = Gaussian(2), Box([(0, 1), (2, 3)])
    with family.to_pymc(region) as model:
        pm.Potential("tripled", pm.math.constant(np.log(3)))
    estimate = estimate_mu0(model, seed=1)
    assert estimate.log_value == pytest.approx(np.log(3 * family.mu0(region)), abs=0.03)


@pytest.mark.slow
def test_plain_pm_sample_works_and_its_run_is_clean():
    with Gaussian(2).to_pymc(Shell((0, 1), (1, 2))):
        idata = pm.sample(chains=4, random_seed=1, progressbar=False)
    assert idata["sample_stats"]["diverging"].mean() < 0.001
    assert {"y", "theta", "sigma"} <= set(idata["posterior"].data_vars)


@pytest.mark.parametrize(
    ("p", "sides", "fault"),
    [(0.5, [(0, 1), (0, 1)], "crosses the diagonal"), (2, [(0, 1), (2, None)], "is unbounded")],
)
def test_boxes_that_nuts_cannot_sample_are_refused(p, sides, fault):
    with pytest.raises(ValueError, match=f"{fault}.*use a Shell"):
        Gaussian(2, p).to_pymc(Box(sides))


def test_building_a_model_inside_another_leaves_it_alone():
    with pm.Model() as other:
        pm.Normal("y")
        model = Gaussian(2, 1).to_pymc(Shell((0, 1), (1, 2)))
    assert list(other.named_vars) == ["y"]
    assert model["y"] is not other["y"]
