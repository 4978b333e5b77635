"""Dask collections, on a cluster of two worker processes."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import Client, LocalCluster

from stepdensity.data import interpret, tally


@pytest.fixture(scope="module")
def client():
    options = {"threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with LocalCluster(n_workers=2, processes=True, **options) as cluster, Client(cluster) as client:
        yield client


def assert_same(a, b):
    for key in "lower", "upper", "counts":
        np.testing.assert_array_equal(getattr(a.histogram, key), getattr(b.histogram, key))
    np.testing.assert_allclose(a.histogram.weights, b.histogram.weights)
    assert (a.missing, a.weight_norm) == (b.missing, pytest.approx(b.weight_norm))


def test_an_array_is_counted_by_the_workers(client):
    def only_on_a_worker(block):
        from distributed import get_worker

        get_worker()  # raises in the client's process
        return block

    x = da.random.default_rng(0).normal(size=600_000, chunks=50_000)
    counted = tally(x.map_blocks(only_on_a_worker, meta=np.zeros(0)))
    assert len(client.scheduler_info()["workers"]) == 2
    assert_same(counted, tally(x.compute()))
    assert counted.name is None
    assert_same(tally(xr.DataArray(x)), counted)
    assert_same(tally(x[x > 0]), tally(x[x > 0].compute()))


def test_series_and_their_weights_are_counted_row_by_row(client):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.poisson(9, 5000), "w": rng.random(5000)}).astype({"x": "Int64"})
    table.loc[::50, "x"] = pd.NA
    frame, expected = dd.from_pandas(table, npartitions=3), tally(table.x, weights=table.w)
    assert_same(tally(frame.x), tally(table.x))
    assert tally(frame.x).name == "x"
    for weights in frame.w, table.w.to_numpy(), da.from_array(table.w.to_numpy(), chunks=700):
        assert_same(tally(frame.x, weights=weights), expected)


def test_refusals_reach_the_client(client):
    x = da.arange(100.0, chunks=7)
    with pytest.raises(ValueError, match=r"49 values lie outside .* the first is 51"):
        interpret(tally(x, bounds=(0, 50)))
    with pytest.raises(ValueError, match="shape"):
        tally(da.zeros((10, 2)))
