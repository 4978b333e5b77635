"""A normal approximation to the posterior, in time and memory linear in the number of groups.

The precision is an arrow: a block for the common coefficients, a block for each group, and each
group's border with the common ones.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular

from stepdensity.conditional.model.design import SHARED
from stepdensity.conditional.model.likelihood import TableLikelihood
from stepdensity.models.arrays import Floats, Indices


class Information(NamedTuple):
    """Fisher's information about the coefficients.

    Attributes
    ----------
    common : shape (common, common)
    groups : shape (groups, each, common + each)
    gauge : shape (2, shared)
        How far a change in the shared shape only moves or stretches it, in standard errors. The
        intercepts do that already, so these two directions are held still, and `common` says so.
    """

    common: Floats
    groups: Floats
    gauge: Floats

    @classmethod
    def of(cls, likelihood: TableLikelihood, draws: Floats) -> Self:
        """Gather the cells' information, around some `draws` of the coefficients."""
        design, (values, channels, group) = likelihood.cells.design, likelihood.cells.columns
        by_cell, shared = likelihood.information(draws)
        first, size = SHARED.stop, design.common
        common = np.zeros((size, size))
        groups = np.zeros((design.groups, design.each, size + design.each))
        members = sparse.csr_array(
            (np.ones(group.size), (group, np.arange(group.size))), shape=(design.groups, group.size)
        )
        for channel in range(design.channels):
            own = by_cell[:, channel]
            weighted = np.hstack([own[:, :first], values * own[:, first + channels]])
            columns = np.flatnonzero(channels == channel)
            in_common = columns[columns < size - first]
            common[first + in_common] = values[:, in_common].T @ weighted[:, :size]
            for column in columns[in_common.size :]:
                members.data = values[members.indices, column]
                groups[:, first + column - size] = members @ weighted
        common[SHARED, first:] = common[first:, SHARED].T
        moves = design.intercepts[:2]
        gauge = common[moves, SHARED] / np.sqrt(common[moves, moves] + 1e-12)[:, None]
        common[SHARED, SHARED] = shared + gauge.T @ gauge
        return cls(common, groups, gauge)

    @property
    def diagonal(self) -> Floats:
        """The information about each coefficient, were the others known."""
        local = self.groups[:, :, len(self.common) :].diagonal(axis1=1, axis2=2)
        return np.append(self.common.diagonal(), local)


class Root(NamedTuple):
    """A square root R of the covariance, so that R u is a draw for a standard normal u.

    Attributes
    ----------
    common : shape (common, common)
    border : shape (groups × each, common)
    groups : shape (groups, each, each)
    log_shrinkage : float
        The log of the posterior's volume over the prior's.
    """

    common: Floats
    border: Floats
    groups: Floats
    log_shrinkage: float

    @classmethod
    def of(cls, information: Information, variances: Floats) -> Self:
        """Factorise the `information` plus the precision of an independent prior."""
        size, (count, each, _) = len(information.common), information.groups.shape
        scale, local = np.sqrt(variances[:size]), np.sqrt(variances[size:]).reshape(count, each, 1)
        blocks = np.linalg.cholesky(_plus_one(information.groups[..., size:] * local * local.mT))
        inverses = np.linalg.inv(blocks)
        border = inverses @ (information.groups[..., :size] * local * scale)
        flat = border.reshape(-1, size)
        corner = _plus_one(information.common * scale * scale[:, None]) - flat.T @ flat
        corner = np.linalg.cholesky(corner)
        common = solve_triangular(corner, np.eye(size), lower=True, check_finite=False).T
        groups = local * inverses.mT
        pivots = np.append(corner.diagonal(), blocks.diagonal(axis1=1, axis2=2))
        border = -(groups @ border).reshape(-1, size) @ common
        return cls(scale[:, None] * common, border, groups, -float(np.log(pivots).sum()))

    def times(self, u: Floats) -> Floats:
        """Return R u, along the last axis."""
        size, (count, each, _) = len(self.common), self.groups.shape
        common = u[..., :size] @ self.common.T
        if not each:
            return common
        local = self.groups @ u[..., size:].reshape(*u.shape[:-1], count, each, 1)
        local = local.reshape(*u.shape[:-1], -1) + u[..., :size] @ self.border.T
        return np.concatenate([common, local], axis=-1)

    def transposed_times(self, gradient: Floats) -> Floats:
        """Return Rᵀ `gradient`."""
        size, (count, each, _) = len(self.common), self.groups.shape
        common = gradient[:size] @ self.common
        if not each:
            return common
        local = gradient[size:].reshape(count, 1, each) @ self.groups
        return np.concatenate([common + gradient[size:] @ self.border, local.ravel()])

    def covariance(self, index: Indices) -> Floats:
        """Return the covariance within each row of `index`: common ones, or one for each group."""
        size = len(self.common)
        if index[0, 0] < size:
            return self.common[index] @ self.common[index].mT
        border, own = self.border[index - size], self.groups[:, index[0] - size]
        return border @ border.mT + own @ own.mT


def _plus_one(matrices: Floats) -> Floats:
    """Add the identity, and enough more to outweigh rounding error."""
    return matrices + np.eye(matrices.shape[-1]) * (1 + 1e-12 * matrices)
