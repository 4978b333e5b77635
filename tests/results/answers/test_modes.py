import numpy as np
import pytest
from dirichlet_fits import dirichlet_fit
from scipy import stats

import stepdensity as sd


def locations(fit):
    return [mode.location for mode in fit.modes()]


def test_old_faithful_has_two_certain_modes(eruptions):
    modes = sd.fit(eruptions, method="laplace", seed=1).modes()
    certain = [mode.location for mode in modes if mode.probability > 0.99]
    assert certain == pytest.approx([1.9, 4.4], abs=0.2)


def test_probability_is_that_of_a_dip_between_the_peaks():
    first, middle, last = stats.gamma.rvs([[400], [90], [115]], size=(3, 200_000), random_state=1)
    enough_mass = (last - middle) / (first + middle + last) > 5 / 605
    expected = np.mean((middle < 0.9 * last) & enough_mass)
    main, second = dirichlet_fit([0, 1, 2, 3], [400, 90, 115]).modes()
    assert main.probability == 1
    assert second.probability == pytest.approx(expected, abs=0.04)


def test_ripples_in_a_tail_or_on_a_plateau_are_not_modes():
    tail = [1e7, 5e6, 1e6, 1e5, 100, 3000, 100, 2000]
    assert locations(dirichlet_fit(range(9), tail)) == [0]
    assert len(locations(dirichlet_fit(range(7), [1e7, 1.01e7] * 3))) == 1


def test_a_ripple_on_a_summit_does_not_split_its_probability():
    (mode,) = dirichlet_fit(range(6), [20, 100, 95, 101, 20]).modes()
    assert mode.probability == 1


def test_the_mode_of_rounded_data_is_no_further_out_than_a_recorded_value():
    assert locations(dirichlet_fit(np.arange(5) - 0.5, [500, 250, 120, 60], step=1.0)) == [0]


def test_nothing_inside_an_open_bucket_is_a_mode():
    cells = [0.0, 1, 2], [1, 2, np.inf], [500.0, 100, 400]
    assert locations(dirichlet_fit(range(5), [500, 100, 390, 10], cells=cells)) == [0]


def test_a_small_distant_cluster_is_a_mode():
    fit = dirichlet_fit(range(8), [1e4, 1e6, 1e4, 1, 1, 1e4, 1])
    assert locations(fit) == pytest.approx([1.5, 5.5], abs=0.1)


@pytest.mark.parametrize("turn", range(6))
def test_modes_on_a_circle_do_not_depend_on_the_seam(turn):
    fit = dirichlet_fit(range(7), np.roll([900, 880, 200, 600, 100, 500], turn), periodic=True)
    assert [mode.probability for mode in fit.modes()] == [1, 1]
