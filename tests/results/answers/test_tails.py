import numpy as np
import pytest

from stepdensity.results.answers.tails import remainder

EDGES = np.append(0, 2.0 ** np.arange(12))
INDICES = np.array([[0.8], [1.5], [3.0]])
HEIGHTS = -np.diff(EDGES.clip(1) ** -INDICES) / np.diff(EDGES)


@pytest.mark.parametrize("side", [-1, 1])
def test_a_pareto_tail_is_continued_and_diverges_where_it_should(side):
    edges, heights = (side * EDGES)[::side], HEIGHTS[:, ::side]
    assert remainder(edges, heights, np.ones_like, side) == pytest.approx(2048 ** -INDICES[:, 0])
    exact = INDICES[1:, 0] / (INDICES[1:, 0] - 1) * 2048 ** (1 - INDICES[1:, 0])
    means = side * remainder(edges, heights, lambda x: x, side)
    assert means[0] == np.inf
    assert means[1:] == pytest.approx(exact, rel=0.2)  # mass is taken to lie mid-bin
    assert np.isinf(remainder(edges, heights, np.square, side)).tolist() == [True, True, False]


def test_even_bins_end_where_they_end():
    assert not remainder(np.arange(5.0), np.full((2, 4), 0.25), np.exp, 1).any()
