"""The terms of a model's log density, rewritten exactly where a walk needs them in another form."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import ancestors
from pytensor.raise_op import CheckAndRaise

from stepdensity.improper.propriety import structure
from stepdensity.improper.propriety.internals import REARRANGEMENTS
from stepdensity.models.arrays import Floats

CIRCULAR = type(pm.distributions.transforms.circular)
_WINDOW_STEEPNESS = 8


def log_terms(model: pm.Model) -> tuple[list[pt.TensorVariable], bool]:
    """Return the log density of each free variable, each observed one and each Potential.

    Also say whether the likelihood has a pole where the latent scale of one value vanishes.
    """
    terms = [as_tensor(term) for term in model.logp(sum=False)]
    summed_out, has_poles = structure.discrete_leaves(model), False
    for index, variable in enumerate(model.basic_RVs):
        if variable in summed_out:
            terms[index] = _parameter_checks(terms[index])
        elif variable in model.observed_RVs and (term := _in_logs(model, variable)) is not None:
            terms[index], has_poles = term, True
    return terms, has_poles


def circular_windows(model: pm.Model, point: dict[str, Floats]) -> pt.TensorVariable:
    """Count each angle once: its density repeats along the line, and these windows sum to one."""
    total = pt.constant(0.0)
    for variable in model.free_RVs:
        if isinstance(model.rvs_to_transforms[variable], CIRCULAR):
            value = model.rvs_to_values[variable]
            turn = value - point[value.name]
            for side in (turn, -turn):
                total -= pt.softplus(_WINDOW_STEEPNESS * (side - np.pi)).sum()
    return total


def as_tensor(variable: Any) -> pt.TensorVariable:
    """Return a plain tensor, for a variable that may have named dimensions."""
    return pt.as_tensor(variable, allow_xtensor_conversion=True)


def _parameter_checks(term: pt.TensorVariable) -> pt.TensorVariable:
    """Return the log of a distribution's total: 0, wherever its parameters are valid."""
    total: Any = pt.constant(0.0, dtype=term.dtype)
    for node in ancestors([term]):
        if node.owner and isinstance(node.owner.op, CheckAndRaise):
            total = node.owner.op(total, *node.owner.inputs[1:])
    return total


def _in_logs(model: pm.Model, observed: Any) -> pt.TensorVariable | None:
    """Keep in logs the scale of any value that equals its fixed location, as a zero return does.

    Its density is a constant over its scale, which can go on shrinking long after it underflows.
    """
    node, position = observed.owner, structure.location_position(observed)
    if position is None:
        return None
    location, scale = node.op.dist_params(node)[position : position + 2]
    log_scale, value = _logarithm(scale), model.rvs_to_values[observed]
    if log_scale is None or all(scale.type.broadcastable) or structure.varies(model, [location]):
        return None
    is_central = pt.eq(value, location).eval(mode="FAST_COMPILE")
    if not is_central.any():
        return None
    inputs = list(node.inputs)
    inputs[inputs.index(scale)] = pt.exp(pt.where(is_central, 0, log_scale))
    term = pm.logp(node.op.make_node(*inputs).outputs[observed.index], value)
    return model.replace_rvs_by_values([term - pt.where(is_central, log_scale, 0)])[0]


def _logarithm(x: Any) -> Any:
    """Return log x without forming x, if x is built from an exponential."""
    if x.owner is None:
        return None
    op, inputs = x.owner.op, x.owner.inputs
    if op == pt.exp:
        return inputs[0]
    if op == pt.mul:
        logs = [_logarithm(factor) for factor in inputs]
        if all(log is None for log in logs):
            return None
        return sum(pt.log(f) if log is None else log for f, log in zip(inputs, logs, strict=True))
    power = {pt.sqrt: 0.5, pt.pow: inputs[-1], pt.abs: 1, pt.sign: 0, pt.identity: 1}.get(op)
    if power is None and not isinstance(op, REARRANGEMENTS):
        return None
    if (log := _logarithm(inputs[0])) is None:
        return None
    return op(log, *inputs[1:]) if power is None else power * log
