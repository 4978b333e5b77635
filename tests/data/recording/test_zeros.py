"""Zeros are an atom where the other values cannot account for them, and a count where they can."""

import numpy as np
import pytest

from stepdensity.data import interpret, tally

INFLATED = {
    "rain": (2000, 0.1, 0.15, lambda rng, n: rng.gamma(0.7, 6, n).round(1)),
    "drizzle": (3000, 0.1, 0.3, lambda rng, n: rng.gamma(1, 0.5, n).round(1)),
    "near 2": (2000, 1, 0.3, lambda rng, n: rng.poisson(2, n)),
    "near 10": (100, 1, 0.3, lambda rng, n: rng.poisson(10, n)),
    "close to 10": (200, 1, 0.3, lambda rng, n: rng.normal(10, 2, n).round()),
    "close to 100": (200, 1, 0.3, lambda rng, n: rng.normal(100, 3, n).round()),
    "near 10 or 100": (100, 1, 0.3, lambda rng, n: rng.poisson(rng.choice([10, 100], n))),
}
ORDINARY = {
    "Poisson": lambda rng, n: rng.poisson(3, n),
    "geometric": lambda rng, n: rng.geometric(0.2, n) - 1,
    "negative binomial": lambda rng, n: rng.negative_binomial(0.8, 0.1, n),
    "steep negative binomial": lambda rng, n: rng.negative_binomial(0.3, 0.06, n),
    "two Poissons": lambda rng, n: rng.poisson(rng.choice([0.5, 8], n)),
    "Poisson-lognormal": lambda rng, n: rng.poisson(rng.lognormal(1, 1.2, n)),
}


@pytest.mark.parametrize("unit", [1, 1e-3, 100, -1])
@pytest.mark.parametrize("kind", INFLATED)
def test_excess_zeros_are_an_atom_with_no_mass_beyond(kind, unit):
    rng, (n, step, share, draw) = np.random.default_rng(0), INFLATED[kind]
    for _ in range(3):
        x = np.where(rng.random(n) < share, 0, draw(rng, n))
        reading = interpret(tally(x * unit))
        assert reading.atoms == {0: np.count_nonzero(x == 0)}
        support = np.sort(np.divide(reading.observations.support, unit))
        assert support == pytest.approx([step / 2, np.inf])


@pytest.mark.parametrize("n", [500, 5000, 100_000])
@pytest.mark.parametrize("kind", ORDINARY)
def test_ordinary_counts_keep_a_whole_cell_at_zero(kind, n):
    x = ORDINARY[kind](np.random.default_rng(0), n)
    for unit in 1, 0.1, 1000:
        reading = interpret(tally(x * unit))
        assert not reading.atoms
        assert reading.observations.support == pytest.approx((-unit / 2, np.inf))
