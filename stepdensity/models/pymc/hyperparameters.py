"""Δ(m, Σ) where m and Σ depend on other random variables, and f_S(1) with them.

f_S(1) has no closed form, so it is tabulated over the hyperparameters' prior range, and the
model's graph interpolates the table. Its steep part, millions of nats for a small Σ, is the normal
density at the prior's mode. So the table holds the mode, where the graph evaluates that density,
and the rest of Laplace's approximation. That one's error is simulated on a coarser grid.
"""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.graph.basic import Constant
from pytensor.graph.replace import graph_replace
from pytensor.graph.traversal import ancestors, graph_inputs
from scipy.interpolate import CubicSpline

from stepdensity.errors import DataError, SamplingError
from stepdensity.models.arrays import Floats
from stepdensity.models.lognormal import ConditionedLognormal
from stepdensity.models.posterior import Posterior
from stepdensity.models.pymc.internals import MeasurableOp, default_transform
from stepdensity.models.simulation import laplace_error

MAX_ERROR = 0.05  # nats
_NODES = {1: (21, 401), 2: (11, 61)}  # coarse and fine, along each axis
_NODE_ERRORS = {1: 0.006, 2: 0.015}  # standard errors; two axes have six times the nodes
_PRIOR_DRAWS = 20_000
_CHECKED = np.linspace(0.004, 0.996, 9)  # shares of each axis, from end to end
_CUBIC = np.linalg.inv(np.vander([-1, 0, 1, 2], increasing=True))


class NoTableError(DataError):
    """`mu` and `cov` are of a kind for which f_S(1) has no table."""


class Hyperparameters:
    """The scalar random variables behind `mu` and `cov`, and what follows from their values.

    Raises
    ------
    ValueError
        If f_S(1) cannot be tabulated to within `MAX_ERROR`.
    """

    def __init__(self, edges: Floats, mu: Any, cov: Any) -> None:
        self.edges, self.variables = edges, random_inputs(mu, cov)
        if len(self.variables) > max(_NODES) or any(
            variable.ndim or not variable.dtype.startswith("float") for variable in self.variables
        ):
            reason = f"they depend on {self._names()}, and not on at most two continuous scalars"
            raise _refusal(reason, NoTableError)
        self._values: Any = pt.vector(shape=(len(self.variables),))
        self._parameters = self._in_terms_of_values([mu, cov])
        self._coordinates, self._from_coordinates = self._unconstrained()
        self._evaluate = _function(self._values, self._parameters)
        draws = self._prior_coordinates()
        centre = np.median(draws, axis=0)
        low, high = centre + 1.2 * (np.quantile(draws, [1e-4, 1 - 1e-4], axis=0) - centre)
        across = np.eye(centre.size, dtype=bool)[:, None]  # the other axis is drawn from its prior
        points = np.where(across, low + _CHECKED[:, None] * (high - low), draws[: _CHECKED.size])
        points = points.reshape(-1, centre.size).clip(low, high)
        self._check_rank(points)
        self.typical_cov: Floats = self._evaluate(self._from_coordinates(centre))[1]
        self._log_normaliser = self._tabulate(low, high)
        self._check_table(points)

    def density(self, values: Floats) -> ConditionedLognormal:
        """Return Δ(m, Σ) at these values of the hyperparameters."""
        return ConditionedLognormal(self.edges, *self._evaluate(values))

    def graphs(self, values: Any) -> tuple[Any, Any, Any]:
        """Return m, Σ and log f_S(1) as functions of `values`. Off the table, f_S(1) is ∞."""
        outputs = [*self._parameters, self._log_normaliser]
        mu, cov, log_normaliser = graph_replace(outputs, {self._values: values})
        return mu, cov, log_normaliser

    def _in_terms_of_values(self, graphs: list[Any]) -> list[Any]:
        stand_ins = {rv: self._values[i].astype(rv.dtype) for i, rv in enumerate(self.variables)}
        graphs = graph_replace(graphs, stand_ins, strict=False)
        check_constant(graphs, self._values)
        return graphs

    def _unconstrained(self) -> tuple[Any, Callable[[Floats], Floats]]:
        """Return the graph from values to their unconstrained coordinates, and its inverse."""
        point, forward, backward = self._values.type(), [], []
        for i, rv in enumerate(self.variables):
            link, inputs = default_transform(rv.owner.op, rv), rv.owner.inputs
            forward.append(link.forward(self._values[i], *inputs) if link else self._values[i])
            backward.append(link.backward(point[i], *inputs) if link else point[i])
        check_constant(forward, self._values)
        return pt.stack(forward), _function(point, pt.stack(backward))

    def _check_rank(self, points: Floats) -> None:
        for values in map(self._from_coordinates, points):
            spectrum = np.linalg.eigvalsh(self._evaluate(values)[1])
            if abs(spectrum[0]) < 1e-12 * spectrum[-1]:
                raise _refusal(f"cov is singular at {self._names(values)}", NoTableError)

    def _tabulate(self, low: Floats, high: Floats) -> Any:
        coarse, fine = (np.linspace(low, high, nodes).T for nodes in _NODES[low.size])
        table = self._on_grid(fine, _mode_and_volume)
        tolerance = _NODE_ERRORS[low.size]
        errors = self._on_grid(coarse, lambda prior: laplace_error(prior, tolerance=tolerance)[0])
        for axis in range(low.size):
            errors = CubicSpline(coarse[axis], errors, axis=axis)(fine[axis])
        table[..., -1] += errors
        row, inside = _interpolate(table, low, high, self._coordinates)
        mode = row[:-1] - pt.logsumexp(row[:-1] + np.log(np.diff(self.edges)))
        return pt.switch(inside, log_normal(mode, *self._parameters) + row[-1], np.inf)

    def _check_table(self, points: Floats) -> None:
        """Compare with direct estimates."""
        interpolated = _function(self._values, self._log_normaliser)
        for point in points:
            prior, values = self._prior_at(point), self._from_coordinates(point)
            error, se = laplace_error(prior, tolerance=0.01)
            miss = abs(interpolated(values) - prior.mode.log_integral - error)
            if not (se < MAX_ERROR and miss < MAX_ERROR + 3 * se):
                raise _refusal(
                    f"its table is off by {max(miss, se):.2g} nats at {self._names(values)}; "
                    "give the hyperparameters narrower priors, or use fewer bins"
                )

    def _prior_coordinates(self) -> Floats:
        coordinates = graph_replace(self._coordinates, {self._values: pt.stack(self.variables)})
        try:
            draws = pm.draw(coordinates, _PRIOR_DRAWS, random_seed=0, mode="FAST_COMPILE")
        except NotImplementedError:
            raise _refusal(f"{self._names()} has no proper prior", NoTableError) from None
        return draws[np.isfinite(draws).all(axis=1)]

    def _on_grid(self, axes: Floats, function: Callable[[Posterior], Any]) -> Floats:
        values = [function(self._prior_at(np.array(point))) for point in product(*axes)]
        return np.reshape(values, [*(axis.size for axis in axes), *np.shape(values[0])])

    def _prior_at(self, point: Floats) -> Posterior:
        values = self._from_coordinates(point)
        try:
            return Posterior.given(self.density(values))
        except (ValueError, SamplingError) as error:
            where = f"at {self._names(values)}, which the hyperparameters' prior allows"
            raise _refusal(f"{where}, {error}") from None

    def _names(self, values: Floats | None = None) -> str:
        names = [variable.name or str(variable) for variable in self.variables]
        if values is not None:
            names = [f"{name} = {value:.3g}" for name, value in zip(names, values, strict=True)]
        return ", ".join(names)


def random_inputs(*graphs: Any) -> list[Any]:
    """Return the random variables on which `graphs` depend directly."""
    random = [
        variable
        for variable in ancestors(graphs)
        if variable.owner and isinstance(variable.owner.op, MeasurableOp)
    ]
    return [variable for variable in ancestors(graphs, blockers=random) if variable in random]


def varying_inputs(*graphs: Any) -> list[Any]:
    """Return what keeps `graphs` from being constant: generators, `pm.Data` and free inputs."""
    return [variable for variable in graph_inputs(graphs) if not isinstance(variable, Constant)]


def check_constant(graphs: list[Any], *allowed: Any) -> None:
    """Refuse graphs that could change after f_S(1) has been computed."""
    for variable in varying_inputs(*graphs):
        if variable not in allowed:
            reason = f"{variable} is pm.Data or a random bound, and could change afterwards"
            raise _refusal(reason, NoTableError)


def log_normal(logs: Any, mu: Any, cov: Any) -> Any:
    """Return the graph of log N(logs; mu, cov), along the last axis."""
    root, k = pt.linalg.cholesky(cov), logs.shape[-1]
    scores = pt.linalg.solve_triangular(root, (logs - mu).reshape((-1, k)).T, lower=True)
    squares = (scores**2).sum(axis=0).reshape(logs.shape[:-1], ndim=logs.ndim - 1)
    return -(squares + k * np.log(2 * np.pi)) / 2 - pt.log(pt.diagonal(root)).sum()


def _mode_and_volume(prior: Posterior) -> Floats:
    """Return the log-heights at the mode, and then Laplace's log f_S(1) − log N(mode; m, Σ)."""
    mode, density = prior.mode, prior.density
    half_log_det = np.linalg.slogdet(2 * np.pi * density.cov)[1] / 2
    volume = half_log_det - np.log(2 * np.pi * density.level_variance) / 2
    # F's columns and 1 are orthogonal under Σ⁻¹, so the two quadratic forms are the same.
    return np.append(prior.log_heights, volume - np.log(mode.root.diagonal()).sum())


def _refusal(reason: str, kind: type[DataError] = DataError) -> DataError:
    return kind(
        f"the normaliser f_S(1) cannot follow mu and cov: {reason}. With loose=True, a named "
        "StepHeights needs no normaliser"
    )


def _function(argument: Any, outputs: Any) -> Any:
    return pytensor.function([argument], outputs, mode="FAST_COMPILE")


def _interpolate(table: Floats, low: Floats, high: Floats, point: Any) -> Any:
    """Return the cubic through the four nearest nodes along each axis, and whether it is inside."""
    value, inside = pt.as_tensor(table), np.array(True)
    for axis, nodes in enumerate(table.shape[:-1]):
        position = (point[axis] - low[axis]) / (high[axis] - low[axis]) * (nodes - 1)
        inside = pt.and_(inside, (position >= 0) & (position <= nodes - 1))
        node = pt.clip(pt.floor(position).astype("int64"), 1, nodes - 3)
        t = position - node
        weights = pt.stack([1, t, t**2, t**3]) @ _CUBIC
        value = pt.tensordot(weights, value[node + np.arange(-1, 3)], axes=1)
    return value, inside
