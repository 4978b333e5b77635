import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.special import gammaln, log_ndtr

from stepdensity.inference.bridge import bridge_sampling


def normal_chains(rng, d, *, correlation=0.0, length=1000):
    """Stationary autoregressive chains with standard normal margins."""
    noise = rng.standard_normal((4, length + 200, d))
    return lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], noise, axis=1)[:, 200:]


def standard_normal(x):
    return -0.5 * (x**2).sum(axis=1)


def correlated_normal(rng, d):
    factor = (np.eye(d) + np.tril(np.ones((d, d)))) * np.logspace(-6, 6, d)[:, None]
    inverse = np.linalg.inv(factor)
    truth = d / 2 * np.log(2 * np.pi) + np.log(np.diag(factor)).sum()
    return lambda x: standard_normal(x @ inverse.T), normal_chains(rng, d) @ factor.T, truth


def log_gamma(rng, d, shape=3.0):
    draws = np.log(rng.gamma(shape, size=(4, 1000, d)))
    return lambda x: (shape * x - np.exp(x)).sum(axis=1), draws, d * gammaln(shape)


def student(rng, d):
    truth = d * np.log(np.pi * np.sqrt(3) / 2)
    return lambda x: -2 * np.log1p(x**2 / 3).sum(axis=1), rng.standard_t(3, (4, 1000, d)), truth


def slowly_mixing(rng, d):
    """Exponential variables, on the log scale, from chains with a long memory."""
    draws = np.log(-log_ndtr(normal_chains(rng, d, correlation=0.9)))
    return lambda x: (x - np.exp(x)).sum(axis=1), draws, 0.0


@pytest.mark.parametrize(
    ("target", "d", "runs", "largest_se"),
    [
        (log_gamma, 1, 60, 0.002),
        (student, 3, 60, 0.02),
        (slowly_mixing, 4, 60, 0.03),
        (correlated_normal, 20, 30, 0.01),
        (log_gamma, 99, 15, 0.05),
    ],
)
def test_errors_are_as_large_as_reported(target, d, runs, largest_se):
    rng = np.random.default_rng(0)
    errors, reported = np.empty((2, runs))
    for run in range(runs):
        log_density, draws, truth = target(rng, d)
        estimate = bridge_sampling(log_density, draws, seed=rng)
        errors[run], reported[run] = estimate.value - truth, estimate.se
    z = errors / reported
    assert np.median(reported) < largest_se
    assert abs(z.mean()) < 4 / np.sqrt(runs)
    assert abs(np.log(z.std())) < 4 / np.sqrt(2 * runs)


def test_near_gaussian_draws_in_99_dimensions_give_a_small_error():
    log_density, draws, truth = log_gamma(np.random.default_rng(1), 99, shape=30.0)
    estimate = bridge_sampling(log_density, draws, seed=1)
    assert estimate.se < 0.0125
    assert estimate.log_value == pytest.approx(truth, abs=4 * estimate.se)


def test_a_huge_constant_and_a_wall_of_nan_are_harmless():
    draws = np.random.default_rng(2).gamma(2, size=(4, 1000, 1))
    estimate = bridge_sampling(lambda x: (np.log(x) - x)[:, 0] - 1e9, draws, seed=2)
    assert estimate.value + 1e9 == pytest.approx(0, abs=4 * estimate.se)


def test_the_seed_fixes_the_result():
    draws = normal_chains(np.random.default_rng(3), 2)
    first, again, other = (bridge_sampling(standard_normal, draws, seed=s) for s in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize(
    ("log_density", "select", "message"),
    [
        (standard_normal, lambda x: x[0], "shape \\(chain, draw, d\\)"),
        (standard_normal, lambda x: x[:, :5], "at least 40 draws"),
        (standard_normal, lambda x: x * [1, 0], "never varies"),
        (standard_normal, lambda x: x * np.nan, "finite"),
        (lambda x: x, lambda x: x, "must map"),
        (lambda x: np.full(len(x), -np.inf), lambda x: x, "not finite at the draws"),
    ],
)
def test_bad_input_is_refused(log_density, select, message):
    with pytest.raises(ValueError, match=message):
        bridge_sampling(log_density, select(normal_chains(np.random.default_rng(4), 2)))
