"""The PyMC transform that holds heights to the hyperplane Σ dᵢhᵢ = 1."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform

from stepdensity.models.arrays import Floats


class HyperplaneTransform(Transform):
    """Map a free vector u to the heights whose logs are `centre + basis @ u`, normalised.

    Parameters
    ----------
    widths, centre : shape (k,)
    basis : shape (k, rank)
        With columns independent of each other and of the constant vector. At rank k − 1, the
        Jacobian is that of the paper's measure τ₁ (Lemma 2.1). At a lower rank, the heights lie
        on a surface, and the same formula defines the measure there.
    """

    name = "hyperplane"
    ndim_supp = 1

    def __init__(self, widths: Floats, centre: Floats, basis: Floats) -> None:
        left, lengths, right = np.linalg.svd(basis - basis.mean(axis=0), full_matrices=False)
        self._log_widths, self._centre, self._basis = np.log(widths), centre, basis
        self._inverse = left / lengths @ right
        self._log_volume = np.log(widths.size) / 2 + np.log(lengths).sum()

    def forward(self, value: Any, *inputs: Any) -> Any:
        """Return the coordinates of heights."""
        offsets = pt.log(value) - self._centre
        return (offsets - offsets.mean(axis=-1, keepdims=True)) @ self._inverse

    def backward(self, value: Any, *inputs: Any) -> Any:
        """Return the heights at coordinates."""
        return pt.exp(self._log_heights(value))

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        """Return log dτ₁/du. Its ∏hᵢ cancels the lognormal's ∏1/hᵢ."""
        return self._log_heights(value).sum(axis=-1) + self._log_volume

    def _log_heights(self, value: Any) -> Any:
        z = self._centre + pt.as_tensor(value) @ self._basis.T
        return pt.special.log_softmax(z + self._log_widths, axis=-1) - self._log_widths
