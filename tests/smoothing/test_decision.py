import numpy as np
import pytest
from scipy import stats
from scipy.integrate import simpson

from stepdensity.smoothing import BernsteinBasis, DensityBasis, SplineBasis, bayes_decision

EDGES = np.array([-3.0, -2.5, -1, 0, 0.25, 2, 5])
HEIGHTS = np.array([0.01, 0.1, 0.4, 0.3, 0.15, 0.04]) / np.diff(EDGES)
BOUNDS = (-3, 5)
OWN = [stats.uniform(-3, 8), stats.triang(0.3, -3, 8), lambda x: stats.beta(5, 9, -3, 8).pdf(x)]
BASES = {
    "constant": lambda: BernsteinBasis(0, bounds=BOUNDS),
    "bernstein": lambda: BernsteinBasis(10, bounds=BOUNDS),
    "degree 200": lambda: BernsteinBasis(200, bounds=BOUNDS),
    "splines": lambda: SplineBasis([-3, -2, -0.3, 1, 5]),
    "own": lambda: DensityBasis(OWN, bounds=BOUNDS),
}


def by_simpson(basis, emphasis):
    gram, linear = 0, 0
    for low, high, height, weight in zip(EDGES, EDGES[1:], HEIGHTS, emphasis, strict=False):
        x = np.linspace(low, high, 2001)
        values, rule = basis.pdf(x), np.r_[1, np.tile([4, 2], 1000)[:-1], 1] * (high - low) / 6000
        gram += weight * (values.T * rule) @ values
        linear += 2 * weight * height * rule @ values
    return gram, linear


def optimality_gap(weights, gram, linear):
    """Bounds Q(α) − min Q from above, and is zero just where the KKT conditions hold."""
    gradient = 2 * gram @ weights - linear
    return gradient @ weights - gradient.min()


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("name", BASES)
def test_decision_meets_its_optimality_conditions(name, weighted):
    decision = bayes_decision(EDGES, HEIGHTS, BASES[name](), weighted=weighted)
    gram, linear = by_simpson(decision.basis, 1 / HEIGHTS if weighted else np.ones(6))
    np.testing.assert_allclose(decision.M, gram, atol=1e-6 * gram.max())
    np.testing.assert_allclose(decision.J, linear, atol=1e-6 * linear.max())
    assert decision.weights.min() >= 0
    assert decision.weights.sum() == pytest.approx(1, abs=1e-12)
    assert optimality_gap(decision.weights, decision.M, decision.J) < 1e-9
    if name != "constant":
        equal = np.full(linear.size, 1 / linear.size)
        assert optimality_gap(equal, decision.M, decision.J) > 1e-3


@pytest.mark.parametrize(
    "basis", [BernsteinBasis(4, bounds=BOUNDS), BASES["splines"](), BASES["own"]()]
)
def test_recovers_a_density_in_the_basis(basis):
    edges = np.linspace(*BOUNDS, 2001)
    cdfs = basis.cdf(edges)
    weights = np.random.default_rng(1).dirichlet(np.ones(cdfs.shape[1]))
    decision = bayes_decision(edges, np.diff(cdfs @ weights) / np.diff(edges), basis)
    np.testing.assert_allclose(decision.weights, weights, atol=1e-4)


def test_degree_200_recovers_a_polynomial_density():
    edges, truth = np.linspace(0, 1, 2001), stats.beta(4, 2)
    decision = bayes_decision(edges, np.diff(truth.cdf(edges)) * 2000, BernsteinBasis(200))
    x = np.linspace(0.02, 0.98, 200)
    np.testing.assert_allclose(decision.pdf(x), truth.pdf(x), atol=1e-3)


@pytest.mark.parametrize("name", BASES)
def test_decision_is_a_density(name):
    decision, x = bayes_decision(EDGES, HEIGHTS, BASES[name]()), np.linspace(-3, 1, 5001)
    assert decision.cdf(1) == pytest.approx(simpson(decision.pdf(x), x=x), abs=1e-6)
    np.testing.assert_array_equal(decision.pdf([[-4, np.inf, np.nan]]), [[0, 0, np.nan]])
    np.testing.assert_allclose(decision.cdf([-4, 5, 6]), [0, 1, 1])


def test_a_plain_list_is_a_basis():
    expected = bayes_decision(EDGES, HEIGHTS, BASES["own"]()).weights
    np.testing.assert_allclose(bayes_decision(EDGES, HEIGHTS, OWN).weights, expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bayes_decision(EDGES, HEIGHTS, BernsteinBasis(3)), "give it those bounds"),
        (lambda: bayes_decision(EDGES, HEIGHTS[1:], OWN), "one for each bin"),
        (lambda: bayes_decision(EDGES, -HEIGHTS, OWN), "negative"),
        (lambda: bayes_decision(EDGES, 2 * HEIGHTS, OWN), "integrate to one"),
        (lambda: bayes_decision(EDGES, HEIGHTS, [stats.norm(4)]), "truncate"),
        (lambda: bayes_decision([0, 1], [1], [lambda x: 0.5 / np.sqrt(x)]), "L₂ norm"),
        (lambda: BernsteinBasis(-1), "degree"),
        (lambda: BernsteinBasis(3, bounds=(1, 0)), "bounds"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
