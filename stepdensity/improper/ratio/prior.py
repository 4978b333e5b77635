"""A proper PyMC prior on θ > 0, tabulated on a log scale so that NumPy can work with it."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import stats

from stepdensity.improper.quadrature import Tabulation, panel_edges
from stepdensity.models.arrays import Floats

type LogKernel = Callable[[Floats, Any], Floats]

_LOG_RANGE = 200.0
_NEGLIGIBLE = 100.0  # nats below the peak


class TabulatedPrior:
    """A prior π(θ), to be multiplied by smooth kernels.

    Parameters
    ----------
    distribution : PyMC distribution
        Made by `.dist()`. It needs only a logp.
    powers : list of float
        The kernels lie between these powers of θ, and the table is made accurate for each.

    Attributes
    ----------
    table : Tabulation
        The density of log θ.
    """

    def __init__(self, distribution: Any, powers: list[float]) -> None:
        self.distribution = distribution
        self._logp, hints = _compile(distribution)

        def tilted(t: Floats) -> Floats:
            return self.logpdf(np.exp(t)) + np.multiply.outer(np.add([0, *powers], 1), t)

        edges = np.union1d(panel_edges(-_LOG_RANGE, _LOG_RANGE, 2), hints)
        fitted = Tabulation.fit(tilted, edges)
        self.table = Tabulation(fitted.edges, fitted.log_values[0])
        if not abs(self.table.log_total) < 1e-4:
            raise ValueError(
                "prior must be a proper distribution on θ > 0, but its density integrates to "
                f"{np.exp(self.table.log_total):.4g} there; normalise or truncate it"
            )

    def logpdf(self, theta: Floats) -> Floats:
        """Return log π(θ). A pole at the end of the support counts as outside it."""
        with np.errstate(all="ignore"):
            values = self._logp(np.ravel(theta)).reshape(np.shape(theta))
        return np.where(np.isfinite(values), values, -np.inf)

    def log_support(self) -> tuple[float, float]:
        """Return the ends of the support of log θ; infinite where the density just fades away."""
        inside = np.isfinite(self.table.log_values)
        t, log_values = self.table.nodes[inside], self.table.log_values[inside]
        is_wall = (np.abs(t) < _LOG_RANGE - 1) & (log_values > log_values.max() - _NEGLIGIBLE)
        return t[0] if is_wall[0] else -np.inf, t[-1] if is_wall[-1] else np.inf

    def times(self, log_kernel: LogKernel, z: Any) -> Tabulation:
        """Tabulate π times a kernel, which takes log θ and `z`."""
        return self.table.times(log_kernel(self.table.nodes, z))

    def update(self, log_kernel: LogKernel, z: Floats) -> Any:
        """Return the SciPy distribution of θ that is proportional to π times the kernel."""
        prior = self

        def for_each_z(function: Callable[[Tabulation, Floats], Floats], x: Any, z: Any) -> Floats:
            x, z = np.broadcast_arrays(x, z)
            result = np.empty(x.shape)
            for value in np.unique(z):
                result[z == value] = function(prior.times(log_kernel, value), x[z == value])
            return result

        class Updated(stats.rv_continuous):
            def _logpdf(self, theta: Floats, z: Floats) -> Floats:
                log_total = for_each_z(lambda table, _: table.log_total, theta, z)
                with np.errstate(divide="ignore"):
                    return prior.logpdf(theta) + log_kernel(np.log(theta), z) - log_total

            def _pdf(self, theta: Floats, z: Floats) -> Floats:
                return np.exp(self._logpdf(theta, z))

            def _cdf(self, theta: Floats, z: Floats) -> Floats:
                return for_each_z(Tabulation.cdf, np.log(theta), z)

            def _ppf(self, share: Floats, z: Floats) -> Floats:
                return np.exp(for_each_z(Tabulation.ppf, share, z))

            def _munp(self, order: int, z: Floats) -> Floats:
                def log_moment(table: Tabulation, _: Floats) -> Floats:
                    return table.times(order * table.nodes).log_total - table.log_total

                return np.exp(for_each_z(log_moment, z, z))

        return Updated(a=0, name="theta")(z)


def symbolic_logp(distribution: Any, theta: Any) -> Any:
    """Return log π at a PyTensor variable, which may be a vector or depend on model variables."""
    import pymc as pm
    import pytensor

    value = pytensor.tensor.dscalar("value")
    return pytensor.graph.vectorize_graph(pm.logp(distribution, value), {value: theta})


def _compile(distribution: Any) -> tuple[Callable[[Floats], Floats], Floats]:
    """Return the logp as a function of a vector, and some values of log θ where it has mass."""
    import pymc as pm
    import pytensor.tensor as pt

    if not isinstance(distribution, pt.TensorVariable) or distribution.owner is None:
        raise TypeError(
            f"prior must be a PyMC distribution, as pm.Exponential.dist(1) is; got {distribution!r}"
        )
    if distribution.ndim or not distribution.dtype.startswith("float"):
        raise ValueError("prior must be a continuous distribution of a single number")
    # These run only a few times, so interpreting them beats compiling them.
    theta, mode = pt.dvector("theta"), "FAST_COMPILE"
    logp = pm.compile([theta], symbolic_logp(distribution, theta), mode=mode)
    draws = np.empty(0)
    # A CustomDist need not have a random method, and that of a vague prior may overflow.
    with suppress(NotImplementedError, ArithmeticError), np.errstate(all="ignore"):
        draws = pm.draw(distribution, 20, random_seed=0, mode=mode)
    hints = np.log(draws[draws > 0])
    return logp, hints[np.abs(hints) < _LOG_RANGE - 2]
