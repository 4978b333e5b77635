"""Every submodel between one pair of ends. Nothing here depends on the likelihood."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from stepdensity.models.arrays import Floats
from stepdensity.priors.automatic import hyperpriors as hyper
from stepdensity.priors.automatic.axes import Axis, working_axes
from stepdensity.priors.automatic.layouts.layout import Layout
from stepdensity.priors.automatic.normals import NormalMixture
from stepdensity.priors.automatic.submodels import Submodel, linear, parametric, spline, wide_normal

_KNOTS, _FINE_KNOTS = (24, 64), 300
_SIMPLE = "flat", "exponential", "normal", "gamma", "von Mises"
_STRETCHES = 2.0 ** np.arange(8)
_UNLIKELY = 2000  # n values rule out a normal s times wider, once s^(n − 1) is over this
_MOST_NORMALS, _CELLS_PER_NORMAL = 8, 4  # with fewer cells, a mixture would invent peaks in them


@dataclass(frozen=True, eq=False)
class Catalogue:
    """The submodels on a layout.

    Attributes
    ----------
    support : (float, float)
    cells : int
        How many distinct places the data have, which limits a mixture's components.
    buckets : shape (buckets + 1,)
        The edges of binned counts; otherwise empty.
    widest : bool
        Whether no other pair of ends reaches further.
    """

    layout: Layout
    support: tuple[float, float]
    cells: int
    buckets: Floats
    widest: bool

    @cached_property
    def axes(self) -> list[Axis]:
        """Those that suit the ends."""
        return working_axes(self.layout, self.support)

    @property
    def most_normals(self) -> int:
        """In a mixture."""
        return min(self.cells // _CELLS_PER_NORMAL, _MOST_NORMALS)

    def simple(self) -> Iterator[Submodel]:
        """Yield the smoothest spline and the commonest families on each axis."""
        layout = self.layout
        yield from (spline(layout, a, a.orders[0], self._knots) for a in self.axes if a.orders)
        yield from self._parametric(simple=True)
        stretches = _STRETCHES[layout.ranks[-1] * np.log(_STRETCHES) < np.log(_UNLIKELY)]
        if self.widest and stretches.size > 1 and np.isinf(self.support).any():
            yield from (wide_normal(layout, self.axes[0], stretch) for stretch in stretches)

    def flexible(self) -> Iterator[Submodel]:
        """Yield the other families and the rougher splines. Every spline may also be uneven."""
        layout = self.layout
        yield from self._parametric(simple=False)
        for axis in self.axes:
            yield from (spline(layout, axis, order, self._knots) for order in axis.orders[1:])
        if self.buckets.size:  # a curve through jagged counts would spike inside them
            within = np.searchsorted(self.buckets, layout.edges[:-1], side="right")
            steps = hyper.BUCKET_SD * (within[:, None] == np.unique(within))
            name = "a step at each bucket"
            yield replace(
                spline(layout, self._finest, 1, _KNOTS[0], trends=steps),
                label=f"rough, with {name}",
                traits=(name,),
            )

    def detailed(self) -> Iterator[Submodel]:
        """Yield splines with a knot in every bin."""
        for order in (2, 1) if self._knots < self.layout.weights.size - 1 else ():
            fine = spline(self.layout, self._finest, order, _FINE_KNOTS)
            yield replace(
                fine, label=f"{fine.label}, in detail", traits=(*fine.traits, "in detail")
            )

    def mixtures(self) -> list[tuple[str, Axis]]:
        """Return the kinds of normal mixture, each with its axis."""
        axes = [axis for axis in self.axes if axis.mixes and self.most_normals > 1]
        return [
            *(("normals", axis) for axis in axes),
            *(("similar normals", axis) for axis in axes[:1]),
        ]

    def near(self, kind: str, axis: Axis, mixture: NormalMixture) -> Submodel:
        """Return mixtures near this one. Where their widths are free, a faint spline mends them."""
        mean = mixture.log_density + axis.log_slope - mixture.tangents @ mixture.parameters.ravel()
        trends = np.column_stack([mixture.tangents, hyper.BACKGROUND_SD * mixture.background])
        traits = kind, *["another normal"] * (mixture.size - 2)
        plain = linear(self.layout, axis, f"{mixture.size} {kind}", traits, mean, trends)
        if kind == "similar normals":
            return plain
        faint = hyper.MIXTURE_ROUGHNESS
        mended = spline(
            self.layout, axis, 2, _KNOTS[0], mean=mean, trends=trends, log_variance=faint
        )
        return replace(mended, label=f"near {plain.label}", traits=traits)

    def may_break(self, submodel: Submodel) -> bool:
        """Say whether an even spline may also have jumps and kinks."""
        smooth = submodel.roughness is not None and submodel.roughness.order > 1
        return smooth and "in detail" not in submodel.traits and not self.buckets.size

    def _parametric(self, *, simple: bool) -> Iterator[Submodel]:
        for axis in self.axes:
            for name, statistics in axis.parametric:
                if (name in _SIMPLE) == simple:
                    yield parametric(self.layout, axis, name, statistics)

    @property
    def _knots(self) -> int:
        return int(np.clip(self.layout.weights.size // 2, *_KNOTS))

    @property
    def _finest(self) -> Axis:
        return next(axis for axis in self.axes if axis.orders)
