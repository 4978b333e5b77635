"""Applied models, labelled from theory before the check was run on any. Each says why."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from propriety_models import design, improper, power_prior, prior, proper, rng
from scipy.special import expit

X, RESPONSE, CLASSES = design(60, 3, seed=40)
SITE = np.arange(60) % 3
GAPS = np.arange(60) % 7 == 3
YEARS = np.arange(1970.0, 2020)


def coefficients(X):
    return X @ pm.Flat("beta", shape=X.shape[1])


def proportions():
    """No exact fit, so the likelihood falls exponentially in φ; and like φⁿ towards 0."""
    y = expit(RESPONSE / 2)
    pm.Beta("y", mu=pt.sigmoid(coefficients(X)), nu=pm.HalfFlat("phi"), observed=y)


def gamma_regression():
    """Towards shape 0 the likelihood is shapeⁿ, of which the coefficients win back shape⁻³."""
    shape = power_prior("shape")
    pm.Gamma("y", shape, shape / pt.exp(coefficients(X)), observed=np.exp(RESPONSE / 2))


def meta_analysis():
    """As ν grows, the marginal likelihood tends to that of normal effects."""
    nu, tau = pm.HalfFlat("nu"), pm.HalfNormal("tau", 2)
    effect = pm.StudentT("effect", nu, mu=pm.Normal("mu", 0, 5), sigma=tau, shape=12)
    pm.Normal("y", effect, np.linspace(0.3, 0.9, 12), observed=RESPONSE[:12])


def hazards(smooth):
    """The last period has no deaths, so only smoothing stops its log hazard from falling."""
    log_hazard = pm.Flat("log_hazard", shape=6)
    if smooth:
        steps = pm.Normal.dist(0, pm.HalfNormal("step"))
        pm.Potential("smoothing", pm.logp(steps, pt.diff(log_hazard)))
    exposure = np.array([210, 160, 115, 70, 41, 12])
    pm.Poisson("deaths", exposure * pt.exp(log_hazard), observed=[14, 9, 11, 4, 2, 0])


def log_logistic():
    """Every time at the last site is censored, so the likelihood levels off in its effect."""
    limit = np.where(SITE == 2, -1.0, 1.5)
    y = np.where(SITE == 2, limit, np.minimum(RESPONSE, limit))
    time = pm.Logistic.dist(pm.Flat("site", shape=3)[SITE], pm.HalfNormal("scale"))
    pm.Censored("log_time", time, lower=None, upper=limit, observed=y)


def non_detects():
    """The detected values alone give a proper posterior, and the rest are probabilities."""
    level = pm.LogNormal.dist(pm.Flat("mu"), power_prior("sigma"))
    pm.Censored("y", level, lower=0.6, upper=None, observed=np.maximum(np.exp(RESPONSE), 0.6))


def truncated_normal():
    """As μ → −∞ with σ² in proportion, the distribution tends to an exponential one."""
    y = rng(41).gamma(2, 1, 30)
    pm.TruncatedNormal("y", pm.Flat("mu"), pm.HalfFlat("sigma"), lower=0, observed=y)


def shifted_weibull():
    """Over the threshold the likelihood integrates to at most C/scaleⁿ⁻¹, whose mean is finite."""
    life = pm.Weibull.dist(pm.Uniform("shape", 1.5, 5), pm.LogNormal("scale"))
    pm.Potential("y", pm.logp(life, 10 + 2 * rng(42).weibull(2.5, 30) - pm.Flat("threshold")))


def floods(columns):
    """A location-scale regression with bounded density: proper just if its columns are distinct."""

    def logp(y, mu, sigma, xi):
        t = 1 + xi * (y - mu) / sigma
        density = -pt.log(sigma) - (1 + 1 / xi) * pt.log(t) - t ** (-1 / xi)
        return pt.switch(t > 0, density, -np.inf)

    y = 300 + 0.8 * (YEARS - 1995) + 40 * rng(43).gumbel(size=50)
    mu = coefficients(np.column_stack([np.ones(50), YEARS - 1995, (YEARS - 1970) / 10][:columns]))
    xi = pm.Uniform("xi", -0.5, 0.5, initval=0.05)
    pm.CustomDist("y", mu, power_prior("sigma"), xi, logp=logp, observed=y)


def bounded_errors():
    """No line fits exactly, so the width is bounded below; above, the mass falls like width²⁻ⁿ."""
    mean, width = coefficients(X[:25, :2]), power_prior("width")
    y = X[:25, :2] @ [1, 2] + rng(44).uniform(-1, 1, 25)
    pm.Uniform("y", mean - width, mean + width, observed=y)


def measurements(y):
    """Rows that lie in a plane give a pole of order about n, which the LKJ prior cannot offset."""
    size = y.shape[1]
    chol, _, _ = pm.LKJCholeskyCov("chol", n=size, eta=1, sd_dist=pm.HalfNormal.dist(2))
    pm.MvNormal("y", pm.Flat("mu", shape=size), chol=chol, observed=y)


def correlation():
    """With identical columns the likelihood is of order (1 − ρ)^(−n/2)."""
    rho = pm.Uniform("rho", -1, 1)
    cov = pt.eye(2) + rho * (1 - pt.eye(2))
    pm.MvNormal("y", np.zeros(2), cov, observed=X[:20, [1, 1]])


def returns(zeros):
    y = np.exp(np.sin(np.arange(300) / 25)) * rng(45).normal(size=300)
    y[zeros] = 0
    return y


def mean_reverting_volatility(zeros):
    """A zero's density has mean about exp(c step²). Without one the likelihood is bounded."""
    phi, step = pm.Beta("phi", 20, 1.5), pm.HalfCauchy("step", 1)
    h = pm.AR("h", phi[None], sigma=step, init_dist=pm.Normal.dist(), shape=300)
    pm.Normal("y", 0, pt.exp((pm.Normal("level", 0, 3) + h) / 2), observed=returns(zeros))


def arch():
    """The likelihood is bounded, as no return is zero, and falls like ω^(−n/2)."""
    y = returns([])
    variance = pm.HalfFlat("omega") + pm.Uniform("alpha") * y[:-1] ** 2
    pm.Normal("y", 0, pt.sqrt(variance), observed=y[1:])


def local_level(noise):
    """Without noise the series is a random walk, whose likelihood is positive."""
    y = rng(46).normal(0, 0.3, 150).cumsum() + rng(47).normal(size=150)
    first = pm.Normal.dist(0, 10)
    level = pm.GaussianRandomWalk("level", 0, pm.HalfNormal("step"), init_dist=first, shape=150)
    pm.Normal("y", level, noise("sigma"), observed=y)


def missing_outcomes():
    """The missing rows sum to one, and many of the others have both outcomes."""
    y = np.ma.masked_array(rng(48).binomial(6, expit(RESPONSE / 2)), GAPS)
    pm.Binomial("y", 6, logit_p=coefficients(X), observed=y)


def missing_sites(empty):
    """A site whose known counts are all zero has a rate that can vanish. Any other cannot."""
    y = (1 + rng(49).poisson(2, 60)) * ((SITE != 1) | (not empty))
    shares = pm.Dirichlet("shares", np.ones(3))
    site = pm.Categorical("site", shares, observed=np.ma.masked_array(SITE, GAPS))
    pm.Poisson("y", pt.exp(pm.Flat("effect", shape=3)[site]), observed=y)


def occupancy(share):
    """The likelihood is positive if every site is occupied, and vanishes as detection → 0 or 1."""
    y = rng(50).binomial(4, 0.45 * (np.arange(40) % 3 > 0))
    present = pm.Bernoulli("present", share("share"), shape=40, initval=np.ones(40, dtype=int))
    pm.Binomial("y", 4, present * pt.sigmoid(pm.Flat("detection")), observed=y)


def crossed():
    """Flat priors on both scales are proper with hundreds of levels and replication."""
    random = rng(51)
    rater, item = random.integers(800, size=5000), random.integers(400, size=5000)
    y = random.normal(0, 0.6, 800)[rater] + random.normal(size=400)[item] + random.normal(size=5000)
    by_rater = pm.HalfFlat("rater_sd") * pm.Normal("rater", shape=800)
    by_item = pm.Normal("item", 0, pm.HalfFlat("item_sd"), shape=400)
    pm.Normal("y", pm.Flat("mu") + by_rater[rater] + by_item[item], power_prior("sd"), observed=y)


def claims():
    """The likelihood is positive at τ = 0, where a flat prior on log τ has infinite mass."""
    y = rng(52).poisson(np.exp(rng(53).normal(0.5, 0.4, 1200)), (3, 1200))
    effect = pt.exp(pm.Flat("log_tau")) * pm.Normal("z", shape=1200)
    pm.Poisson("y", pt.exp(pm.Normal("mu", 0, 3) + effect), observed=y)


def regions(count):
    """With a flat mean, the likelihood falls like τ to the power 1 − count."""
    random = rng(54)
    region = np.arange(1000) % count
    y = random.normal(random.normal(size=count)[region] + random.normal(0, 0.5, 1000), 1, (4, 1000))
    means = pm.Normal("region", pm.Flat("mu"), pm.HalfFlat("tau"), shape=count)
    school = means[region] + pm.HalfNormal("school_sd") * pm.Normal("z", shape=1000)
    pm.Normal("y", school, pm.HalfNormal("sigma", 2), observed=y)


def exam(easiest):
    """A difficulty is bounded just if its item has both right and wrong answers."""
    random = rng(55)
    chance = expit(random.normal(size=(1000, 1)) - np.r_[easiest, np.linspace(-1, 1.5, 7)])
    gap = pm.Normal("ability", shape=(1000, 1)) - pm.Flat("difficulty", shape=8)
    logit = pm.LogNormal("discrimination", 0, 0.5, shape=8) * gap
    pm.Bernoulli("y", logit_p=logit, observed=random.random(chance.shape) < chance)


def emax():
    """As the top and the half dose grow together, the curve tends to a line."""
    dose = np.repeat([0, 5, 10, 25, 50, 100], 4)
    y = 2 + 8 * dose / (15 + dose) + rng(56).normal(size=24)
    mean = pm.Flat("base") + pm.Flat("top") * dose / (pm.HalfFlat("half") + dose)
    pm.Normal("y", mean, pm.HalfNormal("sigma", 3), observed=y)


def growth():
    """The curve's priors are proper, and it cannot fit exactly."""
    age = np.arange(15.0)
    y = 20 * expit(0.7 * (age - 6)) + rng(57).normal(size=15)
    shape = pt.sigmoid(pm.HalfNormal("rate", 2) * (age - pm.Normal("middle", 7, 5)))
    pm.Normal("y", pm.LogNormal("size", 3, 1) * shape, power_prior("sigma"), observed=y)


def disease_map():
    """PyMC's ICAR holds its sum near zero, and positive counts bound the intercept."""
    W = np.eye(16, k=1, dtype=int) + np.eye(16, k=4, dtype=int)
    field = pm.HalfNormal("sigma") * pm.ICAR("field", W=W + W.T)
    pm.Poisson("y", 10 * pt.exp(pm.Flat("mu") + field), observed=rng(58).poisson(12, 16))


def choices():
    """Nobody takes the fourth option, whose intercept can fall for ever."""
    utility = pm.Flat("intercept", shape=3) + X[:, 1:2] * pm.Normal("slope", 0, 2, shape=3)
    pm.Categorical("y", logit_p=pt.concatenate([pt.zeros((60, 1)), utility], axis=1), observed=SITE)


def hurdle(zeros):
    """Without a zero the chance of clearing the hurdle can go to one."""
    y = np.exp(RESPONSE) * (np.arange(60) >= zeros)
    psi = pt.sigmoid(pm.Flat("logit"))
    pm.HurdleLogNormal("y", psi, pm.Flat("mu"), pm.HalfNormal("sigma", 2), observed=y)


def errors_in_variables():
    """If x has no error the model is a regression, whose likelihood is positive."""
    truth = pm.Normal("truth", 0, 2, shape=15)
    pm.Normal("x", truth, power_prior("x_error"), observed=X[:15, 1])
    mean = pm.Normal("intercept", 0, 5) + pm.Normal("slope", 0, 5) * truth
    pm.Normal("y", mean, pm.HalfNormal("y_error", 2), observed=RESPONSE[:15])


def instrument(effect):
    """Over a flat effect the likelihood integrates to C/|strength|, which has a pole."""
    z, noise = X[:, 1], rng(59).normal(size=(2, 60))
    strength = pm.Normal("strength", 0, 2)
    pm.Normal("x", strength * z, 1, observed=0.4 * z + noise[0])
    pm.Normal("y", effect("effect") * strength * z, 1, observed=0.6 * z + noise[1])


UNSEEN = {
    "beta regression": proper(proportions),
    "gamma regression": proper(gamma_regression),
    "Student effects, flat ν": improper(meta_analysis),
    "hazards, an empty period": improper(hazards, False),
    "hazards, smoothed": proper(hazards, True),
    "log-logistic, a site without events": improper(log_logistic),
    "non-detects": proper(non_detects),
    "truncated normal, flat scale": improper(truncated_normal),
    "shifted Weibull": proper(shifted_weibull),
    "floods with a trend": proper(floods, 2),
    "floods with the trend twice": improper(floods, 3),
    "bounded errors": proper(bounded_errors),
    "shares that sum to one": improper(measurements, rng(60).dirichlet([4, 3, 5], 25)),
    "four measurements": proper(measurements, rng(61).normal(size=(40, 4)).cumsum(axis=1)),
    "correlation, identical columns": improper(correlation),
    "mean-reverting volatility, zeros": improper(mean_reverting_volatility, [40, 171]),
    "mean-reverting volatility": proper(mean_reverting_volatility, []),
    "ARCH": proper(arch),
    "local level, dσ/σ": improper(local_level, power_prior),
    "local level": proper(local_level, pm.HalfNormal),
    "missing outcomes": proper(missing_outcomes),
    "missing sites": proper(missing_sites, False),
    "missing sites, one empty": improper(missing_sites, True),
    "occupancy, flat logit": improper(occupancy, lambda name: pt.sigmoid(pm.Flat(name))),
    "occupancy": proper(occupancy, pm.Uniform),
    "crossed effects": proper(crossed),
    "claims, flat log τ": improper(claims),
    "two regions": improper(regions, 2),
    "six regions": proper(regions, 6),
    "exam": proper(exam, -2),
    "exam, an item that all get right": improper(exam, -50),
    "Emax": improper(emax),
    "growth curve": proper(growth),
    "disease map": proper(disease_map),
    "an option never chosen": improper(choices),
    "hurdle, no zeros": improper(hurdle, 0),
    "hurdle": proper(hurdle, 9),
    "errors in variables, dσ/σ": improper(errors_in_variables),
    "instrument, flat effect": improper(instrument, pm.Flat),
    "instrument": proper(instrument, prior(pm.Normal, 0, 10)),
}
