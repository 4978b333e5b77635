"""What a model's graph shows without any computation: which factors are known to be harmless."""

import numpy as np
import pymc as pm
from pytensor.graph import Op, Variable, ancestors
from pytensor.tensor.random.op import RandomVariable

from stepdensity.improper.propriety.internals import LITERAL, UNNAMED_PROPER_OPS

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
_BISECTION = [2**power for power in range(8, -1, -1)]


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
    return has_bounded_likelihood(model) and all(is_normalised(model, v) for v in model.free_RVs)


def has_bounded_likelihood(model: pm.Model) -> bool:
    """Whether the likelihood is known to have no pole."""
    return not is_formula(model) and all(_is_bounded(model, v) for v in model.observed_RVs)


def tied_values(model: pm.Model) -> list[float]:
    """Return the most repeated values of each continuous observed variable."""
    tied = []
    for variable in model.observed_RVs:
        if variable.dtype.startswith("float"):
            values, counts = np.unique(_observations(model, variable), return_counts=True)
            tied += [float(values[i]) for i in np.argsort(-counts)[:2] if counts[i] > 1]
    return tied


def is_formula(model: pm.Model) -> bool:
    """Whether the user wrote part of the density, which may then have poles anywhere."""
    return bool(model.potentials) or not all(is_normalised(model, v) for v in model.observed_RVs)


def discrete_leaves(model: pm.Model) -> list[Variable]:
    """Return the discrete free variables on which nothing depends. Each sums to one."""
    nodes = ancestors(model.basic_RVs + model.potentials)
    used = {source for node in nodes if node.owner for source in node.owner.inputs}
    owners = [variable.owner for variable in model.basic_RVs]  # a partly observed vector has two
    return [
        variable
        for variable in model.free_RVs
        if not variable.dtype.startswith("float")
        and variable not in used
        and owners.count(variable.owner) == 1
        and is_normalised(model, variable)
    ]


def support(model: pm.Model, name: str, point: dict) -> tuple[np.ndarray, np.ndarray]:
    """Return the least and greatest value of each element of a discrete variable, or ∓∞."""
    prior = model.logp([model[name]], sum=False)
    evaluate = model.compile_fn(
        prior, inputs=model.value_vars, mode=LITERAL, on_unused_input="ignore"
    )
    start = point[name]
    if not is_normalised(model, model[name]) or evaluate(point)[0].shape != start.shape:
        return np.array(-np.inf), np.array(np.inf)
    ends = []
    for sign in (-1, 1):
        reach = np.zeros(start.shape, dtype=int)
        for step in _BISECTION:
            is_possible = np.isfinite(evaluate(point | {name: start + sign * (reach + step)})[0])
            reach += step * is_possible
        ends.append(start + sign * np.where(reach == sum(_BISECTION), np.inf, reach))
    return ends[0], ends[1]


def location_position(variable: Variable) -> int | None:
    """Return where the location of a location-scale family stands; its scale comes next."""
    op = variable.owner.op
    return _LOCATION.get(op.name) if isinstance(op, RandomVariable) else None


def varies(model: pm.Model, variables: list[Variable]) -> bool:
    """Whether any of these depends on a free variable."""
    return not set(model.free_RVs).isdisjoint(ancestors(variables))


def _observations(model: pm.Model, observed: Variable) -> np.ndarray:
    return np.asarray(model.rvs_to_values[observed].eval(mode="FAST_COMPILE"))


def _is_proper(op: Op) -> bool:
    truncated = getattr(op, "base_rv_op", None)
    return type(op) in _PROPER_OPS and (truncated is None or _is_proper(truncated))


def _is_bounded(model: pm.Model, observed: Variable) -> bool:
    if not observed.type.dtype.startswith("float"):
        return True
    if type(observed.owner.op) is pm.MvNormal.rv_type:
        # Rows that share a mean and a covariance, and span their space, have a maximum likelihood.
        mean, covariance = observed.owner.op.dist_params(observed.owner)
        rows = _observations(model, observed)
        rows = rows.reshape(-1, rows.shape[-1])
        is_shared = all(mean.type.broadcastable[:-1] + covariance.type.broadcastable[:-2])
        rank = np.linalg.matrix_rank(np.column_stack([rows, np.ones(len(rows))]))
        return is_shared and rank > rows.shape[1]
    if (position := location_position(observed)) is None:
        return False
    others = list(observed.owner.op.dist_params(observed.owner))
    del others[position]
    return not varies(model, others)


def _definition(model: pm.Model, variable: Variable) -> list[Variable]:
    """Return the graph of a variable, back as far as the model's other random variables."""
    return list(ancestors([variable], blockers=set(model.basic_RVs) - {variable}))
