"""The whitened model's log density and gradient, compiled once for each kind of rows."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from stepdensity.inference.samplers.internals import Function, machine_code
from stepdensity.models.posterior import Target

_compiled: dict[tuple[str, ...], Callable[..., Any]] = {}
_compiling = threading.Lock()  # the compilers change the warning filters while they work


def compile_target(target: Target) -> Any:
    """Return `target` as nutpie takes it. Its draws are those of the model's `whitened`."""
    with _compiling:
        from stepdensity.models.pymc.graph import compile_log_density, target_arrays

        arrays, size = target_arrays(target), len(target.basis) + 1
        if (names := tuple(arrays)) not in _compiled:
            function = machine_code(compile_log_density(target))
            function(*arrays.values(), np.zeros(size))  # Numba waits for the first call
            _compiled[names] = function
    return Function(partial(_compiled[names], *arrays.values()), size, "whitened")
