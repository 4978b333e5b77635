"""Lower-triangular matrices whose first g columns are dense and whose others are diagonal.

They are the Cholesky factors of Gaussians in which the *local* coordinates are independent given
the first g, as a multilevel model's effects are given its other parameters. One of order k is
stored with shape (k, g + 1): the dense columns, then the rest of the diagonal. With g = k it is
any Cholesky factor. Vectors are the rows of arrays.
"""

import numpy as np
from scipy.linalg import solve_triangular

from stepdensity.models.arrays import Floats


def from_diagonal(diagonal: Floats, g: int) -> Floats:
    """Return a diagonal matrix."""
    factor = np.zeros((len(diagonal), g + 1))
    factor[diagonal_indices(factor)] = diagonal
    return factor


def diagonal_indices(factor: Floats) -> tuple[np.ndarray, np.ndarray]:
    """Return where the diagonal is stored."""
    rows = np.arange(len(factor))
    return rows, np.minimum(rows, factor.shape[1] - 1)


def times(factor: Floats, vectors: Floats) -> Floats:
    """Return L v."""
    return vectors[:, : factor.shape[1] - 1] @ factor[:, :-1].T + vectors * factor[:, -1]


def transposed_times(factor: Floats, vectors: Floats) -> Floats:
    """Return Lᵀ v."""
    g = factor.shape[1] - 1
    return np.hstack([vectors @ factor[:, :g], vectors[:, g:] * factor[g:, g]])


def product(left: Floats, right: Floats) -> Floats:
    """Return the product of two factors, which has their shape."""
    return np.column_stack([times(left, right[:, :-1].T).T, left[:, -1] * right[:, -1]])


def inverse(factor: Floats) -> Floats:
    """Return the inverse, which has the same shape."""
    g = factor.shape[1] - 1
    top = solve_triangular(factor[:g, :g], np.eye(g, g + 1), lower=True, check_finite=False)
    return np.vstack([top, (np.eye(g + 1)[g] - factor[g:, :g] @ top) / factor[g:, g:]])


def mean_outer(left: Floats, right: Floats, g: int) -> Floats:
    """Return the entries of the mean of u vᵀ that a factor has room for."""
    diagonal = (left * right).mean(axis=0)
    return np.tril(np.column_stack([left.T @ right[:, :g] / len(left), diagonal]))


def transposed_product(left: Floats, right: Floats) -> Floats:
    """Return the entries of Lᵀ R that a factor has room for."""
    dense = transposed_times(left, right[:, :-1].T).T
    return np.tril(np.column_stack([dense, left[:, -1] * right[:, -1]]))


def triangle(root: Floats) -> tuple[Floats, Floats]:
    """Return the Cholesky factor of R Rᵀ, and the rotation Q that makes it R Q."""
    rotation, upper = np.linalg.qr(root.T)
    signs = np.sign(np.diag(upper))
    return upper.T * signs, rotation * signs


def condition(factor: Floats, index: int) -> tuple[Floats, Floats]:
    """Return a factor for the other coordinates given one, and the regression of all on it."""
    g, others = factor.shape[1] - 1, np.delete(factor, index, axis=0)
    slope = factor[:, :g] @ factor[index, :g] / (factor[index] ** 2).sum()
    slope[index] = 1
    if index >= g:  # a local coordinate says little about the rest
        return others, slope
    top, rotation = triangle(np.vstack([factor[index, :g], others[: g - 1, :g]]))
    dense = np.vstack([top[1:], others[g - 1 :, :g] @ rotation])
    return np.column_stack([dense[:, 1:], others[:, g]]), slope
