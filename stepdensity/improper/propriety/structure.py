"""What a model's graph shows without any computation: which factors are known to be harmless."""

import numpy as np
import pymc as pm
from pytensor.graph import Op, Variable, ancestors
from pytensor.tensor.random.op import RandomVariable

from stepdensity.improper.propriety.internals import UNNAMED_PROPER_OPS

# Each is proper if the distributions that it is built from are. Any other may be improper.
_PROPER_FAMILIES = """
    AR AsymmetricLaplace Bernoulli Beta BetaBinomial Binomial CAR Categorical Cauchy Censored
    DiracDelta Dirichlet DirichletMultinomial DiscreteUniform DiscreteWeibull EulerMaruyama
    ExGaussian Exponential GARCH11 Gamma Geometric Gumbel HalfCauchy HalfNormal HalfStudentT
    HyperGeometric Interpolated InverseGamma KroneckerNormal Kumaraswamy LKJCorr Laplace LogNormal
    Logistic MatrixNormal Mixture Moyal Multinomial MvNormal MvStudentT NegativeBinomial Normal
    Pareto Poisson PolyaGamma RandomWalk Rice SkewNormal SkewStudentT StickBreakingWeights StudentT
    Triangular Truncated TruncatedNormal Uniform VonMises Wald Weibull Wishart ZeroSumNormal
"""
_PROPER_OPS = {*UNNAMED_PROPER_OPS, *(getattr(pm, n).rv_type for n in _PROPER_FAMILIES.split())}
# Where the location stands among the parameters of families that it only shifts.
_LOCATION = {"normal": 0, "cauchy": 0, "laplace": 0, "logistic": 0, "gumbel": 0, "t": 1}


def parents(model: pm.Model, variable: Variable) -> set[str]:
    """Return the names of the free variables on which a variable's distribution depends."""
    nodes = set(_definition(model, variable)) - {variable}
    return {free.name for free in model.free_RVs if free in nodes}


def is_normalised(model: pm.Model, variable: Variable) -> bool:
    """Whether a variable's distribution is built only from PyMC's own proper ones."""
    others = set(model.basic_RVs) - {variable}
    ops = [
        node.owner.op for node in _definition(model, variable) if node.owner and node not in others
    ]
    random = [op for op in ops if isinstance(op, RandomVariable | pm.SymbolicRandomVariable)]
    return bool(random) and all(map(_is_proper, random))


def is_proper_by_construction(model: pm.Model) -> bool:
    """Whether every prior is proper and the likelihood is bounded, which proves μ₀ finite."""
    return (
        not model.potentials
        and all(is_normalised(model, variable) for variable in model.basic_RVs)
        and all(_is_bounded(model, variable) for variable in model.observed_RVs)
    )


def tied_values(model: pm.Model) -> list[float]:
    """Return the most repeated values of each continuous observed variable."""
    tied = []
    for variable in model.observed_RVs:
        if variable.dtype.startswith("float"):
            observed = model.rvs_to_values[variable].eval(mode="FAST_COMPILE")
            values, counts = np.unique(observed, return_counts=True)
            tied += [float(values[i]) for i in np.argsort(-counts)[:2] if counts[i] > 1]
    return tied


def _is_proper(op: Op) -> bool:
    truncated = getattr(op, "base_rv_op", None)
    return type(op) in _PROPER_OPS and (truncated is None or _is_proper(truncated))


def _is_bounded(model: pm.Model, observed: Variable) -> bool:
    if not observed.type.dtype.startswith("float"):
        return True
    op = observed.owner.op
    if getattr(op, "name", None) not in _LOCATION or not isinstance(op, RandomVariable):
        return False
    others = list(op.dist_params(observed.owner))
    del others[_LOCATION[op.name]]
    return set(model.free_RVs).isdisjoint(ancestors(others))


def _definition(model: pm.Model, variable: Variable) -> list[Variable]:
    """Return the graph of a variable, back as far as the model's other random variables."""
    return list(ancestors([variable], blockers=set(model.basic_RVs) - {variable}))
