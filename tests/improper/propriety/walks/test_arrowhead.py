"""Each operation against the same one on full matrices."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from stepdensity.improper.propriety.walks import arrowhead

ORDER = 6


def random_factor(g, seed):
    """Return a factor as it is stored, and in full."""
    rng = np.random.default_rng(seed)
    full = np.diag(rng.uniform(1, 2, ORDER))
    full[:, :g] += np.tril(rng.normal(size=(ORDER, g)), -1)
    return stored(full, g), full


def stored(full, g):
    return np.column_stack([np.tril(full)[:, :g], np.diag(full) * (np.arange(len(full)) >= g)])


@pytest.mark.parametrize("g", [0, 2, ORDER])
def test_arithmetic(g):
    (left, L), (right, R) = random_factor(g, 0), random_factor(g, 1)
    u, v = np.random.default_rng(2).normal(size=(2, 4, ORDER))
    assert_allclose(arrowhead.times(left, v), v @ L.T)
    assert_allclose(arrowhead.transposed_times(left, v), v @ L)
    assert_allclose(arrowhead.product(left, right), stored(L @ R, g))
    assert_allclose(arrowhead.transposed_product(left, right), stored(L.T @ R, g))
    assert_allclose(arrowhead.inverse(left), stored(np.linalg.inv(L), g), atol=1e-12)
    assert_allclose(arrowhead.mean_outer(u, v, g), stored(u.T @ v / 4, g))


@pytest.mark.parametrize(("g", "index"), [(3, 0), (3, 2), (ORDER, 4)])
def test_conditioning_on_a_dense_coordinate(g, index):
    factor, full = random_factor(g, 3)
    covariance = full @ full.T
    given, slope = arrowhead.condition(factor, index)
    assert_allclose(slope, covariance[index] / covariance[index, index])
    remainder = covariance - np.outer(slope, covariance[index])
    root = arrowhead.times(given, np.eye(ORDER - 1)).T
    assert_allclose(root @ root.T, np.delete(np.delete(remainder, index, 0), index, 1), atol=1e-12)
