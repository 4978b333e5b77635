"""Draws of the coefficients, by NUTS or from the normal approximation."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from stepdensity.conditional.inference.curvature import Root
from stepdensity.conditional.model.design import SHARED
from stepdensity.conditional.model.likelihood import TableLikelihood
from stepdensity.inference.samplers.internals import Function
from stepdensity.inference.samplers.nuts import run_nuts
from stepdensity.models.arrays import Floats

if TYPE_CHECKING:
    import pymc as pm

CHAINS, DRAWS = 4, 250


@dataclass(frozen=True, eq=False)
class Joint:
    """The likelihood, and a prior of independent normals with the `gauge` near its `anchor`."""

    likelihood: TableLikelihood
    variances: Floats
    gauge: Floats
    anchor: Floats

    def log_density(self, coefficients: Floats) -> tuple[float, Floats]:
        """Return the logp of `model`, up to a constant, and its gradient."""
        total, gradient = self.likelihood(coefficients)
        pull, drift = coefficients / self.variances, self.gauge @ coefficients[SHARED] - self.anchor
        gradient -= pull
        gradient[SHARED] -= drift @ self.gauge
        return total - float(pull @ coefficients + drift @ drift) / 2, gradient

    def model(self) -> "pm.Model":
        """Return the PyMC model."""
        import pymc as pm  # slow to import
        import pytensor.tensor as pt
        from pytensor.graph import Op

        likelihood = self.likelihood

        class LogLikelihood(Op):
            itypes, otypes = [pt.dvector], [pt.dscalar, pt.dvector]

            def perform(self, node: Any, inputs: Any, outputs: Any) -> None:
                outputs[0][0], outputs[1][0] = map(np.asarray, likelihood(inputs[0]))

            def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
                return [cotangents[0] * outputs[1]]

        with pm.Model(coords={"coefficient": range(self.variances.size)}, model=None) as model:
            coefficients = pm.Normal("coefficients", 0, np.sqrt(self.variances), dims="coefficient")
            drift = pt.dot(self.gauge, coefficients[SHARED]) - self.anchor
            pm.Potential("gauge", -(drift**2).sum() / 2)
            pm.Potential("log_likelihood", LogLikelihood().make_node(coefficients).outputs[0])
        return model


def draw(
    joint: Joint, mean: Floats, root: Root, method: str, rng: np.random.Generator
) -> xr.DataTree:
    """Return draws of `coefficients`. NUTS works where the approximation is standard normal."""

    def labelled(u: Floats) -> xr.Dataset:
        coefficients = ("chain", "draw", "coefficient"), mean + root.times(u)
        coords = {"chain": np.arange(u.shape[0]), "draw": np.arange(u.shape[1])}
        return xr.Dataset({"coefficients": coefficients}, coords)

    if method == "laplace":
        half = rng.standard_normal((CHAINS, DRAWS // 2, mean.size))
        idata = xr.DataTree.from_dict({"posterior": labelled(np.hstack([half, -half]))})
        idata.attrs["method"] = method
        return idata

    def log_density(u: Floats) -> tuple[float, Floats]:
        with np.errstate(all="ignore"):
            total, gradient = joint.log_density(mean + root.times(u))
            gradient = root.transposed_times(gradient)
        # To nutpie, an infinite logp is a divergence.
        return (total, gradient) if np.isfinite(total + gradient.sum()) else (-np.inf, -u)

    def finish(run: xr.DataTree) -> xr.DataTree:
        run["posterior"] = labelled(np.asarray(run["posterior/whitened"]))
        return run

    compiled = Function(log_density, mean.size, "whitened")
    settings: dict[str, Any] = {"tune": 50, "maxdepth": 7, "cores": 1}
    return run_nuts(compiled, draws=DRAWS, chains=CHAINS, seed=rng, finish=finish, **settings)
