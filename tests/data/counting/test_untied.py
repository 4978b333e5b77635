"""Long columns are counted without a sort where they can be, and get the same cells."""

import numpy as np
import pytest

from stepdensity.data import interpret, tally
from stepdensity.data.counting.untied import MIN_VALUES, count_untied

N = MIN_VALUES + 1001


@pytest.fixture(scope="module")
def normal():
    return np.random.default_rng(0).normal(size=N)


def put(x, where, value):
    x = x.copy()
    x[where] = value
    return x


CASES = {
    "both signs": (lambda x: x, {}, True),
    "far offset": (lambda x: x - 1e9, {}, False),
    "near offset": (lambda x: x - 100, {}, True),
    "heavy tail": (lambda x: np.exp(3 * x), {"bounds": (0, None)}, True),
    "sorted": (np.sort, {}, True),
    "strided": (lambda x: x[::-1], {}, True),
    "missing": (lambda x: put(x, slice(5, None, 7), np.nan), {}, True),
    "shared slot": (lambda x: put(x, 9, 2.0**512), {}, False),
    "negative zero": (lambda x: put(x, 9, -0.0), {}, False),
    "breaks": (lambda x: x, {"partition": [-9, 0.7001, 9]}, False),
    "rounded": (lambda x: x.round(5), {}, False),
}


@pytest.mark.parametrize(("make", "options", "unsorted"), CASES.values(), ids=CASES)
def test_the_cells_are_those_of_the_sort(normal, make, options, unsorted):
    x = make(normal)
    whole = tally(x, **options)
    halves = tally(x[: N // 2], **options).extended(x[N // 2 :])
    assert (count_untied(x, whole.options.breaks, 0) is not None) == unsorted
    assert (whole.missing, whole.histogram.shift) == (halves.missing, halves.histogram.shift)
    np.testing.assert_array_equal(whole.histogram[:4], halves.histogram[:4])


def test_a_small_periodic_atom_is_found(normal):
    x = put(normal, slice(1, None, 4096), 1e-5)
    assert np.ravel(interpret(tally(x)).atoms[:2]).tolist() == [1e-5, np.sum(x == 1e-5)]


def test_one_bad_value_is_refused(normal):
    with pytest.raises(ValueError, match="infinite"):
        tally(put(normal, 9, np.inf))
    with pytest.raises(ValueError, match=r"1 value lies outside .* 20\.5"):
        interpret(tally(put(normal, 9, 20.5), bounds=(-16, 16)))
