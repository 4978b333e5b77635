import numpy as np
import pytest

from stepdensity.improper import Box, Ratios, Shell, Successes


@pytest.mark.parametrize(
    ("region", "inside", "outside"),
    [
        (Box([(0, 1), (2, None)]), [0.5, 99], [0.5, 1]),
        (Shell(mean=(0, 1), r=(1, 2)), [-0.5, 1.5], [0.4, 0.6]),
        (Shell(mean=(0, 1), r=(1, 2)), [1.5, -0.5], [2, 4]),
        (Successes(range(1, 3)), [1, 0, 1], [1, 1, 1]),
        (Ratios((1, 2)), [10, 15], [-10, -15]),
        (Ratios((1, 2), x=(0, 1)), [0.5, 0.75], [0, 0]),
    ],
)
def test_membership(region, inside, outside):
    assert region.contains([inside, outside]).tolist() == [True, False]
    assert region.contains(np.empty((0, len(inside)))).shape == (0,)


def test_regions_are_values():
    assert Box(np.array([[0, 1], [2, 3]])) == Box([(0, 1), (2, 3)])
    assert {Successes([2, 1, 2]), Successes({1, 2})} == {Successes([1, 2])}


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: Box([(1, 0)]), ValueError, "low <= high"),
        (lambda: Box([(0, np.nan)]), ValueError, "low <= high"),
        (lambda: Box([0, 1]), TypeError, "pair of numbers"),
        (lambda: Box([]), ValueError, "at least one side"),
        (lambda: Shell(mean=(0, 1), r=(-1, 1)), ValueError, "negative"),
        (lambda: Ratios((-1, 1)), ValueError, "negative"),
        (lambda: Successes([1.5]), ValueError, "whole numbers"),
        (lambda: Successes([-1]), ValueError, "non-negative"),
        (lambda: Box([(0, 1)]).contains([0, 1]), ValueError, "1 values along"),
    ],
)
def test_bad_regions_are_refused(build, error, message):
    with pytest.raises(error, match=message):
        build()
