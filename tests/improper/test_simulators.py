"""The exact simulators against brute force: truncate ν, simulate, and keep what falls in A."""

import numpy as np
import pymc as pm
import pytest
from poisson_checks import LEVEL, columns, follows_posterior, posterior_ranks, same_law, same_rate
from ratio_families import ratio_family
from scipy import stats
from scipy.special import expit

from stepdensity.improper import (
    Bernoulli,
    Box,
    Events,
    ExponentialRatio,
    Gaussian,
    Ratios,
    Shell,
    Successes,
)


def power_process(rng, scale, p, low, high):
    """Poisson points on (low, high) with intensity scale × x⁻ᵖ."""
    if p == 1:
        return stats.loguniform(low, high).rvs(rng.poisson(scale * np.log(high / low)), rng)
    ends = sorted([low ** (1 - p), high ** (1 - p)])
    return rng.uniform(*ends, rng.poisson(scale * np.ptp(ends) / abs(1 - p))) ** (1 / (1 - p))


def brute_force(family, region, scale, smallest, rng):
    """Each window leaves out about 1% of μ₀(A) at most, well under the counts' own noise."""
    if isinstance(family, Gaussian):
        sigma = power_process(rng, scale * 40, family.p, smallest, 15)
        parameters = {"theta": rng.uniform(-20, 20, len(sigma)), "sigma": sigma}
        y = rng.normal(parameters["theta"], sigma, (family.n, len(sigma))).T
    elif isinstance(family, Bernoulli):  # Haldane's measure is flat in the logit
        parameters = {"theta": expit(rng.uniform(-12, 12, rng.poisson(scale * 24)))}
        y = 1.0 * (rng.random((len(parameters["theta"]), family.n)) < parameters["theta"][:, None])
    else:
        phi = power_process(rng, scale, family.q, smallest, 40)
        parameters = {"theta": rng.gamma(3, 0.5, len(phi)), "phi": phi}
        y = rng.exponential(1 / np.column_stack([parameters["theta"] * phi, phi]))
    return Events(y, parameters).within(region)


GAMMA = "4 theta^2 exp(-2 theta)"
CASES = {
    "shell": (Gaussian(3, 1), Shell((0, 1), (1, 2)), 0.2),
    "clear box": (Gaussian(2, 2), Box([(0, 1), (2, 3)]), 0.25),
    "touching box": (Gaussian(3, 1), Box([(0, 1), (1, 2), (0, 3)]), 0.003),
    "crossing box": (Gaussian(4, 0), Box([(0, 1), (0, 2), (0, 1), (-1, 1)]), 0),
    "unbounded box": (Gaussian(2, 4), Box([(None, 0), (1, None)]), 0.15),
    "successes": (Bernoulli(5), Successes([1, 3]), None),
    "ratio box": (ratio_family(0, GAMMA), Box([(1, 2), (0.5, 3)]), 0),
    "wedge": (ratio_family(1, GAMMA), Ratios((0.5, 2), x=(1, 3)), 0.001),
    "strip": (ratio_family(2, GAMMA), Box([(1, 2), (0, 1)]), 0.004),
}


@pytest.mark.parametrize("case", CASES)
def test_exact_simulation_agrees_with_brute_force(case):
    family, region, smallest = CASES[case]
    scale = (600 if case == "unbounded box" else 2500) / family.mu0(region)
    brute = brute_force(family, region, scale, smallest, np.random.default_rng(1))
    exact = family.simulate(region, scale=scale, seed=2)
    assert region.contains(exact.y).all()
    assert same_rate(exact, brute)
    assert same_law(columns(exact), columns(brute))
    # Bayes's theorem: brute force draws the parameters first, and never uses the posterior.
    assert follows_posterior(family, brute.y, brute.parameters)


def test_the_comparison_rejects_a_wrong_mixing_measure():
    family, region, smallest = CASES["shell"]
    brute = brute_force(family, region, 3000, smallest, np.random.default_rng(1))
    wrong = Gaussian(3, 0).simulate(region, scale=3000, seed=2)
    assert not same_rate(wrong, brute)
    assert not same_law(columns(wrong), columns(brute))
    assert not follows_posterior(Gaussian(3, 0), brute.y, brute.parameters)


def test_parameters_of_different_events_are_independent_given_the_observation():
    family, region, smallest = CASES["shell"]
    rng = np.random.default_rng(3)
    observations = [brute_force(family, region, 3, smallest, rng) for _ in range(600)]
    pairs = [
        [len(events), *posterior_ranks(family, events.y, events.parameters)[1][:2]]
        for events in observations
        if len(events) >= 2
    ]
    count, first, second = np.transpose(pairs)
    assert stats.pearsonr(first, second).pvalue > LEVEL
    assert stats.pearsonr(first, count).pvalue > LEVEL


@pytest.mark.parametrize(
    ("case", "first", "second"),
    [
        ("shell", Shell((0, 1), (1, 1.3)), Shell((0.5, 1), (1.3, 2))),
        ("clear box", Box([(0, 0.5), (2, 3)]), Box([(0.5, 1), (2, 3)])),
        ("successes", Successes([1]), Successes([3])),
        ("wedge", Ratios((0.5, 1), x=(1, 3)), Ratios((1, 2), x=(1, 2))),
    ],
)
def test_counts_are_poisson_and_independent_on_disjoint_sets(case, first, second):
    family, region, _ = CASES[case]
    scale, rng = 3 / family.mu0(region), np.random.default_rng(4)
    runs = [family.simulate(region, scale=scale, seed=rng) for _ in range(600)]
    counts = np.array([[len(run.within(part)) for run in runs] for part in (first, second)])
    for part, count in zip((first, second), counts, strict=True):
        law = stats.poisson(scale * family.mu0(part))
        expected = len(runs) * np.append(law.pmf([0, 1, 2]), law.sf(2))
        assert stats.chisquare(np.bincount(np.minimum(count, 3)), expected).pvalue > LEVEL
    assert stats.pearsonr(*counts).pvalue > LEVEL


@pytest.mark.parametrize("case", ["shell", "clear box", "successes", "wedge"])
def test_an_empty_observation_is_valid(case):
    family, region, _ = CASES[case]
    events = family.simulate(region, scale=1e-12, seed=0)
    assert len(events) == len(events.within(region)) == 0
    assert events.y.ndim == 2
    for y in (events.y, []):
        draws = family.posterior(y).rvs(3, seed=0)
        assert {name: x.shape for name, x in draws.items()} == dict.fromkeys(
            events.parameters, (3, 0)
        )


@pytest.mark.parametrize("case", ["clear box", "successes", "wedge"])
def test_the_seed_fixes_the_events(case):
    family, region, _ = CASES[case]
    first, again, other = (family.simulate(region, scale=99, seed=s) for s in (1, 1, 2))
    assert np.array_equal(columns(first), columns(again))
    assert not np.array_equal(columns(first), columns(other))


def test_events_too_close_to_the_diagonal_to_tell_apart_keep_their_parameters():
    events = Gaussian(2, 0.95).simulate(Shell((1, 2), (0, 1)), scale=20, seed=0)
    assert (np.ptp(events.y, axis=1) == 0).any()
    assert (events.parameters["sigma"] > 0).all()


def test_what_cannot_be_simulated_is_refused():
    with pytest.raises(ValueError, match="smaller test set"):
        Gaussian(2).simulate(Shell((0, 1e12), (1, 2)))
    with pytest.raises(ValueError, match="scale must be positive"):
        Gaussian(2).simulate(Shell((0, 1), (1, 2)), scale=0)
    with pytest.raises(ValueError, match="unbounded box needs p > 2"):
        Gaussian(2, 2).simulate(Box([(0, 1), (2, None)]))
    with pytest.raises(ValueError, match="bound the ratio"):
        ExponentialRatio(0, pm.Gamma.dist(0.001, 0.001)).simulate(Box([(1, None), (1, None)]))
