"""Hard walls: where the density drops to zero, as it does if the support depends on a parameter."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import ancestors, vectorize_graph

from stepdensity.improper.propriety.internals import LITERAL
from stepdensity.improper.propriety.target import NUMERICAL_FAILURES, Target
from stepdensity.models.arrays import Floats

_WEIGHT = 8  # holds a Gaussian about four standard deviations from a wall that it leans on


class Walls:
    """The walls that lie between a point of positive density and some scattered probes.

    A *margin* is the difference of two things that the model compares, or anything whose logarithm
    it takes. It marks a wall if the density vanishes at every probe where its sign has changed.
    """

    def __init__(self, target: Target, inside: Floats, probes: Floats) -> None:
        self._target, self._margins = target, []
        outside = target.log_density(probes) == -np.inf
        if not (
            target.has_gradient and outside.any() and target.log_density(inside[None]) > -np.inf
        ):
            return
        x, candidates = target.x, list(_margins(target))
        evaluate = pm.compile([x], candidates, mode=LITERAL, on_unused_input="ignore")
        before = evaluate(target.as_input(inside))
        crossed = np.zeros((len(probes), len(candidates)), dtype=bool)
        for row, probe in enumerate(target.as_input(probes)):
            try:
                crossed[row] = [
                    (a * b < 0).any() for a, b in zip(evaluate(probe), before, strict=True)
                ]
            except NUMERICAL_FAILURES:
                continue
        is_wall = crossed.any(axis=0) & ~crossed[~outside].any(axis=0)
        if not is_wall.any():
            return
        self._margins = [candidates[i] * np.sign(before[i]) for i in np.flatnonzero(is_wall)]
        points = pt.matrix(dtype=x.dtype)
        margins = vectorize_graph(pt.concatenate(self._margins), {x: points})
        penalty = _WEIGHT * pt.log(pt.where(pt.eq(margins, 0), 1, margins)).var(axis=0).sum()
        outputs = [penalty, pt.grad(penalty, points), margins.min()]
        self._barrier = pm.compile([points], outputs)

    def __bool__(self) -> bool:
        return bool(self._margins)

    def barrier(self, points: Floats) -> tuple[float, Floats]:
        """Return a penalty on points that are spread widely for their distance from a wall.

        It has no units, so it takes the same toll from the bound at every scale.
        """
        if not self:
            return 0.0, np.zeros(points.shape)
        penalty, gradient, _ = self._barrier(self._target.as_input(points))
        return float(penalty), np.where(np.isfinite(gradient), gradient, 0)[:, self._target.order]

    def exclude(self, point: Floats) -> bool:
        """Whether a point lies beyond a wall."""
        return bool(self) and self._barrier(self._target.as_input(point[None]))[2] < 0


def _margins(target: Target) -> Iterator[Any]:
    for variable in ancestors([target.graph]):
        op, inputs = (variable.owner.op, variable.owner.inputs) if variable.owner else (None, [])
        if op in (pt.lt, pt.le, pt.gt, pt.ge) and "float" in inputs[0].dtype + inputs[1].dtype:
            yield (inputs[0] - inputs[1]).ravel()
        elif op in (pt.log, pt.log1p):
            yield (inputs[0] + int(op == pt.log1p)).ravel()
