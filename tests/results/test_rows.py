"""A fit in ArviZ, and as a prior, against what is worked out by hand from the rows."""

import arviz as az
import numpy as np
import pymc as pm
import pytest
import xarray as xr
from scipy import stats

import stepdensity as sd
from stepdensity.errors import DataError
from stepdensity.inference import sample
from stepdensity.models import SimpleRandomDensity, StepHeights, matern_covariance

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")  # ArviZ's own, from xarray

X = np.random.default_rng(1).gamma(2, size=300)
EDGES = np.linspace(0, 12, 13)
PRIOR = SimpleRandomDensity(EDGES, -1.0, matern_covariance(EDGES, 4.0, 4.0))


def quick(x, **options):
    return sd.fit(x, method="laplace", seed=1, **options)


def log_heights(fit, x):
    return np.log(fit.idata["posterior/heights"].values[..., np.digitize(x, fit.edges) - 1])


@pytest.fixture(scope="module")
def fit():
    return quick(X)


@pytest.fixture(scope="module")
def normal():
    """A normal model's exact posterior, with the pointwise likelihood that PyMC gives it."""
    rng = np.random.default_rng(2)
    sigma = X.std() * np.sqrt(X.size / rng.chisquare(X.size - 1, (2, 500)))
    draws = {"mu": rng.normal(X.mean(), sigma / np.sqrt(X.size)), "sigma": sigma}
    with pm.Model():
        pm.Normal("x", pm.Flat("mu"), pm.HalfFlat("sigma"), observed=X)
        idata = az.from_dict({"posterior": draws})
        options = {"compile_kwargs": {"mode": "FAST_COMPILE"}, "progressbar": False}
        return pm.compute_log_likelihood(idata, **options)


def test_compare_with_a_pymc_model_equals_the_result_by_hand(fit, normal, tmp_path):
    def table(ours):
        found = az.compare({"steps": ours, "normal": normal}, round_to="none")
        return found[["elpd", "elpd_diff", "dse", "weight"]]

    def by_hand(x):
        rows = xr.Dataset({"x": (("chain", "draw", "row"), log_heights(fit, x))})
        groups = {"posterior": fit.idata["posterior"].to_dataset(), "log_likelihood": rows}
        return table(xr.DataTree.from_dict(groups))

    fit.save(tmp_path / "fit.nc")
    expected = by_hand(X)
    for ours in fit.idata, fit.loo(), fit.loo(X), sd.load(tmp_path / "fit.nc").idata:
        np.testing.assert_allclose(table(ours), expected, atol=1e-6)
    assert by_hand(np.sort(X)).loc["normal", "dse"] > 1.5 * expected.loc["normal", "dse"]


@pytest.mark.parametrize(
    "unordered",
    [
        lambda: sd.fit_counts(np.histogram(X, EDGES), prior=PRIOR, method="laplace", seed=1),
        lambda: quick(X[:100], prior=PRIOR).update(X[100:], seed=1),
        lambda: quick(X, frequencies=np.ones(300), prior=PRIOR),
        lambda: quick(iter(X), prior=PRIOR),
    ],
    ids=["counts", "updated", "frequencies", "iterator"],
)
def test_without_the_order_a_comparison_needs_the_rows(unordered, normal):
    fit = unordered()
    for ours in fit.idata, fit.loo():
        with pytest.raises((TypeError, ValueError), match="ELPD"):
            az.compare({"steps": ours, "normal": normal})
    assert fit.loo(X).elpd == pytest.approx(fit.loo().elpd)
    assert az.compare({"steps": fit.loo(X), "normal": normal}).index[0] == "steps"
    np.testing.assert_allclose(fit.log_likelihood(X), log_heights(fit, X))
    with pytest.raises(DataError, match="299 values, but 300"):
        fit.loo(X[1:])


def test_atoms_and_missing_values_keep_their_places():
    x = X.copy()
    x[::5], x[1], x[2] = 0, np.nan, -999
    fit, kept = quick(x, missing=-999, atoms=0), np.delete(x, [1, 2])
    mass = fit.idata["posterior/atom_masses"].values
    rest = np.log1p(-mass) + log_heights(fit, kept.clip(kept[kept > 0].min()))
    expected = np.where(kept == 0, np.log(mass), rest)
    np.testing.assert_allclose(fit.idata["log_likelihood/x"], expected)
    found = fit.log_likelihood([0, np.nan, x[3]])
    np.testing.assert_allclose(found, expected[..., [0, 0, 1]] * [1, np.nan, 1])


def test_whole_numbers_have_probabilities_that_sum_to_one():
    x = np.random.default_rng(1).poisson(6, 400) * (np.arange(400) % 4 > 0)
    fit = quick(x, atoms=0)
    totals = np.exp(fit.log_likelihood(np.arange(-5, 200))).sum("observation")
    assert totals.median() == pytest.approx(1, abs=1e-4)
    fit.add_predictive(seed=1)
    new = fit.idata["posterior_predictive/x"].values
    assert not (new % 1).any()
    assert np.mean(new == 0) == pytest.approx(np.mean(x == 0), abs=0.01)


def test_hours_are_wrapped():
    hours = np.random.default_rng(1).normal(0, 2, 200)
    fit = quick(hours, period=24)
    assert np.isfinite(fit.idata["log_likelihood/x"]).all()
    np.testing.assert_allclose(fit.log_likelihood(hours + 48), fit.idata["log_likelihood/x"])


def test_weighted_rows_cannot_be_left_out():
    fit = quick(X, weights=1 + np.arange(300) % 3, prior=PRIOR)
    assert "log_likelihood" not in fit.idata.children
    with pytest.raises(DataError, match="weighted"):
        fit.loo(X)


def test_arviz_calls(tmp_path):
    fit = quick(X, prior=PRIOR)
    assert list(az.summary(fit.idata).index[:2]) == ["heights[0.5]", "heights[1.5]"]
    assert not az.diagnose(fit.idata)
    az.plot_trace(fit.idata, coords={"bin": slice(0, 2)})
    fit.add_predictive(seed=1)
    assert stats.kstest(az.loo_pit(fit.idata)["x"], "uniform").pvalue > 0.01
    assert stats.kstest(fit.idata["posterior_predictive/x"][0, :, 0], fit.cdf).pvalue > 0.001
    az.plot_ppc_dist(fit.idata, num_samples=5)
    az.plot_loo_pit(fit.idata)
    fit.save(tmp_path / "fit.nc")
    np.testing.assert_array_equal(sd.load(tmp_path / "fit.nc").counts, np.histogram(X, EDGES)[0])


def test_a_fit_as_a_prior_is_theorem_3_2():
    first = quick(X[:200], prior=PRIOR, bounds=(0, 12))
    both = quick(X[200:], prior=first, bounds=(0, 12))
    np.testing.assert_allclose(both.pdf(X), quick(X, prior=PRIOR, bounds=(0, 12)).pdf(X))
    np.testing.assert_allclose(both.as_prior().mu, PRIOR.mu + PRIOR.cov @ np.histogram(X, EDGES)[0])
    with pytest.raises(DataError, match="its own bounds"):
        quick(X, prior=first, bounds=(0, 20))
    with pytest.raises(DataError, match="atoms"):
        quick(np.append(X, np.zeros(50)), atoms=0).as_prior()


@pytest.mark.parametrize("n", [300, 1_000_000])
def test_an_automatic_fit_is_the_prior_of_step_heights(n):
    fit = quick(np.random.default_rng(1).gamma(2, size=n))
    picks = fit.idata["sample_stats/candidate"].values
    own = fit.idata["posterior/heights"].values[picks == np.bincount(picks.ravel()).argmax()]
    again = sample(fit.as_prior(), method="laplace", seed=1)["posterior/heights"].values
    if n == 300:
        again = pm.draw(StepHeights.dist(fit, size=300), random_seed=1, mode="FAST_COMPILE")
    bins = np.digitize([0.5, 1, 2, 4], fit.edges) - 1
    own, again = own[:, bins], again.reshape(-1, fit.edges.size - 1)[:, bins]
    assert np.all(abs(again.mean(axis=0) - own.mean(axis=0)) < 0.3 * own.std(axis=0))
    np.testing.assert_allclose(again.std(axis=0), own.std(axis=0), rtol=0.2)
