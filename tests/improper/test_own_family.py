"""A family written by a user: y is exponential with rate λ, mixed by dλ/λ, so μ₀(dy) = dy/y."""

import numpy as np
import pymc as pm
import pytest
import xarray as xr
from scipy import stats

from stepdensity.improper import Box, Events, Family


class Waiting(Family):
    def log_intensity(self, y):
        return -np.log(y)[..., 0]

    def log_mu0(self, region):
        [(low, high)] = region.sides
        return np.log(np.log(high / low))

    def posterior(self, y):
        return stats.expon(scale=self.intensity(y))

    def draw_events(self, region, scale, rng):
        count = rng.poisson(scale * self.mu0(region))
        y = stats.loguniform(*region.sides[0]).rvs((count, 1), rng)
        return Events(y, {"rate": self.posterior(y).rvs(count, rng)})

    def define_event(self, region):
        rate = pm.HalfFlat("rate")
        pm.Potential("mixing_measure", -pm.math.log(rate))
        within = pm.distributions.transforms.Interval(*region.sides[0])
        pm.Exponential("y", rate, default_transform=within, initval=np.mean(region.sides))


def test_five_methods_give_the_rest():
    assert len(Waiting().simulate(Box([(1, np.e)]), scale=400, seed=0)) == pytest.approx(
        400, abs=80
    )
    with pytest.raises(ValueError, match="is infinite"):
        Waiting().to_pymc(Box([(1, None)]))


def test_the_comparison_exposes_a_wrong_formula_and_can_be_saved(tmp_path):
    class Mistaken(Waiting):
        def log_mu0(self, region):
            return super().log_mu0(region) + 0.1

    Mistaken().sample(Box([(1, 5)]), seed=0).to_netcdf(tmp_path / "run.nc")
    with xr.open_datatree(tmp_path / "run.nc") as saved:
        assert saved["comparison"].attrs["passed"] == 0
        assert saved["comparison"]["estimate"].item() == pytest.approx(np.log(np.log(5)), abs=0.03)
