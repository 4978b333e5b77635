"""What must hold for any finite input. The examples are generated, but the same on every run."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stepdensity as sd
from stepdensity.data import interpret, tally

SHAPES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "exponential": lambda rng, n: rng.exponential(size=n),
    "uniform": lambda rng, n: rng.uniform(3, 4, n),
    "cauchy": lambda rng, n: rng.standard_cauchy(n),
    "lognormal": lambda rng, n: rng.lognormal(0, 3, n),
    "two peaks": lambda rng, n: rng.normal(rng.choice([-5, 20], n)),
    "counts": lambda rng, n: rng.poisson(rng.gamma(2, 4, n)),
    "rounded": lambda rng, n: rng.gamma(3, size=n).round(1),
    "zeros": lambda rng, n: rng.lognormal(size=n) * (rng.random(n) < 0.5),
    "heaped": lambda rng, n: (rng.gamma(9, 5, n) / (s := rng.choice([1, 5, 10], n))).round() * s,
    "levels": lambda rng, n: rng.choice([-1.5, 0.25, 7], n),
}
samples = st.builds(
    lambda shape, n, seed: SHAPES[shape](np.random.default_rng(seed), n).astype(float),
    st.sampled_from(sorted(SHAPES)),
    st.sampled_from([8, 30, 300, 3000]),
    st.integers(0, 1000),
)
finite = st.floats(allow_nan=False, allow_infinity=False)
arbitrary = st.lists(
    st.tuples(finite | st.floats(-10, 10) | st.integers(-5, 5).map(float), st.integers(1, 8)),
    max_size=30,
).map(lambda pairs: np.array([value for value, copies in pairs for _ in range(copies)]))


def examples(count):
    return settings(max_examples=count, derandomize=True, deadline=None, database=None)


def fit(x, **options):
    return sd.fit(x, method="laplace", seed=0, **options)


def is_fittable(x):
    """Whether there are two clearly distinct values, of a size that is well within the limits."""
    return x.size > 1 and 1e-90 < np.abs(x).max() < 1e90 and np.ptp(x) > 1e-9 * np.abs(x).max()


def unless_rightly_refused(action, x):
    try:
        return action(x)
    except sd.DataError:
        if is_fittable(x):
            raise
        return None


def check_is_a_distribution(x):
    if (result := unless_rightly_refused(fit, x)) is None:
        return
    grid = np.union1d(np.union1d(x, result.edges), result.ppf(np.linspace(0.001, 0.999, 200)))
    cdf = result.cdf(grid)
    assert result.n == x.size
    assert (np.diff(cdf) >= -1e-12).all()
    assert result.cdf([-np.inf, np.inf]) == pytest.approx([0, 1])
    atoms = sum(mass.value for mass in result.atoms.values())
    nodes, weights = np.polynomial.legendre.leggauss(8)
    half = np.diff(grid)[:, None] / 2
    areas = np.sum(result.pdf(grid[:-1, None] + half * (1 + nodes)) * half * weights, axis=1)
    # Between floats that are almost neighbours, the nodes cannot be placed.
    cramped, density = half[:, 0] < 100 * np.spacing(np.abs(grid[1:])), result.distribution
    if density.continuous:
        areas[cramped] = density.share * np.diff(density.smooth.cdf(grid))[cramped]
    assert areas.sum() + atoms == pytest.approx(1, abs=1e-3)
    for of in "pdf", "cdf":
        lower, upper = result.band(grid, of=of)
        assert (lower <= upper).all()
        assert np.isfinite(upper).all()
    assert np.isfinite(result.log_score(x)).all()
    median = result.quantile(0.5)
    assert median.lower <= median.value <= median.upper


def check_same_fit(a, b, scale, shift=0.0):
    """The fits may differ by Monte Carlo error, which is far less than a tenth of a band."""
    assert np.array(list(b.atoms)) == pytest.approx(np.array(list(a.atoms)) * scale + shift)
    x = a.ppf(np.linspace(0.02, 0.98, 25))
    x = x + 1e-6 * np.ptp(x)  # clear of the jumps, which scaling moves by rounding error
    lower, upper = a.band(x, of="cdf")
    assert (np.abs(b.cdf(x * scale + shift) - a.cdf(x)) <= 0.1 * (upper - lower) + 1e-9).all()


def check_same_recording(a, b, scale, shift=0.0):
    assert b.atoms.weights == pytest.approx(a.atoms.weights)
    if a.observations is None:
        assert b.observations is None
        return
    a, b = a.observations, b.observations
    assert b.step == pytest.approx(a.step * scale, rel=1e-6)
    assert (np.array(b.support) - shift) / scale == pytest.approx(a.support, abs=1e-6)
    for ends, moved in (a.lower, b.lower), (a.upper, b.upper):
        assert np.sort((moved - shift) / scale) == pytest.approx(np.sort(ends), abs=1e-6)
    assert np.sort(b.counts) == pytest.approx(np.sort(a.counts))


def read(x, **options):
    return interpret(tally(x, **options))


@examples(400)
@given(arbitrary | samples)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_recording_keeps_every_value_inside_its_support(x):
    if (recording := unless_rightly_refused(read, x)) is None:
        return
    total, cells = recording.atoms.weights.sum(), recording.observations
    if cells is not None:
        total += recording.sample.weights.sum()
        low, high = cells.support
        assert ((low <= cells.lower) & (cells.lower <= cells.upper) & (cells.upper <= high)).all()
        assert (cells.counts > 0).all()
    assert total == pytest.approx(x.size)


@examples(200)
@given(samples, st.integers(-9, 9))
def test_a_power_of_ten_does_not_change_the_recording(x, power):
    check_same_recording(read(x), read(x * 10.0**power), 10.0**power)


@examples(200)
@given(samples, st.floats(0.01, 100), st.floats(-1000, 1000), st.sampled_from([0, 0.5]))
def test_a_recording_moves_with_its_bounds_and_resolution(x, scale, shift, step):
    x = np.round(x / step) * step if step else x
    if np.ptp(x):
        bounds = np.array([x.min() - 1, np.inf])
        options = {"bounds": bounds * scale + shift, "resolution": step * scale}
        moved = read(x * scale + shift, **options)
        check_same_recording(read(x, bounds=bounds, resolution=step), moved, scale, shift)


@examples(20)
@given(arbitrary | samples)
def test_a_fit_is_a_distribution_or_a_clear_refusal(x):
    check_is_a_distribution(x)


@pytest.mark.slow
@examples(120)
@given(arbitrary)
def test_arbitrary_floats_give_a_distribution_or_a_clear_refusal(x):
    check_is_a_distribution(x)


@examples(10)
@given(samples, st.integers(-9, 9))
def test_a_shuffle_or_a_power_of_ten_gives_the_same_fit(x, power):
    original, shuffled = fit(x), fit(np.random.default_rng(0).permutation(x))
    assert np.array_equal(original.cdf(x), shuffled.cdf(x))
    check_same_fit(original, fit(x * 10.0**power), 10.0**power)


@examples(10)
@given(samples, st.floats(0.01, 100), st.floats(-1000, 1000), st.sampled_from([0, 0.5]))
def test_a_fit_moves_with_its_bounds_and_resolution(x, scale, shift, step):
    x = np.round(x / step) * step if step else x
    bounds = np.array([x.min() - 1, np.inf])
    moved = fit(x * scale + shift, bounds=bounds * scale + shift, resolution=step * scale)
    check_same_fit(fit(x, bounds=bounds, resolution=step), moved, scale, shift)


def test_the_comparison_of_fits_notices_a_small_shift():
    x = np.random.default_rng(0).normal(size=3000)
    with pytest.raises(AssertionError):
        check_same_fit(fit(x), fit(x + 0.05), 1.0)
