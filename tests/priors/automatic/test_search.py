import numpy as np
import pytest
from observed import exact
from scipy import stats

from stepdensity.models.mode import climb
from stepdensity.priors.automatic import AutomaticPrior, discrepancy, hyperpriors
from stepdensity.priors.automatic.evidence import weigh
from stepdensity.priors.automatic.normals import normal_mixtures
from stepdensity.priors.automatic.search import search
from stepdensity.priors.automatic.submodels import spline, widened
from stepdensity.priors.choice import choose_prior


def log_evidence(latent, likelihood):
    mode = climb(latent, likelihood, np.zeros(len(latent.precision)))
    return mode.log_integral + np.linalg.slogdet(latent.precision)[1] / 2


@pytest.fixture(scope="module")
def two_peaks():
    rng = np.random.default_rng(0)
    observations = exact(rng.normal(rng.choice([-1.5, 1.5], 800), 0.7))
    prior = AutomaticPrior.of(observations)
    return prior.catalogues[-1], observations.on(prior.partition)


@pytest.mark.parametrize("order", [1, 2, 3])
def test_evidence_with_the_roughness_integrated_out_matches_quadrature(two_peaks, order):
    catalogue, likelihood = two_peaks
    submodel = spline(catalogue.layout, catalogue.axes[0], order, 30)
    grid, step = np.linspace(-2, 3, 81, retstep=True)
    integrand = [log_evidence(submodel.given(a), likelihood) for a in grid[:, None]]
    expected = np.logaddexp.reduce(integrand + stats.norm.logpdf(grid)) + np.log(step)
    weighed = weigh(submodel, likelihood, np.zeros(1), np.zeros(len(submodel.latent.precision)))
    assert weighed.log_evidence == pytest.approx(expected, abs=0.3)


def test_the_evidence_for_a_discrepancy_is_that_of_a_new_fit_with_it(two_peaks):
    catalogue, likelihood = two_peaks
    weighed = search([catalogue], likelihood)[0]
    latent, waves = weighed.submodel.given(weighed.a), discrepancy.waves(weighed.submodel)
    refitted = [log_evidence(widened(latent, s * waves), likelihood) for s in discrepancy.SCALES]
    expected = np.array(refitted) - log_evidence(latent, likelihood)
    assert expected.min() < -5
    assert discrepancy.log_bayes_factors(weighed, likelihood) == pytest.approx(expected, abs=0.5)


def test_a_mixture_of_normals_is_recovered():
    t = np.linspace(-3, 3, 200)
    truth = 0.7 * stats.norm.pdf(t, -0.5, 0.7) + 0.3 * stats.norm.pdf(t, 1.2, 0.2)
    best = normal_mixtures("normals", t, 5000 * truth / truth.sum(), 8)[0]
    mean, sd = np.array(hyperpriors.COMPONENTS["normals"])[..., None]
    _, means, log_sds = mean + sd * best.parameters
    assert np.sort(means) == pytest.approx([-0.5, 1.2], abs=0.01)
    assert np.sort(np.exp(log_sds)) == pytest.approx([0.2, 0.7], abs=0.01)


@pytest.mark.parametrize(
    ("draw", "options", "label"),
    [
        (lambda rng: rng.normal(size=5000), {}, "normal, on the plain"),
        (lambda rng: rng.lognormal(size=5000), {"support": (0, np.inf)}, "normal, on the log"),
        (lambda rng: rng.normal(0, rng.choice([1, 0.1], 5000)), {}, "near 2 normals"),
        (lambda rng: rng.random(5000) * rng.choice([1, 0.4], 5000), {}, "a jump"),
    ],
)
def test_the_evidence_finds_the_kind_of_density(draw, options, label):
    candidates = choose_prior(None, exact(draw(np.random.default_rng(1)), **options)).candidates
    assert label in max(candidates, key=lambda candidate: candidate.log_evidence).label
