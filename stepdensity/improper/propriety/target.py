"""A PyMC model as one density on Rᵈ, with the way back to the user's variables."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.pytensorf import join_nonshared_inputs
from pytensor.gradient import NullTypeGradError
from pytensor.graph import ancestors

from stepdensity.improper.propriety import structure
from stepdensity.improper.propriety.internals import LITERAL
from stepdensity.improper.propriety.terms import CIRCULAR, as_tensor, circular_windows, log_terms
from stepdensity.models.arrays import Floats

EPSILON = float(np.finfo(float).eps)
NUMERICAL_FAILURES = (ArithmeticError, ValueError, IndexError)  # a failed factorisation, say
SMALL = 20  # parameters
MAX_DENSE = 300  # parameters whose correlations can all be fitted
BUMP = 0.05  # the standard deviation of the normal density that stands for an integer
_ALL_DENSE = 120


@dataclass(frozen=True, eq=False)
class Block:
    """One free variable, and the coordinates that it takes up in the unconstrained space."""

    name: str
    coordinates: np.ndarray  # of the variable's shape
    transform: Any
    has_proper_prior: bool
    parents: set[str]


@dataclass(frozen=True)
class Parts:
    """The pieces of the log density at one point."""

    priors: dict[str, float]
    values: dict[str, Floats]  # on the user's scale
    likelihood: float
    potential: float
    saturation: float  # the error in mapping the values back to the unconstrained space
    rounding: float  # in nats, from that and from factors that cancel
    largest_exponent: float


class Target:
    """The unnormalised posterior of a model in its unconstrained space, Jacobian included.

    The first `dense` coordinates are those whose correlations are all fitted. The rest are *local*:
    the elements of long vectors, and discrete variables. Each value of a discrete variable becomes
    a narrow bump of the same mass, so that it can be integrated like the others.
    """

    def __init__(self, model: pm.Model) -> None:
        self.model, point = model, model.initial_point(random_seed=0)
        leaves = structure.discrete_leaves(model)
        variables = [variable for variable in model.free_RVs if variable not in leaves]
        values = [model.rvs_to_values[variable] for variable in variables]
        starts = [point[value.name] for value in values]
        self.size = sum(start.size for start in starts)
        is_local = np.concatenate(
            [self._locals(variable, s.size) for variable, s in zip(variables, starts, strict=True)]
        )
        self.dense = int((~is_local).sum())
        self.order = np.argsort(is_local, kind="stable")
        self._unorder = np.argsort(self.order)
        self.start = np.concatenate(starts, axis=None)[self.order].astype(float)
        ends = np.cumsum([start.size for start in starts])
        self.blocks = [
            Block(
                name=variable.name,
                coordinates=self._unorder[end - start.size : end].reshape(start.shape),
                transform=model.rvs_to_transforms[variable],
                has_proper_prior=structure.is_normalised(model, variable),
                parents=structure.parents(model, variable),
            )
            for variable, start, end in zip(variables, starts, ends, strict=True)
        ]
        self.block_of = [self.blocks[i] for i in np.searchsorted(ends, self.order, side="right")]
        self.is_transformed = np.array([block.transform is not None for block in self.block_of])
        self.is_discrete = np.array([model[b.name].dtype[0] != "f" for b in self.block_of])
        self.lowest, self.highest = np.full(self.size, -np.inf), np.full(self.size, np.inf)
        for block in self.blocks:
            if self.is_discrete[at := block.coordinates].any():
                self.lowest[at], self.highest[at] = structure.support(model, block.name, point)
        self.is_proper_by_construction = structure.is_proper_by_construction(model)

        terms, self.has_latent_poles = log_terms(model)
        log_density = pt.add(*(term.sum() for term in terms)) + circular_windows(model, point)
        try:
            gradient: Any = pt.grad(log_density, values, disconnected_inputs="ignore")
            outputs = [log_density, pt.concatenate([as_tensor(part).ravel() for part in gradient])]
        except (NullTypeGradError, NotImplementedError):
            outputs = [log_density]
        self.has_gradient = len(outputs) == 2
        outputs, self.x = join_nonshared_inputs(point, outputs, values)
        self.graph = outputs[0]
        self._density = pm.compile([self.x], outputs, on_unused_input="ignore", trust_input=True)
        # Few calls are made to this one, and rewrites would hide the rounding that it measures.
        outputs, x = join_nonshared_inputs(point, _parts(model, variables, terms), values)
        self._parts = pm.compile([x], outputs, mode=LITERAL, on_unused_input="ignore")

    def as_input(self, points: Floats) -> Floats:
        """Return points as the graph takes them: in the model's order, with integers rounded."""
        rounded = self._rounded(points)[..., self._unorder]
        return np.ascontiguousarray(rounded, dtype=self.x.dtype)

    def log_density(self, points: Floats) -> Floats:
        """Return the log density at points of shape (m, d), with -inf for NaN."""
        return self._evaluate(points)[0]

    def along(self, point: Floats, index: int, positions: Floats) -> Floats:
        """Return the log density as one coordinate of a point takes each of some positions."""
        points = np.tile(point, (len(positions), 1))
        points[:, index] = positions
        return self.log_density(points)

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

    def reassigned(self, point: Floats) -> Floats:
        """Move each discrete coordinate of bounded support, in turn, to its likeliest value."""
        point = self._rounded(point).copy()
        for index in np.flatnonzero(np.isfinite(self.highest - self.lowest)).tolist():
            options = np.r_[point[index], self.lowest[index] : self.highest[index] + 1]
            point[index] = options[self.along(point, index, options).argmax()]
        return point

    def parts(self, point: Floats) -> Parts:
        """Take the log density apart at one point."""
        names = [block.name for block in self.blocks]
        try:
            *values, factors, round_trip, exponent = self._parts(self.as_input(point))
        except NUMERICAL_FAILURES:
            values = [np.full(block.coordinates.shape, np.nan) for block in self.blocks]
            factors, round_trip, exponent = np.full(len(names), np.nan), np.inf, np.inf
        magnitude = np.abs(factors[np.isfinite(factors)]).sum()
        saturation = float(np.nan_to_num(round_trip, nan=np.inf))
        return Parts(
            priors=dict(zip(names, factors, strict=False)),
            values=dict(zip(names, values, strict=True)),
            likelihood=float(factors[len(names) : -2].sum()),
            potential=float(factors[-1]),
            saturation=saturation,
            rounding=saturation + EPSILON * float(magnitude),
            largest_exponent=float(exponent),
        )

    def labels(self, name: str, shape: tuple[int, ...]) -> list[str]:
        """Name each element of a variable, by the model's coords where they fit."""
        if not shape:
            return [name]
        dims = self.model.named_vars_to_dims.get(name) or [None] * len(shape)
        axes = []
        for dim, length in zip(dims, shape, strict=False):
            coords = self.model.coords.get(dim) or ()
            axes.append(coords if len(coords) == length else range(length))
        return [f"{name}[{', '.join(map(str, index))}]" for index in product(*axes)]

    def _locals(self, variable: Any, length: int) -> np.ndarray:
        if not variable.dtype.startswith("float"):
            return np.full(length, True)
        longest = SMALL if structure.is_normalised(self.model, variable) else MAX_DENSE
        is_local = np.full(length, self.size > _ALL_DENSE and length > longest)
        is_local[:1] = is_local[-1:] = False  # these carry the vector's level and trend
        return is_local

    def _rounded(self, points: Floats) -> Floats:
        if not self.is_discrete.any():
            return points
        return np.where(self.is_discrete, points.round().clip(self.lowest, self.highest), points)

    def _evaluate(self, points: Floats) -> tuple[Floats, Floats]:
        values, gradients = np.full(len(points), -np.inf), np.zeros(points.shape)
        for row, point in enumerate(self.as_input(points)):
            try:
                values[row], *gradient = self._density(point)
            except NUMERICAL_FAILURES:
                continue
            if gradient:
                gradients[row] = gradient[0][self.order]
        if (discrete := self.is_discrete).any():
            offsets = (points - self._rounded(points))[:, discrete] / BUMP
            values -= (offsets**2 / 2 + np.log(BUMP * np.sqrt(2 * np.pi))).sum(axis=1)
            gradients[:, discrete] = -offsets / BUMP
        return np.where(np.isnan(values), -np.inf, values), gradients


def _parts(model: pm.Model, variables: list, terms: list) -> list[pt.TensorVariable]:
    of = dict(zip(model.basic_RVs, terms, strict=False))
    factors = [of[variable].sum() for variable in variables + model.observed_RVs]
    # Huge log-gamma functions cancel within a term, smoothly and wrongly, so they count too.
    gammas = _joined(pt.abs(g).mean() * t.size for t in terms for g in _results(pt.gammaln, [t]))
    factors += [pt.where(pt.isinf(gammas), 0, gammas).sum(), model.potentiallogp]
    round_trips = []
    for variable in variables:
        transform = model.rvs_to_transforms[variable]
        if transform is not None and not isinstance(transform, CIRCULAR):
            round_trips.append((transform.forward(variable, *variable.owner.inputs), variable))
    replaced = model.replace_rvs_by_values(variables + [back for back, _ in round_trips])
    values, backs = replaced[: len(variables)], replaced[len(variables) :]
    errors = [
        back - model.rvs_to_values[rv] for back, (_, rv) in zip(backs, round_trips, strict=True)
    ]
    exponents = [result.owner.inputs[0] for result in _results(pt.exp, terms)]
    largest = [pt.abs(_joined(tensors)).max() for tensors in (errors, exponents)]
    return [*map(as_tensor, values), pt.stack(factors), *largest]


def _results(op: Any, graphs: list) -> list:
    return [result for result in ancestors(graphs) if result.owner and result.owner.op == op]


def _joined(tensors: Iterable) -> pt.TensorVariable:
    return pt.concatenate([pt.zeros(1), *(as_tensor(tensor).ravel() for tensor in tensors)])
