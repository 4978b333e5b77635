"""A PyMC model as one density on Rᵈ, with the way back to the user's variables."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.pytensorf import join_nonshared_inputs
from pytensor.gradient import NullTypeGradError
from pytensor.graph import ancestors

from stepdensity.improper.propriety import structure
from stepdensity.improper.propriety.internals import LITERAL
from stepdensity.models.arrays import Floats

EPSILON = float(np.finfo(float).eps)
_WINDOW_STEEPNESS = 8
_CIRCULAR = type(pm.distributions.transforms.circular)
_NUMERICAL_FAILURES = (ArithmeticError, ValueError)  # a failed factorisation, for example


@dataclass(frozen=True)
class Block:
    """One free variable, and the coordinates that it takes up in the unconstrained space."""

    name: str
    coordinates: slice
    shape: tuple[int, ...]
    transform: str | None
    has_proper_prior: bool
    parents: set[str]


@dataclass(frozen=True)
class Parts:
    """The pieces of the log density at one point."""

    priors: dict[str, float]
    values: dict[str, Floats]  # on the user's scale
    potential: float
    saturation: float  # the error in mapping the values back to the unconstrained space
    rounding: float  # in nats, from that and from factors that cancel
    largest_exponent: float


class Target:
    """The unnormalised posterior of a model in its unconstrained space, Jacobian included."""

    def __init__(self, model: pm.Model) -> None:
        point = model.initial_point(random_seed=0)
        values = [model.rvs_to_values[variable] for variable in model.free_RVs]
        self.start = np.concatenate([point[value.name].ravel() for value in values]).astype(float)
        self.size = len(self.start)
        self.blocks = _blocks(model, point)
        self.block_of = [
            block for block in self.blocks for _ in range(np.prod(block.shape, dtype=int))
        ]
        self.labels = [label for block in self.blocks for label in _labels(model, block)]
        self.is_transformed = np.array([block.transform is not None for block in self.block_of])
        self.is_proper_by_construction = structure.is_proper_by_construction(model)
        self.is_formula = bool(model.potentials) or not all(
            structure.is_normalised(model, variable) for variable in model.observed_RVs
        )

        self.tied_values = structure.tied_values(model)

        def joined(outputs: list) -> tuple[list, pt.TensorVariable]:
            return join_nonshared_inputs(point, outputs, values)

        log_density = model.logp() + _circular_windows(model, point)
        try:
            gradient: Any = pytensor.grad(log_density, values, disconnected_inputs="ignore")
            outputs = [log_density, pt.concatenate([_tensor(part).ravel() for part in gradient])]
        except (NullTypeGradError, NotImplementedError):
            outputs = [log_density]
        self.has_gradient = len(outputs) == 2
        outputs, x = joined(outputs)
        self._density = pm.compile([x], outputs, on_unused_input="ignore", trust_input=True)
        self._dtype = x.dtype
        # Few calls are made to this one, and rewrites would hide the rounding that it measures.
        outputs, x = joined(_parts(model, log_density))
        self._parts = pm.compile([x], outputs, mode=LITERAL, on_unused_input="ignore")

    def log_density(self, points: Floats) -> Floats:
        """Return the log density at points of shape (m, d), with -inf for NaN."""
        return self._evaluate(points)[0]

    def with_gradient(self, points: Floats) -> tuple[Floats, Floats]:
        """Return the log density and its gradient, which is 0 where it overflows."""
        values, gradients = self._evaluate(points)
        if not self.has_gradient:
            # The spread of the points gives the scale for central differences.
            for index, step in enumerate(0.01 * points.std(axis=0)):
                shift = step * (np.arange(self.size) == index)
                change = self.log_density(points + shift) - self.log_density(points - shift)
                gradients[:, index] = change / (2 * step)
        return values, np.where(np.isfinite(gradients), gradients, 0.0)

    def parts(self, point: Floats) -> Parts:
        """Take the log density apart at one point."""
        names = [block.name for block in self.blocks]
        try:
            *values, factors, round_trip, exponent = self._parts(point.astype(self._dtype))
        except _NUMERICAL_FAILURES:
            values = [np.full(block.shape, np.nan) for block in self.blocks]
            factors, round_trip, exponent = np.full(len(names), np.nan), np.inf, np.inf
        magnitude = np.abs(factors[np.isfinite(factors)]).sum()
        saturation = float(np.nan_to_num(round_trip, nan=np.inf))
        return Parts(
            priors=dict(zip(names, factors, strict=False)),
            values=dict(zip(names, values, strict=True)),
            potential=float(factors[-1]),
            saturation=saturation,
            rounding=saturation + EPSILON * float(magnitude),
            largest_exponent=float(exponent),
        )

    def _evaluate(self, points: Floats) -> tuple[Floats, Floats]:
        values, gradients = np.full(len(points), -np.inf), np.zeros(points.shape)
        for row, point in enumerate(np.ascontiguousarray(points, dtype=self._dtype)):
            try:
                values[row], *gradient = self._density(point)
            except _NUMERICAL_FAILURES:
                continue
            if gradient:
                gradients[row] = gradient[0]
        return np.where(np.isnan(values), -np.inf, values), gradients


def _tensor(variable: Any) -> pt.TensorVariable:
    return pt.as_tensor(variable, allow_xtensor_conversion=True)


def _blocks(model: pm.Model, point: dict[str, Floats]) -> list[Block]:
    blocks, start = [], 0
    for variable in model.free_RVs:
        value = point[model.rvs_to_values[variable].name]
        transform = model.rvs_to_transforms[variable]
        blocks.append(
            Block(
                name=variable.name,
                coordinates=slice(start, start + value.size),
                shape=value.shape,
                transform=transform and transform.name,
                has_proper_prior=structure.is_normalised(model, variable),
                parents=structure.parents(model, variable),
            )
        )
        start += value.size
    return blocks


def _labels(model: pm.Model, block: Block) -> list[str]:
    """Name each element, by the model's coords where they fit."""
    if not block.shape:
        return [block.name]
    dims = model.named_vars_to_dims.get(block.name) or [None] * len(block.shape)
    axes = []
    for dim, length in zip(dims, block.shape, strict=False):
        coords = model.coords.get(dim) or ()
        axes.append(coords if len(coords) == length else range(length))
    return [f"{block.name}[{', '.join(map(str, index))}]" for index in product(*axes)]


def _circular_windows(model: pm.Model, point: dict[str, Floats]) -> pt.TensorVariable:
    """Count each angle once: its density repeats along the line, and these windows sum to one."""
    total = pt.constant(0.0)
    for variable in model.free_RVs:
        if isinstance(model.rvs_to_transforms[variable], _CIRCULAR):
            value = model.rvs_to_values[variable]
            turn = value - point[value.name]
            for side in (turn, -turn):
                total -= pt.softplus(_WINDOW_STEEPNESS * (side - np.pi)).sum()
    return total


def _parts(model: pm.Model, log_density: pt.TensorVariable) -> list[pt.TensorVariable]:
    factors = model.logp(model.free_RVs + model.observed_RVs, sum=False)
    factors = [_tensor(factor).sum() for factor in factors] + [model.potentiallogp]
    round_trips = []
    for variable in model.free_RVs:
        transform = model.rvs_to_transforms[variable]
        if transform is not None and not isinstance(transform, _CIRCULAR):
            round_trips.append((transform.forward(variable, *variable.owner.inputs), variable))
    replaced = model.replace_rvs_by_values(model.free_RVs + [back for back, _ in round_trips])
    values, backs = replaced[: len(model.free_RVs)], replaced[len(model.free_RVs) :]
    errors = [
        back - model.rvs_to_values[rv] for back, (_, rv) in zip(backs, round_trips, strict=True)
    ]
    exponents = [
        node.owner.inputs[0]
        for node in ancestors([log_density])
        if node.owner and node.owner.op == pt.exp
    ]
    return [*map(_tensor, values), pt.stack(factors), _largest(errors), _largest(exponents)]


def _largest(tensors: list[pt.TensorVariable]) -> pt.TensorVariable:
    return pt.abs(pt.concatenate([pt.zeros(1), *(_tensor(t).ravel() for t in tensors)])).max()
