"""A tally is bounded in size, and the same however its values arrive."""

import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr

import stepdensity as sd
from stepdensity.data import interpret, tally, tally_counts
from stepdensity.data.counting.histogram import MAX_CELLS
from stepdensity.models import Partition


def assert_same_cells(a, b):
    for key in "lower", "upper", "counts", "weights":
        np.testing.assert_array_equal(getattr(a.histogram, key), getattr(b.histogram, key))


@pytest.fixture(scope="module")
def many():
    rng = np.random.default_rng(0)
    x = np.concatenate([rng.standard_t(2, 2_400_000), [0.1234567] * 20_000, [1e9, -0.0, 0.0]])
    return rng.permutation(x)


@pytest.mark.parametrize(
    "column",
    [
        [2, 1.0, Decimal(2), None],
        (x for x in [2, 1, 2, np.nan]),
        np.array([[2], [1], [2], [np.nan]], dtype="float32"),
        np.ma.masked_equal([2, 1, 2, 9], 9),
        np.ma.masked_equal(np.array([2, 1, 2, "?"], dtype=object), "?"),
        pd.Series([2, 1, 2, None], index=[7, 5, 3, 1], dtype="Int8"),
        pd.Series([2, 1, 2, None], dtype="float64[pyarrow]"),
        pd.Series([2, 1, 2, None], dtype="category"),
        pd.DataFrame({"a": [2, 1, 2, None]}),
        pl.Series([2, 1, 2, None]),
        pl.DataFrame({"a": [2, 1, 2, None]}),
        xr.DataArray([2, 1, 2, np.nan]),
    ],
    ids=lambda column: type(column).__name__,
)
def test_every_kind_of_column_is_counted(column):
    counted = tally(column)
    assert counted.histogram.values.tolist() == [1, 2]
    assert counted.histogram.counts.tolist() == [1, 2]
    assert counted.missing == 1


def test_a_series_lends_its_name():
    for series in pd.Series([1], name="ms"), pl.Series("ms", [1]), xr.DataArray([1], name="ms"):
        assert tally(series).name == "ms"


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        ("data.csv", {}, "list, array or series"),
        ({1.0: 3}, {}, "list, array or series"),
        (["1.5"], {}, r"x\[0\] is the str"),
        (np.array([1j]), {}, "complex"),
        (pl.Series([2**60, None]), {}, "subtract an offset"),
        ([1, 2], {"weights": [1]}, "one entry for each of the 2"),
        ([1, 2], {"weights": [1, np.nan]}, "weights must be finite"),
        ([1, 2], {"weights": [0, 0]}, "weights are zero"),
        ([1, 2], {"frequencies": [0.5, 1]}, "whole numbers"),
        ([1, 2], {"bounds": (3, 0)}, "lower limit and then a higher"),
        ([1, 2], {"bounds": 0}, "pair"),
        ([1, 2], {"period": -1}, "positive"),
        ([1, 2], {"period": 24, "bounds": (0, 12)}, "one period apart"),
        ([1, 2], {"resolution": "0.1"}, "must be a number"),
        ([1, 2], {"atoms": [-1], "bounds": (0, None)}, "outside the bounds"),
        ([np.nan, None], {}, "all 2 are missing"),
        ([1e200, 1], {}, "rescale"),
    ],
)
def test_bad_input_is_refused_with_its_cause(x, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        interpret(tally(x, **options))


def test_cells_are_few_exact_and_narrow(many):
    cells, ordered = tally(many).histogram, np.sort(many)
    assert MAX_CELLS / 4 < cells.counts.size <= MAX_CELLS
    inside = ordered.searchsorted(cells.upper, "right") - ordered.searchsorted(cells.lower)
    np.testing.assert_array_equal(cells.counts, inside)
    assert cells.counts.sum() == many.size
    assert (cells.upper - cells.lower <= 1e-3 * np.abs(cells.lower)).all()
    assert cells.lower[-1] == 1e9


def test_order_and_chunking_change_nothing(many):
    whole, in_pieces = tally(many), tally([])
    for piece in np.split(many, [10, 50_000, 70_000, 1_500_000])[::-1]:
        in_pieces = in_pieces.extended(piece)
    values, frequencies = np.unique(many, return_counts=True)
    for other in in_pieces, tally(np.sort(many)), tally(values, frequencies=frequencies):
        assert_same_cells(whole, other)
        assert np.ravel(interpret(other).atoms[:2]).tolist() == [0.1234567, 20_000]


def test_a_far_offset_does_not_blur_the_cells():
    cells = tally(np.random.default_rng(0).normal(1e9, 1, 300_000)).histogram
    assert (cells.upper - cells.lower).max() < 1e-3


def test_counts_on_a_priors_edges_are_numpys(many):
    edges = np.array([-1e9, -1.2345, 0, 0.1234567, 0.7001, 3.3, 1e9])
    recording = interpret(tally(many, partition=edges), infer=False)
    counts = recording.observations.on(Partition(edges))
    np.testing.assert_array_equal(counts.exact, np.histogram(many, edges)[0])
    assert (recording.atoms.values.size, recording.notes) == (0, ())


def test_values_outside_the_bounds_are_counted_exactly(many):
    outside = many[np.abs(many) > 1.2345]
    with pytest.raises(ValueError, match=f"{outside.size:,} values .* first is {outside[0]}"):
        interpret(tally(many, bounds=(-1.2345, 1.2345)))


def test_a_memory_map_is_counted_in_bounded_memory_and_left_alone(tmp_path, monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 1)
    np.save(tmp_path / "x.npy", np.random.default_rng(0).normal(size=12_000_000))
    x = np.load(tmp_path / "x.npy", mmap_mode="r")
    tracemalloc.start()
    n = tally(x).n
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert n == x.size
    assert peak < x.nbytes / 2


def test_a_saved_tally_can_be_extended(tmp_path):
    options = {"bounds": (0, None), "atoms": [0], "resolution": 0.5, "name": "µ"}
    counted = tally([0, 1, 2.5, None], weights=[1, 2, 3, 4], **options)
    sd.Fit.from_tally(counted, method="laplace", seed=0).save(tmp_path / "fit.nc")
    loaded = sd.load(tmp_path / "fit.nc").tally
    assert (loaded.options, loaded.name, loaded.missing) == (counted.options, "µ", 1)
    more = [each.extended([4], weights=[2]) for each in (counted, loaded)]
    assert_same_cells(*more)
    assert more[1].weight_norm == pytest.approx(np.sqrt(1 + 4 + 9 + 4))


def test_weighted_and_unweighted_values_do_not_mix():
    with pytest.raises(ValueError, match="same scale"):
        tally([1, 2], weights=[900, 800]).extended([3])
    with pytest.raises(ValueError, match="had no weights"):
        tally([1, 2]).extended([3], weights=[900])


def test_binned_counts_take_more_counts_or_values():
    binned = tally_counts([3, 0, 5], [0, 1, 2, 4])
    cells = interpret(binned.extended(([1, 1, 1], [0, 1, 2, 4]))).observations
    assert (cells.counts.tolist(), cells.support) == ([4, 1, 6], (0, 4))
    cells = interpret(binned.extended([0.5, 7.25])).observations
    assert (cells.counts.sum(), cells.upper.max(), cells.support) == (10, 7.25, (0, np.inf))


@pytest.mark.parametrize(
    ("counts", "edges", "options", "message"),
    [
        ([1, 2], [0, 1], {}, "one more edge"),
        ([1, 2], [0, 2, 1], {}, "increasing"),
        ([1, -2], [0, 1, 2], {}, "negative"),
        ([0, 0], [0, 1, 2], {}, "counts are zero"),
        ([0.25, 0.25], [0, 2, 4], {}, "density=True"),
        ([1, 2], [-np.inf, 0, np.inf], {}, "two edges must be finite"),
        ([1, 2], [-1, 0, 1], {"bounds": (0, None)}, "1 value lies in bins outside"),
    ],
)
def test_bad_counts_are_refused(counts, edges, options, message):
    with pytest.raises(ValueError, match=message):
        interpret(tally_counts(counts, edges, **options))
