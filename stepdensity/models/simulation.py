"""Forward simulation of Δ(m, Σ) in NumPy: independent draws, and the normaliser f_S(1).

PyMC needs both from inside a model's graph, where no other sampler can be started.
"""

import numpy as np
from scipy.special import logsumexp, softmax

from stepdensity.models.arrays import Floats
from stepdensity.models.posterior import Posterior

_PROPOSALS = 64
_RIVALS = 8  # annealed particles that compete to become one draw
_TEMPERATURES = 24
_MAX_LEAPS = 40
_MAX_WORK = 3e7  # particles × temperatures × bins, for one normaliser


def draw_heights(prior: Posterior, rng: np.random.Generator) -> Floats:
    """Return one draw: exactly, by rejection, where that succeeds, and otherwise by MCMC."""
    if not prior.rank:
        return prior.heights(np.zeros(0))
    if prior.tilt >= 0:
        # Proposals are w ~ N(ŵ, I). s(z) is convex, so these are true chances to keep each.
        noise = rng.standard_normal((_PROPOSALS, prior.rank))
        u = noise / np.sqrt(prior.precision)
        log_chances = prior.log_density(u) + np.sum(noise**2, axis=1) / 2
        kept = np.flatnonzero(-rng.exponential(size=_PROPOSALS) < log_chances)
        if kept.size:
            return prior.heights(u[kept[0]])
    schedule = np.minimum(np.arange(1, _TEMPERATURES + 1) / (_TEMPERATURES / 2), 1)
    u, log_weights = _anneal(prior, _RIVALS, schedule, rng)
    return prior.heights(u[rng.choice(_RIVALS, p=softmax(log_weights))])


def laplace_error(prior: Posterior, *, tolerance: float = 0.005) -> tuple[float, float]:
    """Return log f_S(1) − `prior.mode.log_integral`, and its standard error.

    Annealed importance sampling grows until the error is under `tolerance` or the work is too
    much. The seed is fixed, so that a model's logp is the same every time it is built.
    """
    if not prior.rank:
        return 0.0, 0.0
    rng, k = np.random.default_rng(0), prior.density.k
    cost = k * max(1, prior.rank / 100)
    particles, temperatures = 512, 1
    while True:
        schedule = np.arange(1, temperatures + 1) / temperatures
        log_weights = _anneal(prior, particles, schedule, rng)[1]
        spread = float(np.std(softmax(log_weights) * particles))
        se = spread / np.sqrt(particles)
        # Uneven weights hide their own variance, so they get more temperatures first.
        uneven = spread > 0.6
        if (se < tolerance and not uneven) or 4 * particles * temperatures * cost > _MAX_WORK:
            return float(logsumexp(log_weights) - np.log(particles)), se
        if uneven:
            temperatures *= 4
        else:
            particles = int(particles * min(4, 1.3 * (se / tolerance) ** 2))


def _anneal(
    prior: Posterior, size: int, schedule: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Carry standard normal particles to a prior by Hamiltonian moves, with log weights."""
    top = prior.mode.log_masses.argmax()

    def excess(u: Floats) -> tuple[Floats, Floats]:
        value, masses = (part[:, 0] for part in prior.target.evaluate(u))
        rise = prior.mode.log_masses[top] + u @ prior.basis[:, top] - np.log(masses[:, top])
        pull = (u @ prior.level_slope + rise)[:, None] / prior.density.level_variance
        level = (prior.tilt + pull) * (masses @ prior.basis.T) + pull * prior.level_slope
        return value, prior.slope + (1 - prior.precision) * u - level

    u = rng.standard_normal((size, prior.rank))
    value, force = excess(u)
    log_weights, step = schedule[0] * value, 0.6
    for power, increase in zip(schedule, np.diff(schedule), strict=False):
        leaps = min(int(np.ceil(1.5 / step)), _MAX_LEAPS)
        angle = step * rng.uniform(0.4, 1.2, (size, 1))
        cos, sin, kick = np.cos(angle), np.sin(angle), power * angle / 2
        moved, momentum, moved_force = u, rng.standard_normal(u.shape), force
        before = power * value - np.sum(u**2 + momentum**2, axis=1) / 2
        with np.errstate(over="ignore", invalid="ignore"):  # a runaway path is just rejected
            for _ in range(leaps):  # the standard normal's part of the motion is a rotation
                momentum = momentum + kick * moved_force
                moved, momentum = cos * moved + sin * momentum, cos * momentum - sin * moved
                moved_value, moved_force = excess(moved)
                momentum += kick * moved_force
            after = power * moved_value - np.sum(moved**2 + momentum**2, axis=1) / 2
        accepted = -rng.exponential(size=size) < after - before
        u[accepted], value[accepted] = moved[accepted], moved_value[accepted]
        force[accepted] = moved_force[accepted]
        step = min(step * np.exp(accepted.mean() - 0.8), 0.8)
        log_weights += increase * value
    return u, log_weights
