"""Δ(m, Σ) where m and Σ depend on other random variables, and f_S(1) with them.

f_S(1) has no closed form, so it is tabulated over the hyperparameters' prior range, and the
model's graph interpolates the table. Laplace's approximation, which carries all the steep
variation, fills a fine grid. Its error, which varies slowly, is simulated on a coarse one.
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

from stepdensity.models.arrays import Floats
from stepdensity.models.lognormal import ConditionedLognormal
from stepdensity.models.posterior import Posterior
from stepdensity.models.pymc.internals import MeasurableOp, default_transform
from stepdensity.models.simulation import laplace_error

MAX_ERROR = 0.05  # nats
_NODES = {1: (21, 401), 2: (11, 61)}  # coarse and fine, along each axis
_NODE_ERRORS = {1: 0.006, 2: 0.015}  # standard errors; two axes have six times the nodes
_PRIOR_DRAWS = 20_000
_CHECKED_QUANTILES = (0.005, 0.05, 0.2, 0.4, 0.6, 0.8, 0.95, 0.995)
_CUBIC = np.linalg.inv(np.vander([-1, 0, 1, 2], increasing=True))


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
            raise _refusal(
                f"they depend on {self._names()}; let them depend on at most two continuous scalars"
            )
        self._values: Any = pt.vector(shape=(len(self.variables),))
        self._parameters = self._in_terms_of_values([mu, cov])
        self._coordinates, self._from_coordinates = self._unconstrained()
        self._evaluate = _function(self._values, self._parameters)
        draws = self._prior_coordinates()
        self._log_normaliser = self._tabulate(draws)
        self._check_table(draws)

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

    def _tabulate(self, draws: Floats) -> Any:
        centre = np.median(draws, axis=0)
        low, high = centre + 1.2 * (np.quantile(draws, [1e-4, 1 - 1e-4], axis=0) - centre)
        coarse, fine = (np.linspace(low, high, nodes).T for nodes in _NODES[low.size])
        table = self._on_grid(fine, lambda prior: prior.mode.log_integral)
        tolerance = _NODE_ERRORS[low.size]
        errors = self._on_grid(coarse, lambda prior: laplace_error(prior, tolerance=tolerance)[0])
        for axis in range(low.size):
            errors = CubicSpline(coarse[axis], errors, axis=axis)(fine[axis])
        return _interpolate(table + errors, low, high, self._coordinates)

    def _check_table(self, draws: Floats) -> None:
        """Compare with direct estimates, at draws from the middle and tails of each axis."""
        interpolated = _function(self._values, self._log_normaliser)
        ranks = (len(draws) * np.array(_CHECKED_QUANTILES)).astype(int)
        for point in draws[np.argsort(draws, axis=0)[ranks].ravel()]:
            prior, values = self._prior_at(point), self._from_coordinates(point)
            error, se = laplace_error(prior, tolerance=0.01)
            miss = abs(interpolated(values) - prior.mode.log_integral - error)
            if prior.rank < prior.density.k - 1:
                raise _refusal(f"cov is singular at {self._names(values)}; add to its diagonal")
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
            raise _refusal(f"{self._names()} cannot be drawn from; use a proper prior") from None
        return draws[np.isfinite(draws).all(axis=1)]

    def _on_grid(self, axes: Floats, function: Callable[[Posterior], float]) -> Floats:
        values = [function(self._prior_at(np.array(point))) for point in product(*axes)]
        return np.reshape(values, [axis.size for axis in axes])

    def _prior_at(self, point: Floats) -> Posterior:
        values = self._from_coordinates(point)
        try:
            return Posterior.given(self.density(values))
        except ValueError as error:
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


def check_constant(graphs: list[Any], *allowed: Any) -> None:
    """Refuse graphs that could change after f_S(1) has been computed."""
    for variable in graph_inputs(graphs):
        if not isinstance(variable, Constant) and variable not in allowed:
            raise _refusal(
                f"{variable} could change after it is computed; use arrays in place of pm.Data, "
                "and give each hyperparameter fixed bounds"
            )


def _refusal(reason: str) -> ValueError:
    return ValueError(f"the normaliser f_S(1) cannot follow mu and cov: {reason}")


def _function(argument: Any, outputs: Any) -> Any:
    return pytensor.function([argument], outputs, mode="FAST_COMPILE")


def _interpolate(table: Floats, low: Floats, high: Floats, point: Any) -> Any:
    """Return the graph of the cubic through the four nearest nodes along each axis."""
    value, inside = pt.as_tensor(table), np.array(True)
    for axis, nodes in enumerate(table.shape):
        position = (point[axis] - low[axis]) / (high[axis] - low[axis]) * (nodes - 1)
        inside = pt.and_(inside, (position >= 0) & (position <= nodes - 1))
        node = pt.clip(pt.floor(position).astype("int64"), 1, nodes - 3)
        t = position - node
        value = pt.stack([1, t, t**2, t**3]) @ _CUBIC @ value[node + np.arange(-1, 3)]
    return pt.switch(inside, value, np.inf)
