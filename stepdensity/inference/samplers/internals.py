"""The names of nutpie and PyTensor that we use and they do not publish.

The public route, `nutpie.compile_pymc_model`, compiles anew in each process and for each number of
parameters; docs/architecture.md gives what each route costs.
"""

import ctypes
import time
from collections.abc import Callable
from itertools import count
from threading import get_ident
from typing import Any

import numpy as np

from stepdensity.models.arrays import Floats

type LogDensity = Callable[[Floats], tuple[Any, Floats]]


class Function:
    """A nearly standard normal log density with its gradient, which `run_nuts` can sample.

    Python builds and destroys a worker thread's state on every call, at the cost of a gradient,
    unless the thread has a claim on it. Each chain holds one from its first draw to its last.
    """

    def __init__(self, log_density: LogDensity, size: int, name: str) -> None:
        self._log_density, self.size, self._name = log_density, size, name
        self._claims: dict[int, int] = {}
        self._stopping = False

    def for_nutpie(self, length: int) -> Any:
        """Return the model for one run, whose chains have `length` draws, tuning included."""
        from nutpie.compiled_pyfunc import from_pyfunc  # slow to import

        def start_chain(*_: int) -> Callable[[Floats], dict[str, Floats]]:
            made = count(1)

            def record(point: Floats) -> dict[str, Floats]:
                if next(made) >= length or self._stopping:
                    self._release()
                elif get_ident() not in self._claims:
                    self._claims[get_ident()] = ctypes.pythonapi.PyGILState_Ensure()
                return {self._name: point}

            return record

        def start(seed: int) -> Floats:
            return np.random.default_rng(seed).uniform(-1, 1, self.size)

        layout = [np.dtype(float)], [(self.size,)], [self._name]
        return from_pyfunc(
            self.size, lambda: self._evaluate, start_chain, *layout, make_initial_point_fn=start
        )

    def stop(self) -> None:
        """Wait for the draws under way to release their claims, before the run is cancelled."""
        self._stopping, deadline = True, time.monotonic() + 2
        while self._claims and time.monotonic() < deadline:
            time.sleep(0.001)

    def _evaluate(self, point: Floats) -> tuple[Any, Floats]:
        try:
            return self._log_density(point)
        except BaseException:
            self._release()
            raise

    def _release(self) -> None:
        if (claim := self._claims.pop(get_ident(), None)) is not None:
            ctypes.pythonapi.PyGILState_Release(claim)


def machine_code(function: Any) -> Callable[..., Any]:
    """Return the Numba function inside a PyTensor function, whose own checks cost more than it."""
    return function.vm.jit_fn


def compiled_log_density(compiled: Any) -> LogDensity:
    """Return the log density and gradient that `nutpie.compile_pymc_model` has compiled."""
    return compiled.logp_func
