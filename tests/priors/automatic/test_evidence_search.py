import numpy as np
import pytest
from scipy import stats

from stepdensity.models import Observations, Partition
from stepdensity.models.mode import climb
from stepdensity.priors.automatic import automatic_prior
from stepdensity.priors.automatic.axes import working_axes
from stepdensity.priors.automatic.family import spline_family
from stepdensity.priors.automatic.normals import _PRIOR_MEAN, _PRIOR_SD, normal_mixtures
from stepdensity.priors.automatic.order import OrderStatistics
from stepdensity.priors.automatic.partition import choose_partitions
from stepdensity.priors.automatic.roughness import Roughness, tune


def exact(x, **options):
    return Observations(np.sort(x), np.sort(x), np.ones(len(x)), **options)


@pytest.mark.parametrize("order", [1, 2, 3])
def test_evidence_with_the_roughness_integrated_out_matches_quadrature(order):
    rng = np.random.default_rng(0)
    observations = exact(rng.normal(rng.choice([-1.5, 1.5], 800), 0.7))
    statistics = OrderStatistics(observations)
    partition = choose_partitions(observations, statistics)[-1]
    counts = observations.on(Partition(partition.edges))
    masses = (counts.exact[partition.core] + 1e-3) / counts.n
    axis = working_axes(observations, statistics, partition, masses)[0]
    family = spline_family(
        partition, axis, masses, order=order, intervals=30, mean=axis.log_slope, trends=axis.trends
    )
    roughness, start = Roughness.even(family, 0, 2 * order), np.zeros(family.noise.shape[1])

    def log_evidence(a):
        latent, _ = family.given(roughness.at(np.array([a])))
        return (
            climb(latent, counts, start).log_integral + np.linalg.slogdet(latent.precision)[1] / 2
        )

    grid, step = np.linspace(-1, 2, 61, retstep=True)
    integrand = [log_evidence(a) + stats.norm.logpdf(a) for a in grid]
    expected = np.logaddexp.reduce(integrand) + np.log(step)
    assert tune(roughness, counts, np.zeros(1), start).log_evidence == pytest.approx(
        expected, abs=0.3
    )


def test_a_mixture_of_normals_is_recovered():
    t = np.linspace(-3, 3, 200)
    truth = 0.7 * stats.norm.pdf(t, -0.5, 0.7) + 0.3 * stats.norm.pdf(t, 1.2, 0.2)
    best = normal_mixtures(t, 5000 * truth / truth.sum(), 8)[0]
    _, means, log_sds = _PRIOR_MEAN + _PRIOR_SD * best.parameters
    assert np.sort(means) == pytest.approx([-0.5, 1.2], abs=0.01)
    assert np.sort(np.exp(log_sds)) == pytest.approx([0.2, 0.7], abs=0.01)


@pytest.mark.parametrize(
    ("draw", "options", "label"),
    [
        (lambda rng: rng.normal(size=5000), {}, "normal"),
        (lambda rng: rng.lognormal(size=5000), {"support": (0, np.inf)}, "log-normal"),
        (lambda rng: rng.normal(0, rng.choice([1, 0.1], 5000)), {}, "near 2 normals"),
        (lambda rng: rng.random(5000) * rng.choice([1, 0.4], 5000), {}, "unevenly rough"),
    ],
)
def test_the_evidence_finds_the_kind_of_density(draw, options, label):
    candidates = automatic_prior(exact(draw(np.random.default_rng(1)), **options)).candidates
    assert max(candidates, key=lambda candidate: candidate.log_evidence).label.startswith(label)


def test_repeating_every_value_is_no_evidence_of_detail():
    x = np.sort(np.random.default_rng(2).gumbel(size=300))
    once, often = (
        automatic_prior(Observations(x, x, np.full(300, c))).candidates for c in (1.0, 20.0)
    )
    assert [candidate.label for candidate in often] == [candidate.label for candidate in once]
