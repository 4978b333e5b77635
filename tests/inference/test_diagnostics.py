"""`diagnose` against ArviZ, and what the NUTS runner does with a bad run."""

import arviz as az
import numpy as np
import nutpie
import pytest
from nutpie.compiled_pyfunc import from_pyfunc

from stepdensity.inference import SamplingError, diagnose
from stepdensity.inference.samplers.nuts import run_nuts


@pytest.mark.parametrize("draws", [200, 201])
@pytest.mark.parametrize("kind", ["independent", "random walk", "ties", "unequal spreads"])
def test_diagnose_equals_arviz(kind, draws):
    noise = np.random.default_rng(1).normal(size=(4, draws, 3))
    values = {
        "independent": noise,
        "random walk": noise.cumsum(axis=1),
        "ties": noise.round(),
        "unequal spreads": noise * np.arange(1, 5)[:, None, None],
    }[kind]
    idata = az.from_dict({"posterior": {"x": values}})
    found = diagnose(idata)
    np.testing.assert_allclose(found.rhat["x"], az.rhat(idata)["x"], rtol=1e-3)
    np.testing.assert_allclose(found.ess["x"], az.ess(idata)["x"], rtol=1e-9)
    assert bool(found.problems()) == (kind in ("random walk", "unequal spreads"))


def test_divergences_are_a_problem():
    rng = np.random.default_rng(1)
    groups = {
        "posterior": {"x": rng.normal(size=(4, 500))},
        "sample_stats": {"diverging": np.arange(2000).reshape(4, 500) < 40},
    }
    assert diagnose(az.from_dict(groups)).problems() == ["40 of 2000 transitions diverged"]


@pytest.fixture
def attempts(monkeypatch):
    """Record the length of each run."""
    seen, real = [], nutpie.sample

    def recording(*args, **settings):
        seen.append(settings["draws"])
        return real(*args, **settings)

    monkeypatch.setattr(nutpie, "sample", recording)
    return seen


def two_wells(distance):
    """Return a target with modes at ±`distance`, whose chains start in either."""
    return from_pyfunc(
        1,
        lambda: lambda x: (-((abs(x[0]) - distance) ** 2) / 2, distance * np.sign(x) - x),
        lambda *_: lambda x: {"x": x},
        [np.dtype(float)],
        [(1,)],
        ["x"],
        make_initial_point_fn=lambda seed: (
            np.random.default_rng(seed).choice([-1.0, 1.0], 1) * (distance + 0.5)
        ),
    )


SHORT = {"draws": 100, "tune": 50, "chains": 10, "seed": 1, "cores": 1}


def test_a_good_run_is_not_repeated(attempts):
    run_nuts(two_wells(0), **SHORT)
    assert len(attempts) == 1


def test_a_bad_run_is_retried_at_greater_length_and_then_raises(attempts):
    with pytest.raises(SamplingError, match=r"R-hat.*check=False"):
        run_nuts(two_wells(1000), **SHORT)
    assert len(attempts) > 1
    assert attempts == sorted(set(attempts))


def test_an_unchecked_bad_run_is_returned(attempts):
    assert run_nuts(two_wells(1000), check=False, **SHORT).attrs["max_rhat"] > 1.3
    assert len(attempts) == 1
