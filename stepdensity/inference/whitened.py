"""A posterior in coordinates u that make it nearly standard normal.

Each candidate j is centred at its mode and scaled by its Hessian there, and all candidates share
u. That is only a change of variables, so draws of u, and then of j given u, are exact.
"""

from collections.abc import Sequence
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from scipy.linalg import solve_triangular

from stepdensity.models import Candidate, Counts
from stepdensity.models.arrays import Floats
from stepdensity.models.mode import find_mode


class Whitened(NamedTuple):
    """The arrays that define the posterior: NumPy's, or PyTensor's inside the PyMC model.

    `offset` is log Laplace evidence, times the candidate's weight, less the wide cells' share.
    `pools` marks the bins of each pooled cell (see `whiten`), and `detail` is the part of the basis
    that moves mass within them. Both are empty where nothing is pooled.
    """

    log_masses: Any
    basis: Any
    offset: Any
    slope: Any
    slack: Any
    level_slope: Any
    level_precision: Any
    tilt: Any
    overlaps: Any
    in_cells: Any
    pools: Any
    detail: Any

    def evaluate(self, u: Any, xp: ModuleType = np) -> tuple[Any, Any]:
        """Return log p(u, j, data) − log N(u; 0, I) and the bin masses, for every candidate j.

        `u` has shape (..., r); the results have shapes (..., J) and (..., J, k). With
        `xp=pytensor.tensor` this builds the PyMC model's graph.
        """
        candidates, k = self.log_masses.shape[0], self.log_masses.shape[1]
        batch = tuple(u.shape[i] for i in range(u.ndim - 1))
        shift = (u @ self.basis).reshape((*batch, candidates, k))
        # The basis is centred, so the total is at least one. Only overflow needs a guard.
        masses = xp.exp(xp.minimum(self.log_masses + shift, 300.0))
        total = masses.sum(axis=-1)
        rise = xp.log(total + 1e-300)  # keeps PyTensor from adding guards that repeat the exps
        log_ratio = (
            self.offset
            + u @ self.slope
            + u**2 @ self.slack
            - self.tilt * rise
            - self.level_precision * (u @ self.level_slope + rise) ** 2 / 2
            + xp.log(masses @ self.overlaps + 1e-300) @ self.in_cells
        )
        return log_ratio, masses / total[..., None]

    def refine(self, u: Any, masses: Any, xp: ModuleType = np) -> Any:
        """Share out each pooled cell's mass among its bins, given the `masses` of `evaluate`."""
        shaped = masses * xp.exp((u @ self.detail).reshape(masses.shape).clip(-300, 300)) + 1e-300
        return shaped * ((masses @ self.pools) / (shaped @ self.pools) @ self.pools.T)

    def candidate(self, j: int) -> "Whitened":
        """Return candidate j alone."""
        k = self.log_masses.shape[1]
        own = {name: getattr(self, name)[..., j : j + 1] for name in _PER_CANDIDATE}
        own |= {name: getattr(self, name)[:, j * k : (j + 1) * k] for name in ("basis", "detail")}
        return self._replace(log_masses=self.log_masses[j : j + 1], **own)

    def log_laplace(self) -> Floats:
        """Return each candidate's weight times its unnormalised evidence, by Laplace, in logs."""
        return self.evaluate(np.zeros(len(self.basis)))[0]

    def to_dataset(self) -> xr.Dataset:
        """Return the arrays with named dimensions, as `constant_data` holds them."""
        return xr.Dataset({name: (DIMS[name], array) for name, array in self._asdict().items()})

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset | xr.DataTree) -> "Whitened":
        """Invert `to_dataset`."""
        return cls(*(np.array(dataset[name].values, order="C") for name in cls._fields))


DIMS = {
    "log_masses": ("candidate", "bin"),
    "basis": ("direction", "candidate_bin"),
    "offset": ("candidate",),
    "slope": ("direction", "candidate"),
    "slack": ("direction", "candidate"),
    "level_slope": ("direction", "candidate"),
    "level_precision": ("candidate",),
    "tilt": ("candidate",),
    "overlaps": ("bin", "cell"),
    "in_cells": ("cell",),
    "pools": ("bin", "pool"),
    "detail": ("direction", "candidate_detail"),
}
_PER_CANDIDATE = [name for name, dims in DIMS.items() if dims[-1] == "candidate"]


def whiten(candidates: Sequence[Candidate], counts: Counts, *, pool: bool = False) -> Whitened:
    """Return the posterior of a mixture of simple random densities on one partition.

    For a single candidate of log weight zero, ∫ exp(log_ratio) N(u; 0, I) du is f_S(1) times the
    evidence.

    A large count in a cell of several bins pins their total and leaves the split free, which makes
    a thin, curved ridge that NUTS cannot follow. With `pool`, the prior's mean log-height over such
    a cell sets its mass, and the rest only shares that out. The posterior is then as well behaved
    as that of exact counts; the prior differs from the candidate's in the second order.
    """
    rank = max(candidate.density.factor.shape[1] for candidate in candidates)
    pooled = counts.separate_cells() & pool
    members = (counts.overlaps[pooled] > 0.5).T
    # Each bin outside the pooled cells is a pool of its own.
    alone = np.eye(len(members), dtype=bool)[:, ~members.any(axis=1)] if pooled.any() else members
    pools = np.hstack([members, alone]).astype(float)
    parts = [_whiten_one(candidate, counts, rank, pooled, pools) for candidate in candidates]
    stacked = {name: np.stack([part[name] for part in parts], axis=-1) for name in _PER_CANDIDATE}
    return Whitened(
        log_masses=np.stack([part["log_masses"] for part in parts]),
        basis=np.ascontiguousarray(np.hstack([part["basis"] for part in parts])),
        overlaps=np.ascontiguousarray(counts.overlaps[~pooled].T),
        in_cells=counts.in_cells[~pooled],
        pools=pools,
        detail=np.hstack([part["detail"] for part in parts]),
        **stacked,
    )


def _whiten_one(
    candidate: Candidate, counts: Counts, rank: int, pooled: np.ndarray, pools: Floats
) -> dict[str, Any]:
    density, v = candidate.density, candidate.density.level_variance
    mode = find_mode(density, counts, candidate.guess)
    masses = np.exp(mode.log_masses)
    own_rank = len(mode.root)
    # Rotating u makes the prior's precision diagonal too, which saves a matrix product.
    unroot = solve_triangular(mode.root, np.eye(own_rank), lower=True)
    prior_precision, rotation = np.linalg.eigh(unroot @ unroot.T)
    to_coefficients = np.pad(rotation.T @ unroot, ((0, rank - own_rank), (0, 0)))
    basis = to_coefficients @ density.factor.T
    level_slope = basis @ masses
    basis -= level_slope[:, None]
    prior_slope = to_coefficients @ mode.coefficients + level_slope * mode.level / v
    in_cells = counts.in_cells[~pooled] @ np.log(counts.overlaps[~pooled] @ masses + 1e-300)
    in_bins = Counts(counts.in_bins, counts.in_cells[pooled], counts.overlaps[pooled]).expected(
        masses
    )
    detail = np.zeros((rank, 0))
    if pooled.any():
        shares = pools * (masses[:, None] + 1e-300)
        detail = basis - basis @ (shares / shares.sum(axis=0)) @ pools.T
        basis -= detail
    return {
        "log_masses": mode.log_masses,
        "basis": basis,
        "detail": detail,
        "offset": candidate.log_weight + mode.log_integral - in_cells,
        "slope": basis @ in_bins - prior_slope,
        "slack": np.pad((1 - prior_precision) / 2, (0, rank - own_rank)),
        "level_slope": level_slope,
        "level_precision": 1 / v,
        "tilt": counts.n + mode.level / v,
    }
