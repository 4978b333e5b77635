"""More models with known answers. The check has since been developed on these too."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from propriety_models import design, improper, power_prior, prior, proper, rng, with_intercept

TIME = np.linspace(0.5, 6, 12)
DECAY = 3 * np.exp(-0.6 * TIME) + rng(11).normal(0, 0.15, 12)
SAMPLE = rng(12).normal(10, 2, 15)
WAITS = rng(13).weibull(1.5, 10) * 4
SITE = np.repeat(np.arange(6), 4)
YIELD = rng(14).normal(0, 1, 6)[SITE] + rng(15).normal(20, 1, 24)
X5, Y5, CLASS5 = design(60, 5, seed=16)


def decay(rate):
    mean = pm.Normal("height", 0, 5) * pt.exp(-rate("rate") * TIME)
    pm.Normal("y", mean, pm.HalfNormal("sigma"), observed=DECAY)


def bradley_terry(games, pinned):
    skill = pm.Flat("skill", shape=3 if pinned else 4)
    skill = pt.concatenate([[0], skill]) if pinned else skill
    winner, loser = np.transpose(games)
    pm.Bernoulli("y", logit_p=skill[winner] - skill[loser], observed=np.ones(len(games), int))


def rasch(ability):
    answers = np.array([[1, 0, 1], [0, 1, 0], [1, 1, 0], [0, 0, 1], [1, 0, 0]])
    logit = ability("ability", shape=5)[:, None] - pm.Flat("difficulty", shape=3)
    pm.Bernoulli("y", logit_p=logit, observed=answers)


def inflated(rate, y):
    pm.ZeroInflatedPoisson("y", pm.Beta("psi", 1, 1), rate("rate"), observed=y)


def weibull(y):
    pm.Weibull("y", pm.Gamma("shape", 2, 1), power_prior("scale"), observed=y)


def exponential_mean(p, n):
    pm.Exponential("y", scale=power_prior("mean", p), observed=WAITS[:n])


def lognormal(y):
    pm.LogNormal("y", pm.Flat("mu"), pt.exp(pm.Flat("log_sigma")), observed=y)


def variance_components(between, within, site=SITE):
    effect = pm.Normal("effect", 0, between("tau"), shape=6)
    pm.Normal("y", pm.Flat("mu") + effect[site], within("sigma"), observed=YIELD[: len(site)])


def two_noises(first):
    total = pt.sqrt(first("a") ** 2 + pm.HalfNormal("b", 3) ** 2)
    pm.Normal("y", 10, total, observed=SAMPLE)


def calibration(unknown):
    slope = pm.Normal("slope", 0, 2)
    pm.Normal("standards", slope * TIME, 1, observed=0.4 * TIME + DECAY - DECAY.mean())
    pm.Normal("reading", slope * unknown("x"), 1, observed=1.5)


def changepoint(where):
    mean = pm.Normal("jump", 0, 3) * pm.math.sigmoid(2 * (where("when") - TIME))
    pm.Normal("y", mean, 0.5, observed=DECAY)


def skew(shape):
    pm.SkewNormal(
        "y",
        mu=pm.Normal("mu", 10, 3),
        sigma=pm.HalfNormal("sigma", 3),
        alpha=shape("alpha"),
        observed=SAMPLE,
    )


def autoregression():
    series = rng(17).normal(size=30).cumsum()
    pm.Normal(
        "y", pm.Flat("c") + pm.Flat("rho") * series[:-1], power_prior("sigma"), observed=series[1:]
    )


def ordinal(y):
    cuts = pm.Flat("cuts", shape=2, transform=pm.distributions.transforms.ordered, initval=[-1, 1])
    pm.OrderedLogistic("y", eta=pm.Normal("b") * TIME, cutpoints=cuts, observed=y, compute_p=False)


def dose_response(deaths):
    logit = pm.Flat("alpha") + pm.Flat("beta") * np.array([-0.86, -0.3, -0.05, 0.73])
    pm.Binomial("y", 5, logit_p=logit, observed=deaths)


def gaussian_process(length):
    kernel = pm.gp.cov.Matern32(1, length("length"))(TIME[:, None])
    pm.MvNormal("y", np.zeros(12), kernel + 0.1 * np.eye(12), observed=DECAY)


def horseshoe():
    scales = pm.HalfCauchy("global", 1) * pm.HalfCauchy("local", 1, shape=5)
    pm.Normal("y", X5 @ (scales * pm.Normal("z", shape=5)), pm.HalfNormal("sigma", 2), observed=Y5)


def smoothing(observe):
    x = pm.Flat("x", shape=12)
    pm.Potential("smooth", -2 * (pt.diff(x, 2) ** 2).sum())
    pm.Normal("y", x[:observe], 0.3, observed=DECAY[:observe])


def truncated(location):
    pm.TruncatedNormal("y", location("mu"), 2, lower=0, observed=WAITS)


def heteroscedastic(X):
    pm.Normal(
        "y", pm.Flat("mu"), pt.exp(X @ pm.Flat("gamma", shape=X.shape[1])), observed=Y5[: len(X)]
    )


def dirichlet_multinomial(concentration):
    counts = [[5, 3, 2], [1, 7, 2], [4, 4, 2], [2, 2, 6]]
    pm.DirichletMultinomial(
        "y", 10, concentration("c") * pm.Dirichlet("p", np.ones(3)), observed=counts
    )


def outliers(scale):
    pm.NormalMixture(
        "y", [0.9, 0.1], pm.Normal("mu", 10, 5), pt.stack([2.0, scale("wide")]), observed=SAMPLE
    )


def missing():
    y = np.ma.masked_array(SAMPLE, np.arange(15) % 5 == 0)
    pm.Normal("y", pm.Flat("mu"), pm.HalfFlat("sigma"), observed=y)


def gumbel():
    pm.Gumbel("y", pm.Flat("mu"), power_prior("beta"), observed=SAMPLE * 1e3)


def polynomial(rows):
    X = np.vander(np.linspace(1990, 2020, rows), 3)
    pm.Normal("y", X @ pm.Flat("beta", shape=3), 1, observed=SAMPLE[:rows])


def exposure(y):
    X = with_intercept(TIME)
    pm.Poisson("y", 100 * pt.exp(X @ pm.Flat("beta", shape=2)), observed=y)


CYCLE = [(0, 1), (1, 2), (2, 3), (3, 0), (0, 2)]
UNBEATEN = [(0, 1), (1, 2), (2, 0), (3, 0), (3, 2)]

ASSORTED = {
    "decay, flat rate": improper(decay, pm.HalfFlat),
    "decay, exponential rate": proper(decay, prior(pm.Exponential, 1)),
    "Bradley-Terry, free level": improper(bradley_terry, CYCLE, False),
    "Bradley-Terry, pinned": proper(bradley_terry, CYCLE, True),
    "Bradley-Terry, one unbeaten": improper(bradley_terry, UNBEATEN, True),
    "Rasch, all flat": improper(rasch, pm.Flat),
    "Rasch, normal abilities": proper(rasch, pm.Normal),
    "zero-inflated, only zeros": improper(inflated, pm.HalfFlat, [0] * 6),
    "zero-inflated": proper(inflated, pm.HalfFlat, [0, 0, 3, 0, 5, 2]),
    "Weibull": proper(weibull, WAITS),
    "exponential mean, flat, n=1": improper(exponential_mean, 0, 1),
    "exponential mean, flat, n=2": proper(exponential_mean, 0, 2),
    "lognormal, n=1": improper(lognormal, WAITS[:1]),
    "lognormal, n=2": proper(lognormal, WAITS[:2]),
    "components, dτ/τ": improper(variance_components, power_prior, power_prior),
    "components, flat τ": proper(variance_components, pm.HalfFlat, power_prior),
    "components, no replicates": improper(
        variance_components, pm.HalfNormal, power_prior, np.arange(6)
    ),
    "components, vague inverse gammas": proper(
        variance_components, *[prior(pm.InverseGamma, 0.001, 0.001)] * 2
    ),
    "two noises, da/a": improper(two_noises, power_prior),
    "two noises, flat": proper(two_noises, pm.HalfFlat),
    "calibration, flat": improper(calibration, pm.Flat),
    "calibration, normal": proper(calibration, prior(pm.Normal, 0, 100)),
    "changepoint, flat": improper(changepoint, pm.Flat),
    "changepoint, uniform": proper(changepoint, prior(pm.Uniform, 0, 7)),
    "skew, flat": improper(skew, pm.Flat),
    "skew, Student": proper(skew, prior(pm.StudentT, 2)),
    "autoregression": proper(autoregression),
    "ordinal": proper(ordinal, [0, 1, 0, 2, 1, 1, 0, 2, 2, 1, 2, 0]),
    "ordinal, top unseen": improper(ordinal, [0, 1, 0, 1, 1, 1, 0, 1, 0, 1, 1, 0]),
    "bioassay": proper(dose_response, [0, 1, 3, 5]),
    "bioassay, one partial response": improper(dose_response, [0, 0, 3, 5]),
    "Gaussian process, flat length": improper(gaussian_process, pm.HalfFlat),
    "Gaussian process": proper(gaussian_process, prior(pm.InverseGamma, 3, 3)),
    "horseshoe": proper(horseshoe),
    "smoothing, one point": improper(smoothing, 1),
    "smoothing, two points": proper(smoothing, 2),
    "truncated normal": proper(truncated, pm.Flat),
    "heteroscedastic": proper(heteroscedastic, X5[:, :2]),
    "heteroscedastic, collinear": improper(heteroscedastic, X5[:, [0, 1, 1]]),
    "Dirichlet-multinomial, dc/c": improper(dirichlet_multinomial, power_prior),
    "Dirichlet-multinomial": proper(dirichlet_multinomial, prior(pm.LogNormal, 1, 2)),
    "outliers, flat scale": improper(outliers, pm.HalfFlat),
    "outliers, half-Cauchy": proper(outliers, prior(pm.HalfCauchy, 10)),
    "missing values": proper(missing),
    "Gumbel": proper(gumbel),
    "quadratic in years": proper(polynomial, 15),
    "quadratic through two points": improper(polynomial, 2),
    "counts only at the end": improper(exposure, [0] * 11 + [4]),
    "counts in the middle": proper(exposure, [0] * 6 + [1] + [0] * 5),
}
