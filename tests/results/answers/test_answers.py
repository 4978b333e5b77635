import json
import math
import pickle

import numpy as np
import pytest
from dirichlet_fits import dirichlet_fit, fit_of, with_open_bucket
from scipy import stats

import stepdensity as sd
from stepdensity.inference import sample
from stepdensity.models import SimpleRandomDensity
from stepdensity.results import Estimate, Fit

EDGES = np.linspace(-4, 4, 41)
N = 2000


@pytest.fixture(scope="module")
def normal():
    return fit_of(stats.norm, EDGES, N)


@pytest.fixture(scope="module")
def mixed():
    """Atoms at the edge of the density's support, inside a bin, and beyond it."""
    return dirichlet_fit([0, 1, 2, 4], [300, 200, 100], atoms={0.0: 250, 1.5: 100, 9.0: 50})


@pytest.fixture(scope="module")
def levels():
    return sd.fit([1] * 100 + [2] * 60 + [5] * 40, atoms=[1, 2, 5], seed=1)


@pytest.fixture(params=["normal", "mixed", "levels"])
def fit(request):
    return request.getfixturevalue(request.param)


def assert_interval(estimate, distribution, prob=0.95):
    """Each limit from 4,000 draws has a Monte Carlo error of about 0.045 standard deviations."""
    assert estimate[-2:] == pytest.approx(distribution.interval(prob), abs=0.2 * distribution.std())


def test_probabilities_have_their_beta_intervals(normal, mixed):
    inside = N * (stats.norm.cdf(1) - 0.5)
    assert_interval(normal.probability(0, 1), stats.beta(inside, N - inside))
    assert_interval(normal.probability(0, 1, prob=0.5), stats.beta(inside, N - inside), 0.5)
    assert_interval(normal.band(0, of="cdf"), stats.beta(N / 2, N / 2))
    assert_interval(mixed.probability(0, 2), stats.beta(600, 400))
    assert_interval(mixed.probability(None, 0), stats.beta(250, 750))
    assert_interval(mixed.probability(4), stats.beta(50, 950))
    assert_interval(mixed.atoms[1.5], stats.beta(100, 900))
    with pytest.raises(AssertionError):
        assert_interval(normal.band(0, of="cdf"), stats.beta(N / 4, N / 4))


def test_density_band_allows_for_the_atoms_uncertain_mass(mixed):
    lower, upper = mixed.band(0.5) / mixed.pdf(0.5) * 0.3
    assert_interval((lower, upper), stats.beta(300, 700))


def test_functionals_match_large_sample_theory(normal):
    for estimate, value, variance in [
        (normal.mean(), 0, 1),
        (normal.std(), 1, 0.5),
        (normal.entropy(), stats.norm.entropy() - 39 / (2 * N), 0.5),  # free bins lower it
        (normal.quantile(0.5), 0, np.pi / 2),
        (normal.expectation(np.cos), np.exp(-0.5), (1 - np.exp(-1)) ** 2 / 2),
    ]:
        error = np.sqrt(variance / N)
        assert estimate.value == pytest.approx(value, abs=0.2 * error)
        assert estimate.upper - estimate.lower == pytest.approx(3.92 * error, rel=0.1)


def test_answers_agree_with_each_other(fit):
    q = np.linspace(0.01, 0.99, 50)
    assert np.array_equal(fit.quantile(q).value, fit.ppf(q))
    assert (fit.cdf(fit.ppf(q)) >= q - 1e-12).all()
    assert (fit.cdf(fit.ppf(q) - 1e-6) < q).all()
    x = np.linspace(-5, 10, 150_001)
    assert fit.cdf(x) + fit.sf(x) == pytest.approx(1)
    mass = sum(atom.value for atom in fit.atoms.values())
    assert np.trapezoid(fit.pdf(x), x) == pytest.approx(1 - mass, abs=1e-4)
    direct = fit.probability(0.3, 2.1)
    assert direct.value == pytest.approx(fit.cdf(2.1) - fit.cdf(0.3))
    assert fit.expectation(lambda x: (x > 0.3) & (x <= 2.1)) == pytest.approx(direct, abs=0.002)
    assert fit.probability() == (1, 1, 1)


@pytest.mark.parametrize("kind", ["pointwise", "simultaneous", "hdi"])
@pytest.mark.parametrize("of", ["pdf", "cdf"])
def test_bands_hold_the_estimate(fit, kind, of):
    x = np.linspace(-5, 10, 1501)
    lower, upper = fit.band(x, kind=kind, of=of)
    value = getattr(fit, of)(x)
    assert ((lower >= 0) & (lower <= value) & (value <= upper)).all()
    if of == "cdf":
        assert (np.diff([lower, upper]) >= -1e-15).all()
        assert (upper[0], lower[-1]) == (0, 1)


def test_shapes_and_special_values_follow_scipy(fit):
    for method in (fit.pdf, fit.logpdf, fit.cdf, fit.sf, fit.ppf, lambda x: fit.band(x)[0]):
        assert isinstance(method(0.5), float)
        assert method(np.full((2, 3), 0.5)).shape == (2, 3)
        assert method([]).shape == (0,)
        assert np.isnan(method(np.nan))
    assert list(fit.cdf([-np.inf, np.inf])) == [0, 1]
    assert np.isnan(fit.ppf([-0.1, 1.1])).all()


def test_new_values_follow_the_estimate(mixed):
    values = mixed.rvs(50_000, seed=1)
    x = np.array([0, 0.7, 1.49, 1.5, 3, 8, 9])
    assert (values[:, None] <= x).mean(axis=0) == pytest.approx(mixed.cdf(x), abs=0.009)
    assert np.array_equal(values, mixed.rvs(50_000, seed=1))


def test_a_fit_of_atoms_alone(levels):
    assert {value: atom.value for value, atom in levels.atoms.items()} == {1: 0.5, 2: 0.3, 5: 0.2}
    assert_interval(levels.atoms[5], stats.beta(40, 160))
    assert levels.mean().value == pytest.approx(2.1, abs=0.02)
    assert levels.entropy().value == pytest.approx(stats.entropy([5, 3, 2]), abs=0.01)
    assert levels.model is None
    assert levels.modes() == []


def test_an_open_bucket_leaves_only_the_limits_that_the_data_give():
    fit = with_open_bucket()
    assert np.isfinite(fit.quantile(0.9)).all()
    assert fit.quantile(0.95).upper == np.inf
    assert fit.quantile(0.99)[1:] == (4, np.inf)
    assert np.isfinite(fit.mean().lower)
    assert fit.mean().upper == fit.std().upper == np.inf
    assert fit.probability(7)[1:] == pytest.approx((0, fit.probability(4).upper))
    assert fit.band(7, of="cdf") == (fit.band(4, of="cdf")[0], 1)
    assert np.isfinite(fit.expectation(lambda x: np.exp(-x))).all()
    assert (
        json.loads(json.dumps(fit.to_dict(), allow_nan=False))["quantiles"]["0.99"]["upper"] is None
    )


def test_an_integrand_need_not_be_defined_beyond_the_data():
    counts = [0.03, 100, 100, 0.03]
    cells = [1.0, 2], [2.0, 3], [100.0, 100]
    fit = dirichlet_fit([-1, 1, 2, 3, 5], counts, cells=cells)
    x = np.linspace(1, 3, 2001)
    expected = np.trapezoid(np.log(x) * fit.pdf(x), x)
    assert fit.expectation(np.log).value == pytest.approx(expected, abs=0.002)


def test_functions_of_one_number_work_too(mixed):
    assert mixed.expectation(math.sqrt) == pytest.approx(mixed.expectation(np.sqrt))
    assert mixed.expectation(lambda x: 3) == pytest.approx((3, 3, 3))


@pytest.mark.parametrize(("shift", "scale"), [(1e9, 1), (0, 1e-200), (0, 1e200)])
def test_moments_keep_their_digits_in_any_units(normal, shift, scale):
    moved = dirichlet_fit(shift + scale * EDGES, normal.counts)
    assert np.array(moved.std()) / scale == pytest.approx(normal.std(), rel=1e-5)
    assert (np.array(moved.mean()) - shift) / scale == pytest.approx(normal.mean(), abs=1e-5)


def test_answers_on_a_circle():
    edges = np.linspace(0, 24, 49)
    counts = 5000 * np.diff(stats.vonmises.cdf((edges - 23.5) * np.pi / 12, 2))
    fit = dirichlet_fit(edges, counts, periodic=True, support=(0, 24))
    assert fit.pdf([-1, 0, 25]) == pytest.approx(fit.pdf([23, 24, 1]))
    assert fit.band(0) == pytest.approx(fit.band(24))
    assert fit.mean().value == pytest.approx(23.5, abs=0.02)
    night = counts[-4:].sum() + counts[:4].sum()
    for ends in [(22, 2), (-2, 2), (22, 26)]:
        assert_interval(fit.probability(*ends), stats.beta(night, 5000 - night))
    assert fit.probability(0, 24).value == 1
    (mode,) = fit.modes()
    assert mode.location == pytest.approx(23.5, abs=0.5)


def test_draws_from_sample_give_the_papers_ball():
    prior = SimpleRandomDensity(np.linspace(0, 1, 6), cov=np.eye(5))
    idata = sample(prior, [50, 80, 120, 90, 40], method="laplace", seed=1)
    lower, upper = Fit.from_draws(idata).band(prior.edges[:-1] + 0.1, kind="ball")
    heights = idata["posterior"]["heights"].values
    assert ((heights >= lower) & (heights <= upper)).all(axis=-1).mean() == pytest.approx(
        0.95, abs=0.002
    )
    assert np.ptp(upper - lower) < 1e-12


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.quantile(99), "q must lie between 0 and 1"),
        (lambda fit: fit.quantile(0.5, prob=95), "prob must be"),
        (lambda fit: fit.probability(2, 1), "a must be at most b"),
        (lambda fit: fit.probability(np.nan, 1), "NaN"),
        (lambda fit: fit.band(0, of="ppf"), "of must be"),
        (lambda fit: fit.pdf("high"), "x must be numbers"),
        (lambda fit: fit.expectation(2), "f must be a function"),
        (lambda fit: fit.expectation(np.log), "f must be finite"),
        (lambda fit: fit.update([1.0]), "cannot be updated"),
        (lambda fit: Fit.from_draws(fit.edges), "idata must be"),
    ],
)
def test_bad_questions_are_refused(normal, call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(normal)


def test_a_fit_pickles(levels, normal):
    for fit in (levels, normal):
        assert pickle.loads(pickle.dumps(fit)).summary() == fit.summary()


@pytest.mark.parametrize(
    ("numbers", "text"),
    [
        ((3.14159, 3.0123, 3.2718), "3.14 [3.01, 3.27]"),
        ((1e9 + 0.123, 1e9, 1e9 + 0.25), "1000000000.12 [1000000000.00, 1000000000.25]"),
        ((52345.6, 41234.5, 63456.7), "52000 [41000, 63000]"),
        ((2.5e-9, 1.25e-9, 4e-9), "2.5e-09 [1.3e-09, 4.0e-09]"),
        ((2.0, 1.0, np.inf), "2 [1, inf]"),
    ],
)
def test_estimates_print_the_digits_that_matter(numbers, text):
    assert str(Estimate(*numbers)) == text


def test_summary_keeps_the_users_text_as_text():
    fit = dirichlet_fit([0, 1, 2], [5, 5], name="<b>\x1b[2J", notes=("<i>note",))
    assert "<b>\\x1b[2J: n = 10" in fit.summary()
    assert "Note: <i>note" in fit.summary()
    assert "note" not in fit.summary(notes=False)
    assert "&lt;b&gt;" in fit._repr_html_()
    assert "<i>" not in fit._repr_html_()


def test_estimates_take_a_format_and_print_a_line_for_each_element():
    assert f"{sd.Estimate(1234.56, 1000, np.inf):,.1f}" == "1,234.6 [1,000.0, inf]"
    several = sd.Estimate(*np.array([[1.234, 20.5], [1.1, 15.5], [1.4, 30.5]]))
    assert str(several) == "1.23 [1.10, 1.40]\n20 [16, 30]"
    assert f"{several:.1f}" == "1.2 [1.1, 1.4]\n20.5 [15.5, 30.5]"


def test_bare_heights_from_any_model_give_every_answer():
    masses = np.random.default_rng(0).dirichlet([30, 50, 20], (4, 1000))
    fit = Fit.from_heights(masses / [1, 1, 2], [0, 1, 2, 4])
    assert_interval(fit.probability(2), stats.beta(20, 80))
    assert "median" in fit.summary()
    with pytest.raises(sd.DataError, match="integrate to one"):
        Fit.from_heights(masses, [0, 1, 2, 4])
    with pytest.raises(sd.DataError, match=r"shape \(chain, draw, 3\)"):
        Fit.from_heights(masses[0], [0, 1, 2, 3])
