"""Models of the kinds that people fit, some of them large. The check was developed on these."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from propriety_models import data, design, improper, linear, power_prior, prior, proper, rng
from scipy.special import expit

X, RESPONSE, CLASSES = design(100, 3, seed=20)
ARM = np.arange(40) % 2
TIMES = 3 * rng(21).weibull(1.5, 40)
MAXIMA = 50 + 10 * rng(22).gumbel(size=40)
PAIRS = rng(23).normal(size=(30, 2))


def robust(nu, noise):
    y = X @ [1, 2, -1] + noise
    mean = data("X", X) @ pm.Flat("beta", shape=3)
    pm.StudentT("y", nu("nu"), mu=mean, sigma=power_prior("sigma"), observed=data("values", y))


def survival(family, events_in_both):
    limit = np.where((ARM == 1) & (not events_in_both), 0.9 * TIMES[ARM == 1].min(), 4.0)
    location = pm.Flat("intercept") + pm.Flat("effect") * ARM
    if family is pm.Weibull:
        time = pm.Weibull.dist(pm.Gamma("shape", 2, 1), pt.exp(location))
    elif family is pm.LogNormal:
        time = pm.LogNormal.dist(location, pm.HalfNormal("sigma", 2))
    else:
        time = pm.Exponential.dist(pt.exp(-location))
    pm.Censored("y", time, lower=None, upper=limit, observed=np.minimum(TIMES, limit))


def tobit():
    y = np.where(ARM == 1, 0, np.maximum(RESPONSE[:40], 0))
    mean = pm.Flat("intercept") + pm.Flat("effect") * ARM + pm.Flat("slope") * X[:40, 1]
    pm.Censored("y", pm.Normal.dist(mean, pm.HalfNormal("sigma")), 0, None, observed=y)


def gev_logp(y, mu, sigma, xi):
    t = 1 + xi * (y - mu) / sigma
    return pt.switch(t > 0, -pt.log(sigma) - (1 + 1 / xi) * pt.log(t) - t ** (-1 / xi), -np.inf)


def gev(y, shape, spare=False):
    mu = pm.Flat("mu") + (pm.Flat("offset") if spare else 0)
    xi = shape("xi", initval=0.1)
    pm.CustomDist("y", mu, power_prior("sigma"), xi, logp=gev_logp, observed=y)


def excesses(y):
    def logp(y, sigma, xi):  # beyond the support this is NaN
        return -pt.log(sigma) - (1 + 1 / xi) * pt.log1p(xi * y / sigma)

    xi = pm.Uniform("xi", -0.9, 1, initval=0.1)
    pm.CustomDist("y", power_prior("sigma"), xi, logp=logp, observed=y)


def endpoint(n):
    pm.Uniform("y", 0, pm.HalfFlat("top"), observed=TIMES[:n])


def endpoints(n):
    pm.Uniform("y", pm.Flat("low"), pm.Flat("high"), observed=TIMES[:n])


def threshold(n):
    start, scale = pm.Flat("start"), power_prior("scale")
    pm.Potential("y", pm.logp(pm.Exponential.dist(scale=scale), TIMES[:n] - start))


def pareto(y, power):
    pm.Pareto("y", pm.Gamma("alpha", 2, 1), power_prior("least", power), observed=y)


def covariance(y):
    size = y.shape[1]
    chol, _, _ = pm.LKJCholeskyCov("chol", n=size, eta=2, sd_dist=pm.Exponential.dist(1))
    pm.MvNormal("y", pm.Normal("mu", 0, 5, shape=size), chol=chol, observed=y)


def volatility(days, zero, step, centred=True):
    returns = np.exp(rng(24).normal(0, 0.15, days).cumsum() / 2) * rng(25).normal(size=days)
    returns[days // 3] *= not zero
    if centred:
        h = pm.GaussianRandomWalk("h", 0, step("step"), init_dist=pm.Normal.dist(0, 3), shape=days)
    else:
        h = pm.Normal("level", 0, 3) + step("step") * pm.Normal("z", shape=days).cumsum()
    pm.StudentT("y", 8, sigma=pt.exp(h / 2), observed=data("returns", returns))


def missing_counts(y):
    y = np.ma.masked_array(y, np.arange(len(y)) % 4 == 1)
    pm.Poisson("y", pt.exp(pm.Flat("effect", shape=2)[ARM[: len(y)] ^ 1]), observed=y)


def missing_covariate(y):
    x = pm.Bernoulli("x", pm.Beta("share", 1, 1), observed=np.ma.masked_array(ARM, TIMES > 4))
    pm.Bernoulli("y", logit_p=pm.Flat("intercept") + pm.Flat("effect") * x, observed=y)


def labelled_mixture(means):
    label = pm.Categorical("label", [0.5, 0.5], shape=20)
    pm.Normal("y", means("mu", shape=2)[label], 1, observed=RESPONSE[:20] + 5 * ARM[:20])


def switchpoint(rate, first):
    counts = np.r_[first, rng(26).poisson(3, 14), rng(27).poisson(1, 14), 1]
    when = pm.DiscreteUniform("when", 0, 28)
    mean = pt.switch(np.arange(30) <= when, rate("early"), rate("late"))
    pm.Poisson("y", mean, observed=np.ma.masked_array(counts, np.arange(30) % 9 == 4))


def multilevel(groups, scale, *, centred, binary=False, collinear=False):
    random = rng(28)
    group, x = np.repeat(np.arange(groups), 5), random.normal(size=(5 * groups, 3))
    signal = x @ [1, -0.5, 0.2] + random.normal(0, 0.7, groups)[group]
    if collinear:
        x[:, 2] = x[:, 0] - x[:, 1]
    mu, tau = pm.Flat("mu"), scale("tau")
    if centred:
        effect = pm.Normal("effect", mu, tau, shape=groups)
    else:
        effect = mu + tau * pm.Normal("z", shape=groups)
    mean = effect[group] + data("X", x) @ pm.Flat("beta", shape=3)
    if binary:
        pm.Bernoulli("y", logit_p=mean, observed=random.random(len(x)) < expit(signal))
    else:
        pm.Normal("y", mean, power_prior("sigma"), observed=signal + random.normal(size=len(x)))


def varying_slopes(groups):
    random = rng(29)
    group, x = np.repeat(np.arange(groups), 6), random.normal(size=6 * groups)
    a, b = random.normal(0, [[1], [0.5]], (2, groups))
    chol, _, _ = pm.LKJCholeskyCov("chol", n=2, eta=2, sd_dist=pm.Exponential.dist(1))
    effects = pm.Flat("mu", shape=(2, 1)) + chol @ pm.Normal("z", shape=(2, groups))
    y = random.normal(a[group] + b[group] * x)
    pm.Normal("y", effects[0, group] + effects[1, group] * x, pm.HalfNormal("sigma"), observed=y)


def fixed_effects(groups, empty):
    counts = 1 + rng(30).poisson(3, (4, groups))
    counts[:, groups // 3] *= not empty
    pm.Poisson("y", pt.exp(pm.Flat("effect", shape=groups)), observed=counts)


def wide_regression(collinear):
    X, y, _ = design(1000, 320)
    if collinear:
        X[:, 50] = X[:, 3] - X[:, 170]
    linear(X, y)


def ordered_means(seen):
    mu = pm.Flat("mu", shape=2, transform=pm.distributions.transforms.ordered, initval=[-1, 1])
    pm.Normal("y", mu[seen], 1, observed=RESPONSE[:10])


NORMAL, HEAVY = rng(31).normal(size=100), rng(32).standard_t(2, 100)
NARROW, EXPONENTIAL = prior(pm.Normal, 0, 0.3), prior(pm.Exponential, 10)
DEPENDENT = np.column_stack([PAIRS, PAIRS @ [1, -2]])

APPLIED = {
    "robust, flat ν": improper(robust, pm.HalfFlat, NORMAL, escapes="nu"),
    "robust, flat ν, heavy tails": improper(robust, pm.HalfFlat, HEAVY, escapes="nu"),
    "robust, dν/ν": improper(robust, power_prior, HEAVY, escapes="nu"),
    "robust, exponential ν": proper(robust, prior(pm.Exponential, 1 / 30), HEAVY),
    "robust, half-Cauchy ν": proper(robust, prior(pm.HalfCauchy, 10), NORMAL),
    "Weibull, no events in an arm": improper(survival, pm.Weibull, False, escapes="effect"),
    "lognormal, no events in an arm": improper(survival, pm.LogNormal, False, escapes="effect"),
    "exponential, no events in an arm": improper(survival, pm.Exponential, False, escapes="effect"),
    "Weibull, censored": proper(survival, pm.Weibull, True),
    "lognormal, censored": proper(survival, pm.LogNormal, True),
    "tobit, an arm at the floor": improper(tobit, escapes="effect"),
    # Northrop and Attalides (2016), Posterior propriety in Bayesian extreme value analyses.
    "GEV, flat": proper(gev, MAXIMA, pm.Flat),
    "GEV, normal shape": proper(gev, MAXIMA, NARROW),
    "GEV, one value": improper(gev, MAXIMA[:1], NARROW),
    "GEV, two intercepts": improper(gev, MAXIMA, NARROW, spare=True, escapes="offset"),
    "generalised Pareto": proper(excesses, TIMES),
    "endpoint, one value": improper(endpoint, 1, escapes="top"),
    "endpoint": proper(endpoint, 10),
    "endpoints, two values": improper(endpoints, 2),
    "endpoints": proper(endpoints, 10),
    "threshold, one value": improper(threshold, 1),
    "threshold": proper(threshold, 10),
    "Pareto, flat least value": proper(pareto, 1 + TIMES, 0),
    "Pareto, power 2": improper(pareto, 1 + TIMES[:5], 2, escapes="least"),
    "LKJ, proportional columns": improper(covariance, PAIRS[:, :1] * [1, 2], escapes="chol"),
    "LKJ, a dependent column": improper(covariance, DEPENDENT, escapes="chol"),
    "LKJ, nearly dependent": proper(covariance, DEPENDENT + 1e-4 * X[:30, 1:2]),
    # A zero return multiplies the step's prior by about exp(step² / 16).
    "volatility, a zero, short": improper(volatility, 15, True, EXPONENTIAL, escapes="step"),
    "volatility, a zero": improper(volatility, 200, True, EXPONENTIAL, escapes="step"),
    "volatility, a zero, non-centred": improper(volatility, 60, True, EXPONENTIAL, False),
    "volatility, a zero, half-normal": proper(volatility, 200, True, prior(pm.HalfNormal, 0.5)),
    "volatility": proper(volatility, 200, False, EXPONENTIAL),
    "imputed counts": proper(missing_counts, [2, 0, 1, 3, 0, 0, 4, 1]),
    "imputed counts, an arm of zeros": improper(missing_counts, [2, 0, 1, 0] * 2, escapes="effect"),
    "imputed covariate": proper(missing_covariate, CLASSES[:40]),
    "imputed covariate, separated": improper(missing_covariate, CLASSES[:40] | ARM),
    "labels, flat means": improper(labelled_mixture, pm.Flat, escapes="mu"),
    "switchpoint": proper(switchpoint, power_prior, 2),
    "switchpoint, a first count of zero": improper(switchpoint, power_prior, 0, escapes="early"),
    "ordered means, the second seen": improper(ordered_means, 1, escapes="mu"),
    "ordered means, the first seen": improper(ordered_means, 0, escapes="mu"),
    "1,000 groups, centred": proper(multilevel, 1000, pm.HalfFlat, centred=True),
    "1,000 groups, non-centred": proper(multilevel, 1000, pm.HalfFlat, centred=False),
    "1,000 groups, centred, dτ/τ": improper(multilevel, 1000, power_prior, centred=True),
    "1,000 groups, non-centred, dτ/τ": improper(multilevel, 1000, power_prior, centred=False),
    "1,000 groups, collinear": improper(
        multilevel, 1000, pm.HalfNormal, centred=False, collinear=True, escapes="beta"
    ),
    "1,000 groups, binary": proper(multilevel, 1000, pm.HalfNormal, centred=False, binary=True),
    "1,000 groups, varying slopes": proper(varying_slopes, 1000),
    "320 columns": proper(wide_regression, False),
    "320 columns, collinear": improper(wide_regression, True, escapes="beta"),
    "1,000 fixed effects": proper(fixed_effects, 1000, False),
    "1,000 fixed effects, one empty": improper(fixed_effects, 1000, True, escapes="effect"),
}
