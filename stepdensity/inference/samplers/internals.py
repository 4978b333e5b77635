"""The names of nutpie and PyTensor that we use and they do not publish.

The public route, `nutpie.compile_pymc_model`, compiles anew in each process and for each number of
parameters; docs/architecture.md gives what each route costs.
"""

import ctypes
from collections.abc import Callable
from threading import get_ident
from typing import Any

import numpy as np

from stepdensity.models.arrays import Floats

type LogDensity = Callable[[Floats], tuple[Any, Floats]]


def for_nutpie(log_density: LogDensity, size: int, name: str) -> Any:
    """Wrap a function that returns a nearly standard normal log density and its gradient."""
    from nutpie.compiled_pyfunc import from_pyfunc  # slow to import

    # Python builds and destroys a worker thread's state on every call, at the cost of a gradient,
    # unless the thread has a claim on it. Each draw after a chain's first holds one while it lasts.
    claims: dict[int, int | None] = {}

    def start_chain() -> LogDensity:
        claims.pop(get_ident(), None)
        return evaluate

    def evaluate(point: Floats) -> tuple[Any, Floats]:
        if claims.get(get_ident(), 0) is None:
            claims[get_ident()] = ctypes.pythonapi.PyGILState_Ensure()
        try:
            return log_density(point)
        except BaseException:
            end_draw(point)
            raise

    def end_draw(point: Floats) -> dict[str, Floats]:
        if (claim := claims.get(get_ident())) is not None:
            ctypes.pythonapi.PyGILState_Release(claim)
        claims[get_ident()] = None
        return {name: point}

    return from_pyfunc(
        size,
        start_chain,
        lambda *_: end_draw,
        [np.dtype(float)],
        [(size,)],
        [name],
        make_initial_point_fn=lambda seed: np.random.default_rng(seed).uniform(-1, 1, size),
    )


def machine_code(function: Any) -> Callable[..., Any]:
    """Return the Numba function inside a PyTensor function, whose own checks cost more than it."""
    return function.vm.jit_fn


def compiled_log_density(compiled: Any) -> LogDensity:
    """Return the log density and gradient that `nutpie.compile_pymc_model` has compiled."""
    return compiled.logp_func
