"""One file for each format version. Never write one again."""

from pathlib import Path

import numpy as np
import pytest

import stepdensity as sd
from stepdensity.inference.groups import prior_of
from stepdensity.inference.sampling import sample_posterior
from stepdensity.results.storage.schema import VERSION

HERE = Path(__file__).parent


def test_a_file_in_the_first_format_still_opens():
    """A thinned fit of 60 zeros and 140 rounded normal values. Never write it again."""
    fit = sd.load(HERE / "format-1.nc")
    assert (fit.name, fit.n, fit.atoms[0].value) == ("rain", 200, 0.3)
    assert "missing" in fit.notes[0]
    assert fit.unrounded.quantile(0.75) == pytest.approx([10.9205, 10.4608, 11.2465], abs=0.01)
    old = [0.1336, 0.1037, 0.1659]
    assert fit.unrounded.probability(9.5, 10.5) == pytest.approx(old, abs=0.001)
    assert fit.unrounded.mean() == pytest.approx([7.091413, 6.419411, 7.723794], abs=1e-6)
    assert fit.quantile(0.75) == (11, 10, 11)
    assert "heights" in fit.model.named_vars
    updated = fit.update([0, 0, 9, 11], seed=1)
    assert (updated.n, updated.atoms[0].value) == (204, pytest.approx(62 / 204, abs=1e-4))


def test_a_file_in_the_second_format_still_opens():
    """A thinned fit of weighted, rounded and censored values, a quarter of them zero."""
    fit = sd.load(HERE / "format-2.nc")
    assert (fit.name, fit.n, fit.to_dict()["kinds"]) == (
        "wait",
        199,
        {"exact": 172, "right-censored": 27},
    )
    assert fit.pmf(0) == pytest.approx(0.2192, abs=1e-4)
    assert fit.probability(10.5, 14.5).value == pytest.approx(0.2675, abs=1e-3)
    assert fit.update([0, 12], right_censored=[False, True], weights=[1, 2], seed=1).n == 201


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_the_saved_prior_gives_the_saved_draws(version):
    idata = sd.load(HERE / f"format-{version}.nc").idata
    again = sample_posterior(prior_of(idata), method="laplace", seed=1)
    saved, new = (np.log(np.vstack(run["posterior/heights"].values)) for run in (idata, again))
    errors = new.std(axis=0) * np.sqrt(1 / len(saved) + 1 / again.attrs["min_ess"])
    assert np.abs((saved.mean(axis=0) - new.mean(axis=0)) / errors).max() < 4.5
    assert np.median(saved.std(axis=0) / new.std(axis=0)) == pytest.approx(1, abs=0.15)
