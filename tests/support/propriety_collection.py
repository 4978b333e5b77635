"""A wide collection of models with known answers. The check was developed against these."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from propriety_models import (
    CLASSES,
    COLLINEAR,
    ERRORS,
    RESPONSE,
    SEPARATED,
    TWO_CLUSTERS,
    X3,
    Y,
    design,
    formula,
    improper,
    linear,
    linear_log_mu0,
    logistic,
    mixture,
    normal,
    normal_log_mu0,
    poisson,
    power_prior,
    prior,
    proper,
    rng,
    schools,
    with_intercept,
)

VAGUE_GAMMA = prior(pm.Gamma, 0.001, 0.001)
GROUP = np.repeat(np.arange(4), 5)
COUNTS = rng(4).poisson(3, 20)


def exp_of(family):
    return lambda name, **options: pt.exp(family(f"log_{name}", **options))


def from_precision(family):
    return lambda name, **options: family(f"{name}_precision", **options) ** -0.5


def binary(link, X, y):
    pm.Bernoulli("y", link(X @ pm.Flat("beta", shape=X.shape[1])), observed=y)


def poisson_groups(y):
    pm.Poisson("y", pt.exp(pm.Flat("effect", shape=4)[GROUP]), observed=y)


def anova(effects):
    mean = pm.Flat("intercept") + effects("effect", shape=4)[GROUP]
    pm.Normal("y", mean, pm.HalfNormal("sigma", 2), observed=RESPONSE[:20])


def two_sums(second):
    pm.Normal("y", pm.Flat("a") + second("b"), 1, observed=Y)


def product(family):
    pm.Normal("y", family("a") * family("b"), 1, observed=Y + 3)


def unused(family):
    family("spare")
    pm.Normal("y", pm.Normal("mu"), 1, observed=Y)


def student(y, nu, scale):
    pm.StudentT(
        "y", nu=nu("nu") if callable(nu) else nu, mu=pm.Flat("mu"), sigma=scale("sigma"), observed=y
    )


def negative_binomial(dispersion):
    y = rng(5).negative_binomial(2, 0.3, 25)
    pm.NegativeBinomial("y", mu=pm.Gamma("mu", 2, 0.5), alpha=dispersion("alpha"), observed=y)


def beta_binomial(power):
    a, b = pm.HalfFlat("a"), pm.HalfFlat("b")
    pm.Potential("prior", -power * pt.log(a + b))
    pm.BetaBinomial("y", n=20, alpha=a, beta=b, observed=[2, 5, 9, 4, 12, 7, 3, 6])


def laplace(y):
    pm.Laplace("y", pm.Flat("mu"), power_prior("scale"), observed=y)


def two_samples(first, second):
    mu, sigma = pm.Flat("mu", shape=2), power_prior("sigma", shape=2)
    for index, y in enumerate((first, second)):
        pm.Normal(f"y{index}", mu[index], sigma[index], observed=y)


def random_walk(observe_level):
    x = pm.GaussianRandomWalk("x", sigma=1, init_dist=pm.Flat.dist(), steps=5)
    pm.Normal("y", x[1:] if observe_level else x[1:] - x[:-1], 1, observed=Y)


def saturation(half):
    dose = np.array([0.5, 1, 2, 4, 8, 16])
    mean = pm.HalfNormal("top", 10) * dose / (half("half") + dose)
    pm.Normal("y", mean, 0.5, observed=[1.1, 1.5, 2.7, 3.2, 4.1, 4.4])


def angle():
    pm.VonMises("y", pm.VonMises("angle", 0, 0.5), pm.HalfNormal("kappa", 5), observed=Y)


def censored(y):
    pm.Censored("y", pm.Exponential.dist(power_prior("rate")), lower=None, upper=5, observed=y)


def uniform_window():
    centre = pm.Flat("centre")
    pm.Uniform("y", centre - 5e5, centre + 5e5, observed=Y)


def custom_prior(log_density):
    pm.CustomDist("t", logp=log_density)


def softmax(reference):
    scores = pm.Flat("score", shape=2 if reference else 3)
    pm.Categorical(
        "y",
        logit_p=pt.concatenate([[0], scores]) if reference else scores,
        observed=[0, 1, 2, 2, 1],
    )


def dirichlet_haldane(counts):
    p = pm.Dirichlet("p", np.ones(3))
    pm.Potential("haldane", -pt.log(p).sum())
    pm.Multinomial("y", sum(counts), p, observed=counts)


def correlated():
    chol, _, _ = pm.LKJCholeskyCov("chol", n=2, eta=2, sd_dist=pm.Exponential.dist(1, shape=2))
    pm.MvNormal("y", pm.Flat("mu", shape=2), chol=chol, observed=X3[:15, 1:])


def random_intercepts(scale):
    effect = pm.Normal("effect", pm.Flat("mu"), scale("tau"), shape=4)
    pm.Poisson("y", pt.exp(effect[GROUP]), observed=COUNTS)


def gamma_shape(y):
    pm.Gamma("y", power_prior("shape"), power_prior("rate"), observed=y)


def factor(loadings):
    scores = pm.Normal("score", shape=5)
    pm.Normal("y", loadings("loading") * scores, 1, observed=3 * Y)


TIED = [2.5] * 4
ONE_EMPTY_GROUP = np.where(GROUP == 2, 0, COUNTS)
X10, RESPONSE10, CLASSES10 = design(80, 10)
UNITS = np.array([1, 1e6, 1e-6])
ALMOST_SEPARATED = SEPARATED ^ (np.arange(40) == np.argsort(abs(X3[:, 1] + X3[:, 2]))[6])

COLLECTION = {
    # Proper priors that look flat from nearby.
    "vague gamma on a Poisson rate": proper(
        lambda: pm.Poisson("y", VAGUE_GAMMA("rate"), observed=[0, 0])
    ),
    "vague gamma on tau": proper(schools, 8, VAGUE_GAMMA, True),
    "vaguer gamma on tau": proper(schools, 8, prior(pm.Gamma, 1e-7, 1e-7), True),
    "vague gamma on a precision": proper(schools, 8, from_precision(VAGUE_GAMMA), True),
    "vague lognormal on tau": proper(schools, 8, prior(pm.LogNormal, 0, 1000), True),
    "vague normal on log tau": proper(schools, 8, exp_of(prior(pm.Normal, 0, 1e4)), False),
    "dτ/τ^0.999": proper(schools, 8, prior(power_prior, 0.999), True),
    "separated, wide normal": proper(logistic, X3, SEPARATED, prior(pm.Normal, 0, 1e6)),
    "separated, Cauchy": proper(logistic, X3, SEPARATED, prior(pm.Cauchy, 0, 2.5)),
    "collinear, wide normal": proper(linear, COLLINEAR, RESPONSE, prior(pm.Normal, 0, 1e5)),
    "collinear, absurdly wide normal": proper(
        linear, COLLINEAR, RESPONSE, prior(pm.Normal, 0, 1e20), undecidable=True
    ),
    "flat plus absurdly wide": proper(two_sums, prior(pm.Normal, 0, 1e15), undecidable=True),
    "flat plus wide uniform": proper(two_sums, prior(pm.Uniform, -1e6, 1e6)),
    "flat plus Cauchy": proper(two_sums, prior(pm.Cauchy, 0, 1)),
    "wide normal as a Potential": proper(
        formula, lambda t: -0.5 * (t / 1e12) ** 2, log_mu0=np.log(1e12 * np.sqrt(2 * np.pi))
    ),
    "unused vague gamma": proper(unused, VAGUE_GAMMA),
    "unused flat": improper(unused, pm.Flat, escapes="spare"),
    "unused half-flat": improper(unused, pm.HalfFlat, escapes="spare"),
    # Poles of the likelihood.
    "tied, half-normal": improper(normal, TIED, scale=prior(pm.HalfNormal, 1), escapes="sigma"),
    "tied pair, proper priors": improper(
        normal, TIED[:2], scale=prior(pm.Exponential, 1), location=pm.Normal, escapes="sigma"
    ),
    "tied at zero": improper(normal, [0.0] * 4, escapes="sigma"),
    "many ties": improper(normal, [7.0] * 200, escapes="sigma"),
    "tied, inverse gamma": proper(normal, TIED, scale=prior(pm.InverseGamma, 2, 1)),
    "tied, vague precision": proper(normal, TIED, scale=from_precision(VAGUE_GAMMA)),
    "tied, wide lognormal": proper(
        normal, TIED, scale=prior(pm.LogNormal, 0, 10), undecidable=True
    ),
    "tied, wide normal on log scale": proper(
        normal, TIED, scale=exp_of(prior(pm.Normal, 0, 10)), undecidable=True
    ),
    "tied, gamma(5)": proper(normal, TIED, scale=prior(pm.Gamma, 5, 1)),
    "nearly tied": proper(normal, [1, 1 + 1e-9], log_mu0=normal_log_mu0([1, 1 + 1e-9])),
    "very nearly tied": proper(normal, [1, 1 + 1e-13], undecidable=True),
    "two tied samples": improper(two_samples, TIED, [1.0] * 3, escapes="sigma"),
    "one tied sample": improper(two_samples, Y, TIED, escapes="sigma"),
    "two samples": proper(two_samples, Y, Y[:3], log_mu0=normal_log_mu0(Y) + normal_log_mu0(Y[:3])),
    "perfect fit": improper(
        linear, with_intercept(np.arange(6.0)), 1 + 2 * np.arange(6.0), escapes="sigma"
    ),
    "as many coefficients as rows": improper(linear, X3[:3], RESPONSE[:3]),
    "one more row": proper(
        linear, X3[:4], RESPONSE[:4], log_mu0=linear_log_mu0(X3[:4], RESPONSE[:4])
    ),
    "Student, many ties": improper(student, [1.0] * 7 + [0.2, 3], 2, power_prior, escapes="sigma"),
    "Student, few ties": proper(student, [1.0, 1, 0.2, 3, -1, 2.2], 4, power_prior),
    "mixture, tied points": improper(
        mixture, prior(pm.Normal, 0, 5), np.append(TWO_CLUSTERS, [0.5] * 4), prior(pm.HalfNormal, 2)
    ),
    "mixture, dσ/σ": improper(mixture, prior(pm.Normal, 0, 5), scale=power_prior, escapes="sigma"),
    "mixture, far apart, flat means": improper(
        mixture, pm.Flat, TWO_CLUSTERS + 40 * (np.arange(40) >= 20), escapes="mu"
    ),
    "mixture of three": proper(mixture, prior(pm.Normal, 0, 5), k=3),
    # Identifiability.
    "sum of flats": improper(two_sums, pm.Flat, escapes="a"),
    "flat plus half-flat": improper(two_sums, pm.HalfFlat, escapes="a"),
    "product of flats": improper(product, pm.Flat),
    "product of half-flats": improper(product, pm.HalfFlat),
    "product of normals": proper(product, prior(pm.Normal, 0, 3)),
    "dummy trap": improper(anova, pm.Flat, escapes="effect"),
    "zero-sum effects": proper(anova, pm.ZeroSumNormal),
    "two null directions": improper(
        linear, np.column_stack([COLLINEAR, X3[:, 1]]), RESPONSE, escapes="beta"
    ),
    "collinear, mixed units": improper(
        linear, COLLINEAR * [1, 1e4, 1e-3, 50], RESPONSE * 1e5, escapes="beta"
    ),
    "full rank, mixed units": proper(
        linear, X3 * UNITS, RESPONSE * 1e5, log_mu0=linear_log_mu0(X3 * UNITS, RESPONSE * 1e5)
    ),
    "more columns than rows": improper(linear, X10[:6], RESPONSE10[:6], scale=pm.HalfNormal),
    "ten coefficients": proper(linear, X10, RESPONSE10, log_mu0=linear_log_mu0(X10, RESPONSE10)),
    "softmax": improper(softmax, False, escapes="score"),
    "softmax with a reference": proper(softmax, True, log_mu0=-np.log(24)),
    "random walk, differences seen": improper(random_walk, False, escapes="x"),
    "random walk, levels seen": proper(random_walk, True),
    "flat loading": proper(factor, pm.Flat),
    # Generalised linear models.
    "logistic, almost separated": proper(logistic, X3, ALMOST_SEPARATED),
    "logistic, mixed units": proper(logistic, X3 * UNITS, CLASSES),
    "logistic, separated, mixed units": improper(logistic, X3 * UNITS, SEPARATED, escapes="beta"),
    "logistic, ten": proper(logistic, X10, CLASSES10),
    "logistic, ten, separated": improper(logistic, X10, X10 @ np.arange(10) > 0, escapes="beta"),
    "probit, separated": improper(binary, pm.math.invprobit, X3, SEPARATED, escapes="beta"),
    "probit": proper(binary, pm.math.invprobit, X3, CLASSES),
    "logit by hand, separated": improper(
        binary, lambda x: 1 / (1 + pt.exp(-x)), X3, SEPARATED, escapes="beta"
    ),
    "Poisson, an empty group": improper(poisson_groups, ONE_EMPTY_GROUP, escapes="effect"),
    "Poisson groups": proper(poisson_groups, COUNTS),
    "Poisson, zeros, Jeffreys": proper(poisson, [0, 0, 0], 0.5, log_mu0=0.5 * np.log(np.pi / 3)),
    "Poisson, one count, p=2": improper(poisson, [0, 1, 0], 2, escapes="rate"),
    "Haldane simplex, empty cell": improper(dirichlet_haldane, [3, 0, 2], escapes="p"),
    "Haldane simplex": proper(dirichlet_haldane, [3, 1, 2], log_mu0=np.log(2)),
    # Likelihoods that level off.
    "flat dispersion": improper(negative_binomial, pm.HalfFlat, escapes="alpha"),
    "dispersion, dα/α": improper(negative_binomial, power_prior, escapes="alpha"),
    "half-Cauchy dispersion": proper(negative_binomial, prior(pm.HalfCauchy, 5)),
    "flat degrees of freedom": improper(
        student, RESPONSE, pm.HalfFlat, pm.HalfNormal, escapes="nu"
    ),
    "gamma degrees of freedom": proper(student, RESPONSE, prior(pm.Gamma, 2, 0.1), pm.HalfNormal),
    "beta-binomial, flat": improper(beta_binomial, 0),
    "beta-binomial, power 2": improper(beta_binomial, 2),
    "beta-binomial, power 5/2": proper(beta_binomial, 2.5),
    "saturation, flat": improper(saturation, pm.HalfFlat, escapes="half"),
    "saturation, lognormal": proper(saturation, pm.LogNormal),
    "all censored": improper(censored, [5.0] * 3, escapes="rate"),
    "some censored": proper(censored, [5.0, 5, 2], log_mu0=-np.log(12)),
    "flat log tau": improper(schools, 8, exp_of(pm.Flat), True, escapes="log_tau"),
    "flat log tau, non-centred": improper(schools, 8, exp_of(pm.Flat), False, escapes="log_tau"),
    "dτ/τ, distinct groups": improper(
        schools, 8, power_prior, True, errors=ERRORS / 10, escapes="tau"
    ),
    "half-Cauchy, 2 groups": proper(schools, 2, prior(pm.HalfCauchy, 5), False),
    "random intercepts, dτ/τ": improper(random_intercepts, power_prior, escapes="tau"),
    "random intercepts, flat": proper(random_intercepts, pm.HalfFlat),
    # Other distributions and transforms.
    "Laplace": proper(laplace, Y),
    "Laplace, n=1": improper(laplace, Y[:1]),
    "gamma, tied": improper(gamma_shape, TIED),
    "angle": proper(angle),
    "LKJ": proper(correlated),
    "custom flat prior": improper(custom_prior, lambda t: 0 * t, escapes="t"),
    "custom Laplace prior": proper(custom_prior, lambda t: -abs(t), log_mu0=np.log(2)),
    # Formulas.
    "tail 1/t": improper(formula, lambda t: -0.5 * pt.log1p(t**2), escapes="t"),
    "tail 1/t^1.5": proper(formula, lambda t: -0.75 * pt.log1p(t**2)),
    "tail 1/t^1.005": proper(formula, lambda t: -0.5025 * pt.log1p(t**2), undecidable=True),
    "tail 1/(t log t)": improper(
        formula, lambda t: -0.5 * pt.log1p(t**2) - pt.log(pt.log(3 + t**2)), undecidable=True
    ),
    "tail 1/(t log² t)": proper(
        formula, lambda t: -0.5 * pt.log1p(t**2) - 2 * pt.log(pt.log(3 + t**2)), undecidable=True
    ),
    "a Potential beats its prior": improper(formula, lambda t: t**2, pm.Normal, escapes="t"),
    "a Potential tilts its prior": proper(formula, lambda t: 40 * t, pm.Normal, log_mu0=800),
    "interior pole": improper(formula, lambda t: -pt.log(abs(t - 0.3)), pm.Normal, escapes="t"),
    "integrable pole": proper(formula, lambda t: -0.5 * pt.log(abs(t - 0.3)), pm.Normal),
    "pole in the plane": improper(
        formula, lambda t: -pt.log(((t - 0.3) ** 2).sum()), pm.Normal, shape=2
    ),
    "integrable pole in the plane": proper(
        formula, lambda t: -0.5 * pt.log(((t - 0.3) ** 2).sum()), pm.Normal, shape=2
    ),
    "banana": proper(
        formula,
        lambda t: -(t[0] ** 2) / 2 - (t[1] - t[0] ** 2) ** 2 / 2,
        shape=2,
        log_mu0=np.log(2 * np.pi),
    ),
    "curved ridge": improper(formula, lambda t: -((t[1] - t[0] ** 2) ** 2) / 2, shape=2),
    "ring": proper(formula, lambda t: -((pt.sqrt((t**2).sum() + 1e-9) - 5) ** 2), shape=2),
    "distant walls": proper(formula, lambda t: pt.switch(abs(t) < 1e8, 0, -np.inf)),
    "walls of finite depth": proper(
        formula, lambda t: pt.switch(abs(t) < 50, 0, -1e10), undecidable=True
    ),
    "walls on a log scale": proper(formula, lambda t: pt.switch(t < 1e12, 0, -np.inf), pm.HalfFlat),
    "walls in the likelihood": proper(uniform_window),
}
