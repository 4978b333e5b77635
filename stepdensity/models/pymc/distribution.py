"""The heights of Δ(m, Σ) as a PyMC distribution."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import ArrayLike
from pymc.distributions.shape_utils import rv_size_is_none
from pytensor.tensor.random.op import RandomVariable

from stepdensity.models.arrays import Floats, check_counts, check_edges
from stepdensity.models.lognormal import ConditionedLognormal
from stepdensity.models.posterior import Posterior
from stepdensity.models.pymc import internals
from stepdensity.models.pymc.hyperparameters import (
    Hyperparameters,
    NoTableError,
    check_constant,
    log_normal,
    random_inputs,
)
from stepdensity.models.pymc.loose import cosines, loose_heights
from stepdensity.models.pymc.transform import HyperplaneTransform
from stepdensity.models.simulation import draw_heights, laplace_error


class _FixedLaw:
    """Δ(m, Σ) for given m and Σ, in coordinates whitened for the posterior given `counts`."""

    def __init__(self, density: ConditionedLognormal, counts: Floats | None) -> None:
        self.widths, self._prior = density.widths, Posterior.given(density)
        near = self._prior if counts is None else Posterior.given(density, counts)
        self.start, self.transform = np.exp(near.log_heights), _whitening(near)
        self._log_constant = laplace_error(self._prior)[0] + near.rank * np.log(2 * np.pi) / 2

    def prior(self, values: Floats) -> Posterior:
        return self._prior

    def logp(self, heights: Any, values: Any) -> Any:
        own = _whitening(self._prior)
        u = own.forward(heights)
        logp = self._prior.log_density(u, pt) - own.log_jac_det(u) - self._log_constant
        if self._prior.rank == self.widths.size - 1:
            return logp
        on_surface = pt.abs(pt.log(own.backward(u) / heights)).max(axis=-1) < 1e-6
        return pt.switch(on_surface, logp, -np.inf)


class _RandomLaw:
    """Δ(m, Σ) given the values of its hyperparameters."""

    def __init__(self, hyperparameters: Hyperparameters) -> None:
        self._hyperparameters, self.widths = hyperparameters, np.diff(hyperparameters.edges)
        k = self.widths.size
        self.start = np.full(k, 1 / self.widths.sum())
        # The axes of a typical Σ nearly diagonalise the others, which suits NUTS's mass matrix.
        axes = np.linalg.eigh(cosines(k).T @ hyperparameters.typical_cov @ cosines(k))[1]
        self.transform = HyperplaneTransform(self.widths, np.zeros(k), cosines(k) @ axes)

    def prior(self, values: Floats) -> Posterior:
        return Posterior.given(self._hyperparameters.density(values))

    def logp(self, heights: Any, values: Any) -> Any:
        mu, cov, log_normaliser = self._hyperparameters.graphs(values)
        logs = pt.log(heights)
        return log_normal(logs, mu, cov) - logs.sum(axis=-1) - log_normaliser


class _HeightsRV(RandomVariable):
    """Its one parameter is the vector of hyperparameters, which is empty for a fixed law."""

    name = "step_heights"
    signature = "(p)->(k)"
    dtype = "float64"
    _print_name = ("StepHeights", r"\operatorname{StepHeights}")
    __props__ = (*RandomVariable.__props__, "law")  # type: ignore[assignment]

    def __init__(self, law: _FixedLaw | _RandomLaw, **props: Any) -> None:
        self.law = law
        super().__init__(**props)

    def _supp_shape_from_params(self, dist_params: Any, param_shapes: Any = None) -> Any:
        return (self.law.widths.size,)

    def rng_fn(self, rng: np.random.Generator, values: Floats, size: Any) -> Floats:
        prior, shape = self.law.prior(values.reshape(values.shape[-1])), size or ()
        draws = [draw_heights(prior, rng) for _ in np.ndindex(shape)]
        return np.reshape(draws, (*shape, self.law.widths.size))


class StepHeights(pm.distributions.Continuous):
    """The heights of Δ(m, Σ): lognormal, given that they integrate to one (Definition 2.3).

    The log density includes the normaliser f_S(1), and forward draws follow the conditioned law.
    The last dimension runs over bins; any before it hold independent densities.

    Parameters
    ----------
    name : str
    prior : SimpleRandomDensity, Fit, or array_like of shape (k + 1,)
        A fixed prior, a fit's posterior, or the edges of a partition to go with `mu` and `cov`.
    mu : float or tensor_like, shape (k,), optional
        By default the paper's m = 1, on the axis scaled to length one.
    cov : tensor_like, shape (k, k), optional
        By default a Matérn 3/2 process with a random amplitude, under a loose level.
    loose : bool, optional
        Whether Σ gains a very large constant. f_S(1) is then constant, so `mu` and `cov` may be
        any graphs, and the heights are a `Deterministic`. By default it does unless they are
        fixed, or Σ is nonsingular and they depend on one or two continuous scalars. f_S(1) is
        then tabulated over the range of those, outside which the log density is −∞.
    expected_counts : array_like, shape (k,), optional
        Scales a fixed prior's transform for data like these, which speeds up NUTS. It does not
        change the distribution.

    Raises
    ------
    ValueError
        If f_S(1) cannot be computed for this `mu` and `cov`. It is never left out.

    Examples
    --------
    >>> edges = np.linspace(0, 1, 4)
    >>> with pm.Model():
    ...     rho = pm.LogNormal("rho", -1, 0.5)
    ...     heights = StepHeights("heights", edges, mu=1.0, cov=rho * np.eye(3))
    ...     counts = pm.Multinomial("counts", 12, heights * np.diff(edges), observed=[7, 1, 4])
    """

    rv_type = _HeightsRV

    def __new__(
        cls,
        name: str,
        prior: Any,
        *,
        mu: Any = None,
        cov: Any = None,
        loose: bool | None = None,
        **kwargs: Any,
    ) -> Any:
        """Add the heights to the current model."""
        if hasattr(prior, "edges") and loose:
            raise TypeError("loose goes with edges, mu and cov; a given prior has its own level")
        if loose is False or hasattr(prior, "edges"):
            return super().__new__(cls, name, prior, mu=mu, cov=cov, **kwargs)
        if loose is None and cov is not None:
            with suppress(NoTableError):
                return super().__new__(cls, name, prior, mu=mu, cov=cov, **kwargs)
        edges = _check_bins(check_edges(prior))
        return loose_heights(name, edges, 0.0 if mu is None else mu, cov, **kwargs)

    @classmethod
    def dist(
        cls,
        prior: Any,
        *,
        mu: Any = None,
        cov: Any = None,
        expected_counts: ArrayLike | None = None,
        **kwargs: Any,
    ) -> Any:
        """Return the distribution outside any model. Its level is never loose."""
        prior = prior.as_prior() if hasattr(prior, "as_prior") else prior
        if isinstance(prior, ConditionedLognormal) != (mu is None and cov is None) or (
            mu is not None and cov is None
        ):
            raise TypeError("give either a SimpleRandomDensity, or edges with mu and cov")
        if not isinstance(prior, ConditionedLognormal):
            edges = _check_bins(check_edges(prior))
            mu = 1 - np.log(np.ptp(edges)) if mu is None else mu
            graphs = [pt.as_tensor(mu), pt.as_tensor(cov)]
            if random_inputs(*graphs):
                hyperparameters = Hyperparameters(edges, *graphs)
                values = pt.stack(hyperparameters.variables).astype("float64")
                return super().dist([values], law=_RandomLaw(hyperparameters), **kwargs)
            check_constant(graphs)
            prior = ConditionedLognormal(edges, *(g.eval(mode="FAST_COMPILE") for g in graphs))
        _check_bins(prior.edges)
        counts = None if expected_counts is None else check_counts(expected_counts, prior.k)
        return super().dist([np.zeros(0)], law=_FixedLaw(prior, counts), **kwargs)

    @classmethod
    def rv_op(
        cls, values: Any, *, law: _FixedLaw | _RandomLaw, size: Any = None, rng: Any = None
    ) -> Any:
        """Return the random variable, for PyMC."""
        rng = pt.random.shared_rng(seed=None) if rng is None else rng
        return _HeightsRV(law)(values, size=size, rng=rng, return_next_rng=True)[1]


@internals.logprob.register(_HeightsRV)
def _logp(op: _HeightsRV, values: Any, rng: Any, size: Any, parameters: Any, **_: Any) -> Any:
    (heights,) = values
    logp = op.law.logp(heights, parameters.reshape(parameters.type.shape[-1:]))
    on_hyperplane = (heights > 0).all(axis=-1) & (pt.abs(heights @ op.law.widths - 1) < 1e-8)
    return pt.switch(on_hyperplane, logp, -np.inf)


@internals.support_point.register(_HeightsRV)
def _start(op: _HeightsRV, rv: Any, rng: Any, size: Any, parameters: Any) -> Any:
    batch = () if rv_size_is_none(size) else tuple(size)
    return pt.broadcast_to(op.law.start, (*batch, op.law.widths.size))


@internals.default_transform.register(_HeightsRV)
def _transform(op: _HeightsRV, rv: Any) -> HyperplaneTransform:
    return op.law.transform


@internals.numba_sampler.register(_HeightsRV)
def _draw_from_numba(op: _HeightsRV, node: Any) -> tuple[Callable[..., Floats], None]:
    """Call back into NumPy. PyTensor would do the same, but with a warning."""

    def draw(seed: Any, values: Floats) -> Floats:
        return op.rng_fn(np.random.default_rng(seed), values, None)

    @numba.njit
    def core(rng: np.random.Generator, values: Floats) -> Floats:
        seed, own = rng.integers(0, 2**62), values.copy()
        with numba.objmode(heights="float64[:]"):
            heights = draw(seed, own)
        return heights

    return core, None


def _whitening(law: Posterior) -> HyperplaneTransform:
    return HyperplaneTransform(law.density.widths, law.log_heights, law.basis.T)


def _check_bins(edges: Floats) -> Floats:
    if edges.size == 2:
        raise ValueError("with one bin the height is 1/width, and not random; use more edges")
    return edges
