"""`az.loo` and `az.compare` on the log likelihood, against the array written out by hand."""

import pickle
import tracemalloc

import arviz as az
import numpy as np
import pytest
import xarray as xr

from stepdensity.inference import add_log_likelihood, log_likelihood, loo, sample
from stepdensity.models import SimpleRandomDensity

X = np.random.default_rng(1).beta(4, 2, 150)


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


def with_rows(k):
    idata = run(k)
    add_log_likelihood(idata, X)
    return idata


@pytest.mark.parametrize("route", [loo, lambda idata: az.loo(idata, pointwise=True)])
def test_loo_equals_that_of_the_full_array(route):
    idata = with_rows(8)
    ours, full = route(idata), az.loo(by_hand(idata, 8), pointwise=True)
    assert ours.n_data_points == X.size
    for name in ("elpd", "se", "p", "elpd_i", "pareto_k"):
        np.testing.assert_allclose(getattr(ours, name), getattr(full, name))


def test_compare_pairs_observations_across_partitions():
    runs = {k: with_rows(k) for k in (2, 3, 7)}
    ours = az.compare({str(k): idata for k, idata in runs.items()}, round_to="none")
    full = az.compare({str(k): by_hand(idata, k) for k, idata in runs.items()}, round_to="none")
    columns = ["elpd", "elpd_diff", "dse", "weight"]
    np.testing.assert_allclose(ours[columns], full[columns], atol=1e-6)


def test_the_group_holds_what_it_lists(tmp_path):
    idata = with_rows(8)
    idata.to_netcdf(tmp_path / "run.nc")
    with xr.open_datatree(tmp_path / "run.nc") as saved:
        for tree in saved, pickle.loads(pickle.dumps(idata)), idata.sel(chain=[0, 1, 2, 3]):
            values = tree["log_likelihood"].to_dataset()["x"]
            np.testing.assert_array_equal(values, by_hand(idata, 8).log_likelihood["x"])


def test_large_samples_are_compared_without_the_group():
    loo(run(8))  # imports
    tracemalloc.start()
    runs = {"coarse": run(3, repeats=2000), "fine": run(8, repeats=2000)}
    results = {name: loo(idata, X.repeat(2000)) for name, idata in runs.items()}
    table, peak = az.compare(results, round_to="none"), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "log_likelihood" not in runs["fine"].children
    assert peak < 100e6  # the full array is 4,800 MB
    # With so many values, leaving each out costs about a nat for each of the five more bins.
    coarse, fine = (idata["posterior/heights"].values.mean(axis=(0, 1)) for idata in runs.values())
    gaps = np.log(fine[(X * 8).astype(int)] / coarse[(X * 3).astype(int)]).repeat(2000)
    gap = table.loc["fine", "elpd"] - table.loc["coarse", "elpd"]
    assert gap == pytest.approx(gaps.sum() - 5, abs=3)
    assert table.loc["coarse", "dse"] == pytest.approx(gaps.std() * np.sqrt(gaps.size), rel=0.01)


def test_a_billion_observations_have_totals_alone():
    result = loo(run(4, repeats=10**7))
    assert (result.n_data_points, result.elpd_i) == (1_500_000_000, None)


def test_wide_open_and_impossible_cells():
    lower, upper = np.array([0.5, 0.1, 0.3, 0.05, 2]), np.array([np.inf, 0.4, 0.3, 0.05, 2])
    idata = run(4)
    h = np.moveaxis(idata.posterior["heights"].values, -1, 0)
    expected = np.stack([(h[2] + h[3]) / 4, (h[0] + h[1]) / 2, h[1], h[0], 0 * h[0]], axis=-1)
    np.testing.assert_allclose(np.exp(log_likelihood(idata, lower, cells=(lower, upper))), expected)


def test_counts_have_totals_but_cannot_be_paired():
    counted, ordered = run(8), with_rows(3)
    assert loo(counted).elpd == pytest.approx(loo(counted, X).elpd)
    with pytest.raises(TypeError):
        az.compare({"counted": counted, "ordered": ordered})
    with pytest.raises(ValueError, match="missing pointwise"):
        az.compare({"counted": loo(counted), "ordered": ordered})
    with pytest.raises(ValueError, match="give x"):
        add_log_likelihood(counted)
    with pytest.raises(ValueError, match="149 values, but 150"):
        add_log_likelihood(counted, X[1:])


@pytest.mark.parametrize("counts", [None, [0.5, 2.0]])
def test_nothing_is_left_out_without_whole_observations(counts):
    with pytest.raises(ValueError, match="no observation"):
        loo(sample(prior_with(2), counts, method="laplace"))
