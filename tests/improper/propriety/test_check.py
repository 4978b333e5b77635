import warnings

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from propriety_applied import APPLIED
from propriety_collection import COLLECTION
from propriety_models import COLLINEAR, RESPONSE, STANDARD, Y
from pytensor import wrap_py
from scipy.special import i0

from stepdensity.improper import check_propriety


@pytest.fixture(scope="module")
def collinear():
    with pm.Model(coords={"term": ["one", "$x$", "$z$", "$x+2z$"]}) as model:
        beta = pm.Flat("beta", dims="term")
        pm.Normal("y", COLLINEAR @ beta, pm.HalfNormal("sigma"), observed=RESPONSE)
    return check_propriety(model, seed=1)


def test_the_direction_is_the_null_vector(collinear):
    assert list(collinear.direction) == ["beta"]
    direction = collinear.direction["beta"]
    np.testing.assert_allclose(direction / direction[2], [0, 0.5, 1, -0.5], atol=1e-6)
    assert list(collinear.limits) == ["beta[$x$]", "beta[$z$]", "beta[$x+2z$]"]
    assert list(collinear.limits.values()) == list(np.inf * direction[1:])
    assert collinear.log_mu0 is None


def test_the_plot_shows_mass_in_proportion_to_distance(collinear):
    ax = collinear.plot()
    ax.figure.canvas.draw()
    distance, log_mass = ax.lines[-1].get_data()
    np.testing.assert_allclose(np.diff(log_mass)[-5:], np.diff(np.log10(distance))[-5:], atol=0.05)
    assert r"beta[\$" in ax.get_legend().get_texts()[-1].get_text()


@pytest.mark.parametrize(
    ("name", "limits"),
    [
        ("normal, tied", {"sigma": 0}),
        ("normal, n+p<2", {"sigma": np.inf}),
        ("Haldane, all successes", {"p": 1}),
    ],
)
def test_limits_are_on_the_users_scale(name, limits):
    report = check_propriety(STANDARD[name].model(), seed=2)
    assert report.limits == limits
    assert np.sign(*report.direction.values()) == (1 if any(limits.values()) else -1)


@pytest.mark.parametrize(
    ("name", "limits"),
    [
        ("ordered means, the second seen", {"mu[0]": -np.inf}),
        ("ordered means, the first seen", {"mu[1]": np.inf}),
        pytest.param("Haldane simplex, empty cell", {"p[1]": 0}, marks=pytest.mark.slow),
        pytest.param("LKJ, proportional columns", {"chol[2]": 0}, marks=pytest.mark.slow),
    ],
)
def test_limits_name_only_the_elements_that_move(name, limits):
    assert check_propriety((APPLIED | COLLECTION)[name].model(), seed=1).limits == limits


def test_a_check_is_silent_and_repeatable_and_leaves_the_model_alone(capfd):
    model = STANDARD["Poisson, one count"].model()
    variables = dict(model.named_vars)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        first, again, other = (check_propriety(model, seed=seed) for seed in (3, 3, 4))
    assert first.estimate == again.estimate != other.estimate
    assert first.direction is None
    assert model.named_vars == variables
    assert capfd.readouterr() == ("", "")


def test_a_check_inside_another_model_neither_changes_it_nor_takes_its_settings():
    with pm.Model() as model:
        pm.Bernoulli("y", 2 + pt.exp(pm.Flat("t")), observed=1)  # invalid, if bounds are checked
    check_propriety(model)  # imports may add filters
    filters = list(warnings.filters)
    with pm.Model(check_bounds=False) as other:
        inside = check_propriety(model, seed=1)
        assert pm.modelcontext(None) is other
    assert not other.named_vars
    assert warnings.filters == filters
    assert "no point has a finite log density" in inside.reason


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("tail 1/(t log t)", "too slowly"),
        ("tail 1/t^1.005", "too slowly"),
        ("walls of finite depth", "wall"),
        ("tied, wide lognormal", "sigma → 0"),
    ],
)
def test_what_cannot_be_told_is_inconclusive(name, reason):
    report = check_propriety(COLLECTION[name].model(), seed=1)
    assert report.verdict == "inconclusive"
    assert reason in report.reason
    assert report.direction is report.estimate is None
    report.plot().figure.canvas.draw()


def test_the_estimate_is_withheld_where_a_mode_could_be_missed():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("root", 0, 10) ** 2, 1, observed=25)
    report = check_propriety(model, seed=1)
    assert report.verdict == "no divergence found"
    assert report.log_mu0 is None
    assert "mode" in report.reason


def test_an_angle_is_counted_once():
    with pm.Model() as model:
        pm.Potential("tilt", pt.cos(pm.VonMises("angle", 0, 1)))
    report = check_propriety(model, seed=1)
    assert report.log_mu0 == pytest.approx(np.log(i0(2) / i0(1)), abs=4 * report.se)


@pytest.mark.parametrize(("ridge", "verdict"), [(0, "improper"), (1, "no divergence found")])
def test_a_density_without_a_gradient(ridge, verdict):
    @wrap_py(itypes=[pt.dvector], otypes=[pt.dscalar])
    def black_box(t):
        return np.asarray(-((t[0] - t[1]) ** 2) - ridge * t[0] ** 2)

    with pm.Model() as model:
        pm.Potential("likelihood", black_box(pm.Flat("t", shape=2)))
    assert check_propriety(model, seed=1).verdict == verdict


@pytest.mark.slow
def test_named_dimensions():
    import pymc.dims as pmd

    with pm.Model(coords={"part": ["a", "b"]}) as model:
        parts = pmd.Flat("parts", dims="part")
        pm.Normal("y", parts.sum().values, pmd.HalfNormal("sigma", 1).values, observed=Y)
    assert set(check_propriety(model, seed=1).limits) == {"parts[a]", "parts[b]"}


def test_a_large_model_is_judged_by_its_construction_if_it_can_be():
    with pm.Model() as model:
        pm.Bernoulli("y", logit_p=pm.Normal("logit", shape=1000), observed=np.ones(1000))
    report = check_propriety(model)
    assert report.verdict == "no divergence found"
    assert "Every prior is proper" in report.reason
    assert "too many" in report.reason


@pytest.mark.filterwarnings("ignore::pymc.exceptions.ImputationWarning")
def test_imputed_counts_are_summed_out_of_the_estimate():
    with pm.Model() as model:
        pm.Poisson("y", pm.HalfFlat("rate"), observed=np.ma.masked_equal([2, -1, 1, -1], -1))
    report = check_propriety(model, seed=1)
    # ∫ exp(−2λ) λ³ / 2 dλ
    assert report.log_mu0 == pytest.approx(np.log(3 / 16), abs=4 * report.se)


def test_a_sum_that_no_walk_can_follow_is_inconclusive():
    with pm.Model() as model:  # improper: the marginal likelihood of the rate falls like 1/rate
        trials = pm.Poisson("trials", pm.HalfFlat("rate"), initval=10)
        pm.Binomial("y", trials, pm.Uniform("p"), observed=[3, 5])
    report = check_propriety(model, seed=1)
    assert report.verdict == "inconclusive"
    assert "trials" in report.reason


def test_impossible_data_are_inconclusive():
    with pm.Model() as model:
        pm.Exponential("y", pm.HalfFlat("rate"), observed=[-1.0])
    report = check_propriety(model, seed=1)
    assert report.verdict == "inconclusive"
    assert "finite log density" in report.reason


def test_refusals():
    with pm.Model() as model:
        pm.Poisson("count", 3)
    with pytest.raises(ValueError, match=r"discrete.*count.*marginalise"):
        check_propriety(model)
    with pytest.raises(ValueError, match="no free variables"):
        check_propriety(pm.Model())
    with pytest.raises(TypeError, match=r"pymc\.Model"):
        check_propriety("model")
