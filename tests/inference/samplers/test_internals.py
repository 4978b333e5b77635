"""The unpublished names of nutpie and PyTensor still do what we use them for."""

import _thread
import sys
import time
from contextlib import nullcontext
from itertools import count

import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest

from stepdensity.inference.samplers.gradient import compile_target
from stepdensity.inference.samplers.internals import Function, machine_code
from stepdensity.inference.samplers.nuts import run_nuts
from stepdensity.models import SimpleRandomDensity
from stepdensity.models.posterior import Posterior


def test_nutpie_samples_a_plain_function():
    model = Function(lambda x: (-(x - 1) @ (x - 1) / 2, 1 - x), 2, "x")
    idata = run_nuts(model, draws=300, tune=50, cores=1, seed=1)
    error = 1 / np.sqrt(idata.attrs["min_ess"])
    assert idata["posterior/x"].mean(["chain", "draw"]).values == pytest.approx(1, abs=4.5 * error)


@pytest.mark.usefixtures("interruptible")
@pytest.mark.parametrize("ending", [None, KeyboardInterrupt, ZeroDivisionError])
def test_no_thread_state_outlives_a_run(ending):
    calls, before = count(), set(sys._current_exceptions())

    def log_density(x):
        if next(calls) == 5000 and ending:
            _thread.interrupt_main() if ending is KeyboardInterrupt else 1 / 0
        return -x @ x / 2, -x

    # nutpie turns an error into a panic of its own class, which quotes it.
    stopped = pytest.raises(BaseException, check=lambda error: ending.__name__ in repr(error))
    with stopped if ending else nullcontext():
        run_nuts(
            Function(log_density, 2, "x"), draws=10**4 if ending else 200, cores=1, check=False
        )
    time.sleep(0.5)  # for a cancelled chain to end its draw
    assert set(sys._current_exceptions()) <= before


def test_machine_code_computes_the_function():
    x = pt.vector()
    code = machine_code(pytensor.function([x], [x.sum(), 2 * x], mode="NUMBA"))
    total, doubled = code(np.arange(3.0))
    assert (total, doubled.tolist()) == (3, [0, 2, 4])


def test_one_compilation_serves_every_size(monkeypatch):
    def target(k):
        return Posterior.given(SimpleRandomDensity(np.linspace(0, 1, k + 1), cov=np.eye(k))).target

    compile_target(target(2))
    monkeypatch.delattr(pytensor, "function")
    assert compile_target(target(7)).size == 7
