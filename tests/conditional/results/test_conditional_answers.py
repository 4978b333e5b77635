"""The answers of a conditional fit agree with each other, and survive saving."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import stepdensity as sd
from stepdensity.conditional import is_saved


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    given = pd.DataFrame({"age": rng.uniform(0, 10, 600), "sex": rng.choice(["f", "$m$"], 600)})
    return given.assign(y=given.age / 2 + (given.sex == "f") + rng.normal(size=600))


@pytest.fixture(scope="module")
def fit(data):
    return sd.fit_conditional(data.y, data[["age", "sex"]], method="laplace", seed=0)


@pytest.mark.parametrize("at", [(3.3, "f"), (14.0, "f"), (5.0, "other")])
def test_rows_agree_with_at(fit, at):
    given = dict(zip(("age", "sex"), at, strict=True))
    local, q = fit.at(**given), np.array([0.05, 0.3, 0.5, 0.95])
    y = fit.ppf(q, given)
    np.testing.assert_allclose(fit.cdf(y, given), q, atol=1e-9)
    np.testing.assert_allclose(local.cdf(y), q, atol=0.02)
    slope = (fit.cdf(y + 1e-5, given) - fit.cdf(y - 1e-5, given)) / 2e-5
    np.testing.assert_allclose(fit.pdf(y, given), slope, rtol=1e-5)


def test_scores_and_draws_are_uniform(fit, data):
    assert stats.kstest(fit.cdf(data.y, data), "uniform").pvalue > 0.01
    assert stats.kstest(fit.cdf(fit.rvs(data, seed=0), data), "uniform").pvalue > 0.01
    assert stats.kstest(fit.cdf(data.y, data.assign(age=5)), "uniform").pvalue < 0.01


def test_a_row_does_not_depend_on_the_others(fit, data):
    np.testing.assert_allclose(fit.cdf(data.y, data)[7:9], fit.cdf(data.y[7:9], data[7:9]))


def test_odd_values(fit):
    given = {"age": 1, "sex": "f"}
    np.testing.assert_equal(fit.cdf([-np.inf, np.nan, np.inf], given), [0, np.nan, 1])
    np.testing.assert_equal(fit.ppf([-0.1, 0, 1, 2], given), [np.nan, -np.inf, np.inf, np.nan])
    assert np.isfinite(fit.log_score([-1e3, 1e3], given)).all()
    assert fit.cdf([], {"age": [], "sex": []}).shape == (0,)


def test_comparisons_use_the_joint_draws(fit):
    a, b = {"age": 5.1, "sex": "f"}, {"age": 5, "sex": "f"}
    joint, apart = fit.compare(a, b).quantile(0.5), sd.compare(fit.at(a), fit.at(b)).quantile(0.5)
    assert joint.lower < 0.05 < joint.upper
    assert joint.upper - joint.lower < (apart.upper - apart.lower) / 5
    sexes = fit.compare(b, {"age": 5, "sex": "$m$"}).quantile(0.5)
    assert 0.5 < sexes.lower < 1 < sexes.upper < 1.5


def test_bands_widen_beyond_the_data(fit):
    table = fit.centiles(0.5, {"age": [9, 11, 15, 30], "sex": "f"})
    assert (np.diff(table.upper - table.lower) > 0).all()
    assert ((table.lower < table.age / 2 + 1) & (table.age / 2 + 1 < table.upper)).all()
    assert "extrapolation" in fit.at(age=11, sex="f").notes[-1]
    assert not fit.at(age=9, sex="f").notes


def test_at_has_every_answer(fit, tmp_path):
    local = fit.at(age=4, sex="f")
    assert local.mean().value == pytest.approx(3, abs=0.25)
    assert local.entropy().value == pytest.approx(stats.norm.entropy(), abs=0.12)
    assert "median" in str(local.summary())
    assert 4 < np.ptp(local.plot().get_xlim()) < 12
    local.save(tmp_path / "local.nc")
    assert not is_saved(tmp_path / "local.nc")
    assert sd.load(tmp_path / "local.nc").ppf(0.9) == pytest.approx(local.ppf(0.9))


def test_saving(fit, data, tmp_path):
    fit.save(path := tmp_path / "fit.nc")
    assert is_saved(path)
    some = data[:5].assign(sex=["f", "$m$", "f", "new", "f"])
    for again in sd.load(path), pickle.loads(pickle.dumps(fit)):
        np.testing.assert_array_equal(again.ppf(0.9, some), fit.ppf(0.9, some))
        assert repr(again) == "<ConditionalFit of 'y' given 'age', 'sex': n=600>"
    path.write_bytes(path.read_bytes()[:5000])
    assert not is_saved(path)
    with pytest.raises(sd.DataError, match="damaged"):
        sd.load(path)


def test_the_centile_chart_shows_curves_that_never_cross(fit, data):
    ax = fit.plot(at={"sex": "f"}, q=[0.1, 0.5, 0.9])
    curves = np.array([line.get_ydata() for line in ax.lines])
    assert (np.diff(curves, axis=0) > 0).all()
    np.testing.assert_allclose(curves[1], ax.lines[1].get_xdata() / 2 + 1, atol=0.4)
    assert len(ax.collections[0].get_offsets()) == (data.sex == "f").sum()


@pytest.mark.parametrize(
    ("kind", "along", "label"),
    [
        ("heatmap", "age", "y"),
        ("ridges", "age", "age"),
        ("ridges", "sex", "sex"),
        ("centiles", "sex", "sex"),
    ],
)
def test_other_plots(fit, kind, along, label):
    ax = fit.plot(kind=kind, along=along)
    ax.figure.canvas.draw()
    assert ax.get_ylabel() == label
    assert np.ptp(ax.get_xlim()) > 4


def test_bad_questions(fit, data):
    with pytest.raises(sd.DataError, match="by name"):
        fit.at(3)
    with pytest.raises(TypeError, match="must be numbers"):
        fit.at(age="old", sex="f")
    with pytest.raises(sd.DataError, match="one value of each"):
        fit.at(age=[1, 2], sex="f")
    with pytest.raises(sd.DataError, match="one for each row"):
        fit.ppf([0.1, 0.9], data)
