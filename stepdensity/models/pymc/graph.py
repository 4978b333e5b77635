"""The whitened posterior as a PyMC model, whose graph is compiled once for all data and all k."""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from nutpie.compiled_pyfunc import from_pyfunc
from pytensor.graph.replace import graph_replace

from stepdensity.inference.whitened import DIMS, Whitened
from stepdensity.models.arrays import Floats

_INPUTS = [name for name in Whitened._fields if name not in ("pools", "detail")]  # of logp


def whitened_model(whitened: Whitened, widths: Floats) -> pm.Model:
    """Return the model that NUTS samples.

    Its one free variable, `whitened`, holds u and then one more standard normal, which picks the
    candidate given u.
    """
    coords = {"bin": np.arange(widths.size), "coordinate": np.arange(len(whitened.basis) + 1)}
    with pm.Model(coords=coords) as model:
        data = Whitened(*(pm.Data(name, array) for name, array in whitened._asdict().items()))
        point = pm.Normal("whitened", shape=data.basis.shape[0] + 1, dims="coordinate")
        log_ratio, masses = data.evaluate(point[:-1], pt)
        if whitened.pools.size:
            masses = data.refine(point[:-1], masses, pt)
        log_total = pm.Potential("log_ratio", pt.logsumexp(log_ratio))
        below = pt.cumsum(pt.exp(log_ratio - log_total))[:-1] < pm.math.invprobit(point[-1])
        pm.Deterministic("heights", masses[below.sum()] / widths, dims="bin")
    return model


def compile_for_nutpie(whitened: Whitened) -> Any:
    """Bind the compiled graph to one posterior's arrays.

    `nutpie.compile_pymc_model` fixes the number of parameters, so it would compile again for
    each rank; this hands nutpie the model's own log density and gradient instead.
    """
    compiled, arrays = _compiled_graph(), [getattr(whitened, name) for name in _INPUTS]
    size = len(whitened.basis) + 1

    def make_log_density() -> Callable[[Floats], tuple[Floats, Floats]]:
        # nutpie calls this in its worker thread. Without a lasting claim, Python would build and
        # destroy that thread's state on every gradient, which costs as much as the gradient.
        # The claim is never released, so about 8 kB stays allocated for each run.
        ctypes.pythonapi.PyGILState_Ensure()
        return lambda point: compiled(point, *arrays)

    return from_pyfunc(
        size,
        make_log_density,
        lambda *_: lambda point: {"whitened": point},
        [np.dtype(float)],
        [(size,)],
        ["whitened"],
        coords={"coordinate": np.arange(size)},
        dims={"whitened": ("coordinate",)},
        make_initial_point_fn=lambda seed: np.random.default_rng(seed).uniform(-1, 1, size),
    )


@cache
def _compiled_graph() -> Callable[..., tuple[Floats, Floats]]:
    # Sizes above one keep PyTensor from taking any dimension for broadcastable.
    example = Whitened(*(np.ones((2,) * len(DIMS[name])) for name in Whitened._fields))
    model = whitened_model(example._replace(basis=np.ones((2, 4))), np.ones(2))
    inputs = {model[name]: model[name].type() for name in _INPUTS}
    (point,) = model.value_vars
    logp = graph_replace(model.logp(), inputs)
    logp = pm.pytensorf.rewrite_pregrad(logp)
    function = pm.compile([point, *inputs.values()], [logp, pt.grad(logp, point)], mode="NUMBA")
    return function.vm.jit_fn
