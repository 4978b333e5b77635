"""A step density as a PyMC distribution for observations and for latent values."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import ArrayLike
from pymc.distributions.dist_math import check_icdf_value, check_parameters
from pymc.distributions.shape_utils import rv_size_is_none
from pytensor.tensor.random.utils import normalize_size_param

from stepdensity.errors import DataError
from stepdensity.models.arrays import Floats, bin_labels, check_edges, finite_array
from stepdensity.models.pymc.distribution import StepHeights
from stepdensity.models.pymc.hyperparameters import varying_inputs
from stepdensity.models.pymc.pieces import Pieces

_BINS = 40


class _StepDensityRV(pm.SymbolicRandomVariable):
    name = "step_density"
    extended_signature = "[rng],[size],(q),(p),(p),(),()->[rng],()"
    _print_name = ("StepDensity", r"\operatorname{StepDensity}")

    @classmethod
    def rv_op(cls, *parameters: Any, size: Any = None, rng: Any = None) -> Any:
        # The inner graph gets inputs of its own, since one variable may be given twice.
        inner = [parameter.type() for parameter in parameters]
        knots, start, stop, loc, scale = inner
        rng = pt.random.shared_rng(seed=None) if rng is None else rng
        size = normalize_size_param(size)
        shape = (start[..., 0] + loc + scale).shape if rv_size_is_none(size) else size
        next_rng, level = pt.random.uniform(size=shape, rng=rng, return_next_rng=True)
        draws = loc + scale * Pieces(knots, start, stop).icdf(level)
        return cls(inputs=[rng, size, *inner], outputs=[next_rng, draws])(rng, size, *parameters)


class StepDensity(pm.distributions.Continuous):
    """The distribution of `loc + scale * e`, where e has an unknown density on `bounds`.

    Unless `heights` are given, the model gains `{name}_heights` and the data `{name}_edges`.

    Steps and hard bounds give NUTS no gradient. So where `loc` or `scale` is not a constant, the
    log-heights are joined by lines between the bins' midpoints, and beyond each bound that moves,
    the log density falls by one for each bin's width.

    Parameters
    ----------
    name : str
    bounds : (float, float)
        The range of e. The density has its own location and spread, so `loc` needs no intercept.
    bins : int, default 40
        Equal bins, between `bounds`.
    edges : array_like, shape (k + 1,)
        Any partition, in place of `bounds` and `bins`.
    prior : SimpleRandomDensity or Fit, optional
        For the heights, with its own edges. By default, that of `StepHeights(name, edges)`.
    heights : tensor_like, shape (..., k), optional
        In place of a prior; `dist` needs them. They are normalised, and any leading dimensions
        broadcast against the values.
    loc, scale : tensor_like, default 0 and 1
    smooth : bool, optional
        Whether the log-heights are joined. By default, they also are for a latent variable.

    Examples
    --------
    >>> with pm.Model():
    ...     slope = pm.Normal("slope")
    ...     y = StepDensity("y", bounds=(-4, 5), loc=slope * np.arange(3), observed=[0.1, 2, 1.5])
    """

    rv_type = _StepDensityRV
    rv_op = _StepDensityRV.rv_op

    def __new__(
        cls,
        name: str,
        *,
        bounds: tuple[float, float] | None = None,
        bins: int | None = None,
        edges: ArrayLike | None = None,
        prior: Any = None,
        heights: Any = None,
        loc: Any = 0.0,
        scale: Any = 1.0,
        smooth: bool | None = None,
        observed: Any = None,
        **kwargs: Any,
    ) -> Any:
        """Add the variable to the current model, with its heights if none are given."""
        if prior is not None:
            if not hasattr(prior, "edges") or any(x is not None for x in (bins, edges, heights)):
                raise TypeError("prior must be a SimpleRandomDensity or a Fit, and sets the edges")
            if bounds is not None and not np.allclose(bounds, prior.edges[[0, -1]], atol=0):
                raise DataError(f"bounds are {bounds}, but the prior has its own; leave them out")
            bounds, edges = None, prior.edges
        edges = _partition(bounds, bins, edges, heights)
        low, high = _support(edges, loc, scale)
        if observed is None:
            smooth = smooth is None or smooth
            if "default_transform" not in kwargs and (low is not None or high is not None):
                kwargs["default_transform"] = pm.distributions.transforms.Interval(low, high)
        elif not isinstance(observed, pt.TensorVariable):
            _check_inside(np.ma.filled(np.ma.asarray(observed, dtype=float), np.nan), low, high)
        if heights is None:
            model = pm.modelcontext(None)
            dim = model.name_for(f"{name}_bin")
            model.add_coord(dim, bin_labels(edges))
            heights = StepHeights(f"{name}_heights", edges if prior is None else prior, dims=dim)
            pm.Data(f"{name}_edges", edges)
        options = {"edges": edges, "heights": heights, "loc": loc, "scale": scale, "smooth": smooth}
        return super().__new__(cls, name, observed=observed, **options, **kwargs)

    @classmethod
    def dist(
        cls,
        *,
        bounds: tuple[float, float] | None = None,
        edges: ArrayLike | None = None,
        heights: Any = None,
        loc: Any = 0.0,
        scale: Any = 1.0,
        smooth: bool | None = None,
        **kwargs: Any,
    ) -> Any:
        """Return the distribution for `pm.Censored`, `pm.Truncated` and `pm.Mixture`."""
        if heights is None:
            raise TypeError(
                "StepDensity.dist adds nothing to a model, so it needs heights; for the default "
                "prior, give heights=StepHeights('heights', edges)"
            )
        edges = _partition(bounds, None, edges, heights)
        heights, loc, scale = (pt.as_tensor(x).astype("float64") for x in (heights, loc, scale))
        smooth = bool(varying_inputs(loc, scale)) if smooth is None else smooth
        low, high = _support(edges, loc, scale)
        pieces = Pieces.of(edges, heights, smooth=smooth, tails=(low is None, high is None))
        return super().dist([*pieces, loc, scale], **kwargs)

    # PyMC calls these with the value, and then with the parameters of `rv_op`.

    @staticmethod
    def logp(value: Any, knots: Any, start: Any, stop: Any, loc: Any, scale: Any) -> Any:
        """Return the log density."""
        logp = Pieces(knots, start, stop).logp(_standardised(value, loc, scale)) - pt.log(scale)
        return check_parameters(logp, scale > 0, msg="scale > 0")

    @staticmethod
    def logcdf(value: Any, knots: Any, start: Any, stop: Any, loc: Any, scale: Any) -> Any:
        """Return log P(X ≤ value)."""
        logcdf = Pieces(knots, start, stop).logcdf(_standardised(value, loc, scale))
        return check_parameters(logcdf, scale > 0, msg="scale > 0")

    @staticmethod
    def logccdf(value: Any, knots: Any, start: Any, stop: Any, loc: Any, scale: Any) -> Any:
        """Return log P(X > value)."""
        return StepDensity.logcdf(-value, *Pieces(knots, start, stop).reflected(), -loc, scale)

    @staticmethod
    def icdf(value: Any, knots: Any, start: Any, stop: Any, loc: Any, scale: Any) -> Any:
        """Return the quantiles."""
        return check_icdf_value(loc + scale * Pieces(knots, start, stop).icdf(value), value)

    @staticmethod
    def support_point(rv: Any, size: Any, *parameters: Any) -> Any:
        """Return the median."""
        median = StepDensity.icdf(pt.as_tensor(0.5), *parameters)
        return median if rv_size_is_none(size) else pt.full(size, median)


def _standardised(value: Any, loc: Any, scale: Any) -> Any:
    finite = value.clip(-1e150, 1e150)  # an infinite limit would make the gradient NaN
    # Not a division, whose gradient PyTensor gets wrong for a scale of `factor**booleans`.
    return (finite - loc) * scale**-1.0


def _partition(bounds: Any, bins: int | None, edges: ArrayLike | None, heights: Any) -> Floats:
    if (bounds is None) == (edges is None) or (edges is not None and bins is not None):
        raise TypeError("give either bounds=(lower, upper), perhaps with bins, or edges")
    k = None
    if heights is not None:
        heights = pt.as_tensor(heights)
        if not heights.ndim or (not varying_inputs(heights) and not _usable(_value(heights))):
            raise DataError("heights must be one number for each bin, none negative and not all 0")
        k = heights.type.shape[-1] or int(_value(heights.shape[-1]))
    if edges is None:
        ends = finite_array(bounds, "bounds")
        if ends.shape != (2,) or ends[0] >= ends[1]:
            raise DataError(f"bounds must be a pair (lower, upper); got {bounds!r}")
        edges = np.linspace(ends[0], ends[1], (bins if bins is not None else k or _BINS) + 1)
    edges = check_edges(edges)
    if k not in (None, edges.size - 1):
        raise DataError(f"there are {k} heights for {edges.size - 1} bins; give one for each")
    return edges


def _usable(heights: Floats) -> bool:
    return bool(np.isfinite(heights).all() and heights.min() >= 0 and heights.any(axis=-1).all())


def _support(edges: Floats, loc: Any, scale: Any) -> list[Any]:
    """Return where each end of the partition lies on the values' axis, or None if it can move."""
    ends = [pt.as_tensor(loc + scale * end if end else loc) for end in edges[[0, -1]]]
    return [None if varying_inputs(end) else _value(end) for end in ends]


def _check_inside(values: Floats, low: Any, high: Any) -> None:
    outside = (values < (-np.inf if low is None else low)) | (
        values > (np.inf if high is None else high)
    )
    if outside.any():
        example = np.broadcast_to(values, outside.shape)[outside][0]
        raise DataError(
            f"{outside.sum()} observed values lie outside the bounds, such as {example:g}; "
            "widen them"
        )


def _value(graph: Any) -> Floats:
    return graph.data if isinstance(graph, pt.TensorConstant) else graph.eval(mode="FAST_COMPILE")
