"""`az.loo` and `az.compare` on the lazy log likelihood, against the array written out in full."""

import pickle
import tracemalloc

import arviz as az
import numpy as np
import pytest
import xarray as xr

from stepdensity.inference import add_log_likelihood, sample
from stepdensity.inference.pipeline import estimate
from stepdensity.models import Observations, SimpleRandomDensity

X = np.sort(np.random.default_rng(1).beta(4, 2, 150))


def prior_with(k):
    return SimpleRandomDensity(np.linspace(0, 1, k + 1), 1.0, 0.5 * np.eye(k))


def run(k, repeats=1):
    counts = repeats * np.histogram(X, prior_with(k).edges)[0]
    return sample(prior_with(k), counts, method="laplace", draws=500, seed=1)


def written_out(idata, values):
    array = xr.Dataset({"x": (("chain", "draw", "observation"), values)})
    return xr.DataTree.from_dict(
        {"posterior": idata.posterior.to_dataset(), "log_likelihood": array}
    )


def by_hand(idata, k):
    return written_out(idata, np.log(idata.posterior["heights"].values[..., (X * k).astype(int)]))


def test_loo_equals_that_of_the_full_array():
    idata = run(8)
    lazy, full = (az.loo(tree, pointwise=True) for tree in (idata, by_hand(idata, 8)))
    assert lazy.n_data_points == X.size
    for name in ("elpd", "se", "p", "elpd_i", "pareto_k"):
        np.testing.assert_allclose(getattr(lazy, name), getattr(full, name))
    np.testing.assert_allclose(lazy.log_weights, full.log_weights.transpose("chain", "draw", ...))


def test_compare_pairs_observations_across_partitions():
    runs = {k: run(k) for k in (2, 3, 7)}
    lazy = az.compare({str(k): idata for k, idata in runs.items()}, round_to="none")
    full = az.compare({str(k): by_hand(idata, k) for k, idata in runs.items()}, round_to="none")
    columns = ["elpd", "elpd_diff", "dse", "weight"]
    np.testing.assert_allclose(lazy[columns], full[columns], atol=1e-6)


def test_slices_and_copies_read_the_right_values():
    idata = run(8)
    full = by_hand(idata, 8).log_likelihood["x"]
    for tree in (idata, idata.copy(deep=True), pickle.loads(pickle.dumps(idata))):
        for key in ({}, {"observation": [140, 3]}, {"chain": 1, "observation": -1}, {"draw": [4]}):
            np.testing.assert_array_equal(tree.log_likelihood["x"].isel(key), full.isel(key))


def test_large_samples_never_expand():
    az.loo(run(8))  # imports
    tracemalloc.start()
    runs = {"coarse": run(3, repeats=2000), "fine": run(8, repeats=2000)}
    result, table = az.loo(runs["fine"], pointwise=True), az.compare(runs)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.elpd_i.shape == (300_000,)
    assert table.index[0] == "fine"
    assert peak < 100e6  # the full array is 4,800 MB
    assert len(runs["fine"].to_netcdf()) < 2e6


def test_a_billion_observations_are_refused_clearly():
    with pytest.raises(ValueError, match="log_evidence"):
        az.loo(run(4, repeats=10**7))


def test_wide_and_open_cells():
    lower, upper = np.array([0.5, 0.1, 0.3, 0.05]), np.array([np.inf, 0.4, 0.3, 0.05])
    observations = Observations(lower, upper, np.array([2.0, 1, 1, 1]), (0, np.inf))
    idata = estimate(observations, prior=prior_with(4), method="laplace", seed=1)
    add_log_likelihood(idata, observations)
    h = np.moveaxis(idata.posterior["heights"].values, -1, 0)
    tail = (h[2] + h[3]) / 4
    expected = np.log(np.stack([h[0], (h[0] + h[1]) / 2, h[1], tail, tail], axis=-1))
    np.testing.assert_allclose(idata.log_likelihood["x"], expected, atol=1e-12)
    add_log_likelihood(idata)  # as after loading
    np.testing.assert_allclose(idata.log_likelihood["x"], expected, atol=1e-12)


@pytest.mark.parametrize("counts", [None, [0.5, 2.0]])
def test_no_group_without_whole_observations(counts):
    assert "log_likelihood" not in sample(prior_with(2), counts, method="laplace").children
