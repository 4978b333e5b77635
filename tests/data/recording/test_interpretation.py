"""What is found in the data, and just as much, what is not."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from stepdensity.data import interpret, tally

FAITHFUL = pd.read_csv(Path(__file__).parents[3] / "examples" / "faithful.csv")
WHOLE_LINE = -np.inf, np.inf


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def read(x, **options):
    return interpret(tally(x, **options))


def atoms(recording):
    return dict(zip(recording.atoms.values, recording.atoms.weights, strict=True))


def rounded(x, step):
    return np.round(x / step) * step


def heaped(rng, n, steps):
    return rounded(rng.gamma(4, 9000, n), rng.choice(steps, n))


@pytest.mark.parametrize("n", [5, 50, 500, 5000, 100_000])
def test_continuous_data_get_no_notes_but_the_support(rng, n):
    for x in rng.normal(size=n), rng.exponential(size=n), rng.normal(size=n).astype("float32"):
        for recording in read(x), read(x.round(7)):
            assert all("density may lie only" in note for note in recording.notes)
            assert not atoms(recording)
        assert read(x).grid is None


@pytest.mark.parametrize("n", [100, 1000, 30_000])
def test_ordinary_ties_are_neither_atoms_nor_heaps(rng, n):
    for _ in range(5):
        columns = [
            *(rounded(rng.normal(size=n), step) for step in (0.001, 0.01, 0.1, 0.4)),
            rng.lognormal(1, 2, n).round(),
            rng.laplace(0, 2, n).round(),
            rng.negative_binomial(0.5, 0.05, n),
            rng.choice(rng.normal(size=n), n),
            np.log(rng.poisson(60, n)),
            FAITHFUL.eruptions,
            FAITHFUL.waiting,
        ]
        for recording in map(read, columns):
            assert not atoms(recording)
            assert not any("heaped" in note for note in recording.notes)


def test_jumps_at_round_numbers_are_not_heaps(rng):
    x = rng.integers(3, 20, 50_000) / 10 + rng.exponential(0.03, 50_000)
    recording = read(np.floor(x * 100) / 100)
    assert (atoms(recording), recording.observations.step) == ({}, 0.01)


@pytest.mark.parametrize(
    ("step", "origin", "dtype"),
    [(0.5, 0, float), (0.1, 1e9, float), (1 / 3, 0.123, float), (0.01, 50, "f4"), (25, 10, int)],
)
def test_the_step_is_found(rng, step, origin, dtype):
    x = (origin + step * rng.normal(0, 20, 3000).round()).astype(dtype)
    cells = read(x).observations
    assert cells.step == pytest.approx(step)
    assert (cells.lower + cells.upper) / 2 == pytest.approx(np.unique(x), abs=step / 100, rel=0)


def test_the_step_outlasts_an_outlier_an_atom_and_many_distinct_values(rng):
    x = rng.normal(10, 2, 5000).round(1)
    assert read(np.append(x, 1e9)).observations.step == 0.1
    recording = read(np.append(x, [10.0371] * 400))
    assert (atoms(recording), recording.observations.step) == ({10.0371: 400}, 0.1)
    assert read(rng.lognormal(5, 1, 1_000_000).round(2)).observations.step == 0.01


@pytest.mark.parametrize(
    ("x", "step"),
    [
        ([3, 170, 9001], 1),
        ([0, 2, 4], 1),
        ([0, 2, 4] * 9, 2),
        ([0.25, 1.31, 7.7], 0.01),
        (np.arange(9) * 25, 25),
    ],
)
def test_a_grid_needs_no_ties_but_must_not_be_chance(x, step):
    assert read(x).grid.step == step


def roughness(cells, edges, truth):
    """The largest relative error of the counts between the edges."""
    inside = ((edges[:, None] - cells.lower) / (cells.upper - cells.lower + 1e-9)).clip(0, 1)
    return np.abs(
        np.diff(inside @ cells.counts) / cells.counts.sum() / np.diff(truth.cdf(edges)) - 1
    ).max()


def test_irregular_ties_are_spread_to_their_neighbours(rng):
    x = np.round(rng.normal(68, 4, 20_000).round() * 2.54, 1)
    edges, truth = np.arange(162.05, 183, 0.5), stats.norm(68 * 2.54, 4 * 2.54)
    assert roughness(read(x).observations, edges, truth) < 0.25
    assert roughness(read(x, resolution=0.1).observations, edges, truth) > 2


@pytest.mark.parametrize(("n", "finest"), [(20_000, 100), (20_000, 1e-7), (300_000, 1e-7)])
def test_heaps_are_shared_out_smoothly(rng, n, finest):
    recording = read(heaped(rng, n, [finest, 1000, 5000]))
    assert not atoms(recording)
    assert any("heaped at multiples of" in note for note in recording.notes)
    edges = np.arange(15_250, 45_000, 1000)
    assert roughness(recording.observations, edges, stats.gamma(4, scale=9000)) < 0.15


def test_spreading_ties_puts_nothing_in_a_vast_gap(rng):
    x = np.append(rng.choice(rng.normal(size=200), 5000), 1e15 + 1e9 * rng.normal(size=2))
    cells = read(x).observations
    assert not cells.counts[(cells.upper > 100) & (cells.lower < 1e14)].any()


def test_resampled_values_count_for_less(rng):
    x = rng.choice(rng.normal(size=1000), 50_000)
    assert read(x).observations.counts.sum() < 5000
    assert read(rng.normal(size=50_000).round(2)).observations.counts.sum() == 50_000


@pytest.mark.parametrize("mean", [0.05, 0.3, 1, 5])
def test_the_zeros_of_poisson_counts_are_no_atom(rng, mean):
    assert not any(atoms(read(rng.poisson(mean, n))) for n in (200, 5000, 100_000))


def test_zeros_among_heaps_are_the_only_atom(rng):
    x = np.append(np.zeros(1200), 1000 + heaped(rng, 3600, [1, 100, 1000, 5000]))
    assert atoms(read(x)) == {0: 1200}


def test_a_stated_resolution_replaces_what_would_be_found(rng):
    x = heaped(rng, 20_000, [100, 1000, 5000])
    for step in 0, 100, 5000:
        recording = read(x, resolution=step, bounds=WHOLE_LINE)
        assert (recording.observations.upper - recording.observations.lower == step).all()
        assert not atoms(recording)


def test_censoring_gives_atoms_and_bounds(rng):
    x = rng.normal(size=2000).clip(-1, 1.5)
    recording = read(x)
    assert atoms(recording) == {-1: (x == -1).sum(), 1.5: (x == 1.5).sum()}
    assert recording.observations.support == (-1, 1.5)


def test_stated_atoms_replace_those_that_would_be_found(rng):
    x = np.concatenate([rng.normal(size=500), [0.25] * 100, [0.1] * 2])
    assert atoms(read(x)) == {0.25: 100}
    assert atoms(read(x, atoms=[])) == {}
    assert atoms(read(x.astype("float32"), atoms=[0.1, 9])) == {0.1: 2, 9: 0}


def test_weighted_atoms_and_cells_add_up_to_the_effective_size(rng):
    x, weights = np.append(np.zeros(300), rng.lognormal(size=700)), rng.exponential(size=1000)
    recording, effective = read(x, weights=weights), weights.sum() ** 2 / (weights**2).sum()
    assert recording.n == 1000
    assert atoms(recording)[0] == pytest.approx(effective * weights[:300].sum() / weights.sum())
    assert atoms(recording)[0] + recording.sample.weights.sum() == pytest.approx(effective)


def test_zero_is_a_bound_only_for_data_that_come_near_it(rng):
    x = rng.exponential(size=2000)
    expected = [
        (x, (0, np.inf)),
        (-x, (-np.inf, 0)),
        (x.round(1), (0, np.inf)),
        (rng.poisson(2, 2000), (-0.5, np.inf)),
        (rng.normal(100, 5, 2000), WHOLE_LINE),
        (np.append(x, -0.01), WHOLE_LINE),
    ]
    for values, support in expected:
        assert read(values).observations.support == support
    assert read(x, bounds=WHOLE_LINE).observations.support == WHOLE_LINE


def test_cells_are_wrapped_onto_a_circle():
    hours = np.repeat(np.arange(-24, 49), 10)
    cells = read(hours, period=24).observations
    assert (cells.periodic, cells.support) == (True, (12.5, 36.5))
    assert cells.counts.tolist() == [*[30] * 11, 40, *[30] * 12]
    assert read(hours, period=24, bounds=(-12, 12)).start == -12


def test_zero_can_mark_calm_among_wind_directions(rng):
    x = np.append(rng.integers(1, 37, 20_000) * 10, np.zeros(2000))
    assert atoms(read(x, period=360, atoms=[0])) == {0: 2000}
    assert atoms(read(x, period=360)) == {0: pytest.approx(2000, abs=100)}
