"""Models whose propriety is known, built from a few families."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.special import betaln, expit, gammaln


@dataclass(frozen=True)
class Case:
    build: Callable[[], None]
    proper: bool
    log_mu0: float | None = None
    escapes: str | None = None  # a variable that must be among those that escape
    undecidable: bool = False  # "inconclusive" is the right answer

    def model(self):
        with pm.Model() as model:
            self.build()
        return model

    def grade(self, report):
        """Return "right", "inconclusive", "missed" or "false alarm"."""
        if report.verdict == "inconclusive":
            return "right" if self.undecidable else "inconclusive"
        if (report.verdict == "improper") != self.proper:
            return "right"
        return "false alarm" if self.proper else "missed"


def proper(build, *args, log_mu0=None, undecidable=False, **options):
    return Case(partial(build, *args, **options), True, log_mu0, undecidable=undecidable)


def improper(build, *args, escapes=None, undecidable=False, **options):
    return Case(partial(build, *args, **options), False, None, escapes, undecidable)


def rng(seed=0):
    return np.random.default_rng(seed)


def data(name, values):
    """Hold values as data, so that models which differ only in them share compiled code."""
    return pm.Data(name, np.asarray(values, dtype=float))


def power_prior(name, p=1, **options):
    """dx / x^p on the positive half-line."""
    x = pm.HalfFlat(name, **options)
    pm.Potential(f"{name}_prior", -data(f"{name}_power", p) * pt.log(x).sum())
    return x


def prior(family, *args, **options):
    return lambda name, **more: family(name, *args, **options, **more)


def normal(y, p=1, scale=None, location=pm.Flat):
    sigma = scale("sigma") if scale else power_prior("sigma", p)
    pm.Normal("y", location("mu"), sigma, observed=data("values", y))


def normal_log_mu0(y, p=1):
    n, r = len(y), np.std(y) * np.sqrt(len(y))
    nu = n + p - 2
    constant = (p - 3) / 2 * np.log(2) - (n - 1) / 2 * np.log(np.pi) - np.log(n) / 2
    return gammaln(nu / 2) + constant - nu * np.log(r)


def haldane(y):
    p = pm.Uniform("p")
    pm.Potential("haldane", -pt.log(p) - pt.log1p(-p))
    pm.Bernoulli("y", p, observed=y)


def poisson(y, p=1):
    pm.Poisson("y", power_prior("rate", p), observed=y)


def with_intercept(*columns):
    return np.column_stack([np.ones(len(columns[0])), *columns])


def logistic(X, y, coefficients=pm.Flat):
    beta = coefficients("beta", shape=X.shape[1])
    pm.Bernoulli("y", logit_p=data("X", X) @ beta, observed=np.asarray(y, dtype=int))


def linear(X, y, coefficients=pm.Flat, scale=power_prior):
    beta = coefficients("beta", shape=X.shape[1])
    pm.Normal("y", data("X", X) @ beta, scale("sigma"), observed=data("values", y))


def linear_log_mu0(X, y):
    nu = X.shape[0] - X.shape[1]
    q, r = np.linalg.qr(X)
    squares = np.sum((y - q @ (q.T @ y)) ** 2)
    return (
        gammaln(nu / 2)
        - np.log(2)
        - nu / 2 * np.log(np.pi * squares)
        - np.log(abs(np.diag(r))).sum()
    )


def design(rows, columns, seed=0):
    """Return a design matrix, a continuous response and a binary one."""
    random = rng(seed)
    X = with_intercept(*random.normal(size=(columns - 1, rows)))
    signal = X @ random.normal(size=columns) / np.sqrt(columns)
    return X, signal + random.normal(size=rows), random.random(rows) < expit(signal)


# Rubin (1981), Estimation in parallel randomized experiments.
EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])


def schools(groups, scale, centred, effects=EFFECTS, errors=ERRORS):
    mu, tau = pm.Flat("mu"), scale("tau")
    if centred:
        theta = pm.Normal("theta", mu, tau, shape=groups)
    else:
        theta = mu + tau * pm.Normal("z", shape=groups)
    pm.Normal("y", theta, errors[:groups], observed=effects[:groups])


def schools_log_mu0(groups):
    """With a flat prior on tau, by quadrature."""
    log_tau = np.linspace(-20, 40, 6001)
    weights = 1 / (ERRORS[:groups] ** 2 + np.exp(2 * log_tau)[:, None])
    centre = weights @ EFFECTS[:groups] / weights.sum(1)
    squares = (weights * (EFFECTS[:groups] - centre[:, None]) ** 2).sum(1)
    density = np.sqrt(weights.prod(1) / weights.sum(1) / (2 * np.pi) ** (groups - 1))
    return np.log(np.trapezoid(density * np.exp(log_tau - squares / 2), log_tau))


TWO_CLUSTERS = np.concatenate([rng(1).normal(-2, 1, 20), rng(2).normal(3, 1, 20)])


def mixture(means, y=TWO_CLUSTERS, scale=None, k=2):
    sigma = scale("sigma", shape=k) if scale else 1.0
    pm.NormalMixture("y", pm.Dirichlet("w", np.ones(k)), means("mu", shape=k), sigma, observed=y)


def cauchy(y):
    pm.Cauchy("y", pm.Flat("mu"), 1, observed=y)


def formula(log_density, family=pm.Flat, **options):
    pm.Potential("formula", log_density(family("t", **options)))


Y = np.array([0.3, -1.2, 2.1, 0.8, 1.4])
X3, RESPONSE, CLASSES = design(40, 3)
LINE = with_intercept([-3.0, -2, -1, 0, 0, 1, 2, 3])
COLLINEAR = np.column_stack([X3, X3[:, 1] + 2 * X3[:, 2]])
NEARLY_COLLINEAR = COLLINEAR + 1e-6 * rng(3).normal(size=COLLINEAR.shape)
SEPARATED = X3[:, 1] + X3[:, 2] > 0

STANDARD = {
    "normal, n=1": improper(normal, [1.3], escapes="sigma"),
    "normal, n+p=2": improper(normal, Y[:2], p=0, escapes="sigma"),
    "normal, n+p<2": improper(normal, Y[:2], p=-1, escapes="sigma"),
    "normal, tied": improper(normal, [2.5] * 4, escapes="sigma"),
    "normal, n=2": proper(normal, Y[:2], log_mu0=normal_log_mu0(Y[:2])),
    "normal, n=5": proper(normal, Y, log_mu0=normal_log_mu0(Y)),
    "normal, huge units": proper(normal, Y * 1e9, log_mu0=normal_log_mu0(Y * 1e9)),
    "normal, tiny units": proper(normal, Y * 1e-9, log_mu0=normal_log_mu0(Y * 1e-9)),
    "normal, far from zero": proper(normal, Y + 1e6, log_mu0=normal_log_mu0(Y)),
    "Haldane, all successes": improper(haldane, [1] * 5, escapes="p"),
    "Haldane, both outcomes": proper(haldane, [1, 0, 1, 1, 1], log_mu0=betaln(4, 1)),
    "logistic, separated": improper(logistic, X3, SEPARATED, escapes="beta"),
    "logistic, quasi-separated": improper(logistic, LINE, [0, 0, 0, 0, 1, 1, 1, 1], escapes="beta"),
    "logistic, overlapping": proper(logistic, X3, CLASSES),
    "linear, collinear": improper(linear, COLLINEAR, RESPONSE, escapes="beta"),
    "linear, full rank": proper(linear, X3, RESPONSE, log_mu0=linear_log_mu0(X3, RESPONSE)),
    "linear, nearly collinear": proper(
        linear, NEARLY_COLLINEAR, RESPONSE, log_mu0=linear_log_mu0(NEARLY_COLLINEAR, RESPONSE)
    ),
    "Poisson, all zero": improper(poisson, [0, 0, 0], escapes="rate"),
    "Poisson, one count": proper(poisson, [0, 1, 0], log_mu0=-np.log(3)),
    "mixture, flat means": improper(mixture, pm.Flat, escapes="mu"),
    "mixture, proper priors": proper(
        mixture, prior(pm.Normal, 0, 5), scale=prior(pm.HalfNormal, 2)
    ),
    "Cauchy, n=1": proper(cauchy, [0.7], log_mu0=0.0),
}
for centred, form in ((True, "centred"), (False, "non-centred")):
    STANDARD |= {
        f"schools, {form}, dτ/τ": improper(schools, 8, power_prior, centred, escapes="tau"),
        f"schools, {form}, 2 groups": improper(schools, 2, pm.HalfFlat, centred, escapes="tau"),
        **{
            f"schools, {form}, {n} groups": proper(
                schools, n, pm.HalfFlat, centred, log_mu0=schools_log_mu0(n)
            )
            for n in (3, 8)
        },
    }
