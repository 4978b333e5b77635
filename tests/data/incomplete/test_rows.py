"""Counting incomplete rows: the bounded tables, the plain estimate, and the refusals."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from product_limit import kaplan_meier
from scipy import stats

import stepdensity as sd
from stepdensity.data import interpret, tally
from stepdensity.data.incomplete.pairs import MAX_PAIRS
from stepdensity.data.incomplete.turnbull import FollowUp
from stepdensity.models import Partition
from stepdensity.models.observations import Cells

X, FLAGS = np.array([1.5, 2.25, 3.1, 4.7]), np.array([False, True, False, False])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: sd.fit_intervals([1, 5, 2], [2, 4, 3]),
            r"row 1 .*lower end of 5, above its upper",
        ),
        (lambda: sd.fit_intervals([1, 2, np.nan], [2, 4, 3]), r"row 2 .*one end missing"),
        (lambda: sd.fit([np.nan, *X], truncation=(2, None)), r"row 1 .*1.5, outside its own"),
        (
            lambda: sd.fit(X, right_censored=FLAGS, truncation=([0, 3, 0, 0], None)),
            r"row 1 .*outside",
        ),
        (lambda: sd.fit(X, truncation=([0, 0, np.nan, 0], None)), r"row 2 .*missing truncation"),
        (lambda: sd.fit(X, error=[1, 1, 1, -2]), r"row 3 .*negative error -2"),
        (
            lambda: sd.fit_rates([1, 7, 2], trials=5),
            r"row 1 .*more successes \(7\) than trials \(5\)",
        ),
        (lambda: sd.fit_rates([0.1, 0.7], trials=5), r"row 0 .*not rates"),
        (lambda: sd.fit_rates([1, 2], exposure=[1, 0]), r"row 1 .*0 as its exposure"),
        (lambda: sd.fit(X, right_censored=[0, 1, 2, 1]), r"row 2 .*True or 1 if it is censored"),
        (lambda: sd.fit(X, right_censored=[0, None, 0, 1]), r"row 1 .*nan for right_censored"),
        (lambda: sd.fit(X, right_censored=FLAGS, left_censored=FLAGS), r"row 1 .*both sides"),
        (
            lambda: sd.fit(X, right_censored=X > 0),
            r"every row is censored on the right.*True means",
        ),
        (lambda: sd.fit(X, right_censored=FLAGS[:3]), "one entry for each of the 4"),
        (lambda: sd.fit(X, right_censored=FLAGS, bounds=(0, 2)), r"row 1 .*outside the bounds"),
        (lambda: sd.fit(X, right_censored=FLAGS, error=1), "cannot be combined"),
        (lambda: sd.fit(X, right_censored=FLAGS, period=24), "cannot be combined"),
        (lambda: sd.fit_intervals([0, 1], [3, 4]), "no spread"),
    ],
)
def test_bad_rows_are_named_with_their_cause(call, message):
    with pytest.raises(sd.DataError, match=message):
        call()


def test_a_bad_row_is_found_in_a_later_block():
    errors = np.ones(300_000)
    errors[299_990] = -1
    with pytest.raises(sd.DataError, match="row 299,990 "):
        tally(np.zeros(errors.size), stated={"error": errors})


def test_each_kind_is_counted_and_blank_rows_are_missing():
    lower, upper = [1, 2, -np.inf, 3, 4, -np.inf, np.nan], [1, 2, 1.5, np.inf, 6, np.inf, np.nan]
    recording = interpret(tally(lower, stated={"upper": upper}))
    kinds = {"exact": 2, "right-censored": 1, "left-censored": 1, "interval-censored": 1}
    assert (recording.kinds, recording.n) == (kinds, 5)
    assert "2 missing" in recording.notes[0]
    assert "2 exact, 1 right-censored, 1 left-censored, 1 interval-censored" in recording.notes[1]


def test_a_pile_at_an_end_gets_a_note_unless_it_is_zero_or_censored():
    x = np.random.default_rng(0).normal(20, 10, 1000).clip(0, 30)
    said = " ".join(interpret(tally(x)).notes)
    assert "the largest, 30," in said
    assert "right_censored=" in said
    assert "smallest" not in said
    assert "largest" not in " ".join(interpret(tally(x, stated={"right_censored": x == 30})).notes)


def test_scipys_censored_data_gives_the_same_rows():
    data = stats.CensoredData(
        uncensored=[1.5, 2.5], left=[1.0], right=[3.0, 3.0], interval=[[4, 6]]
    )
    found = interpret(tally(data)).follow_up.values
    expected = [[1.5, 2.5, -np.inf, 3, 4], [1.5, 2.5, 1, np.inf, 6], [1, 1, 1, 2, 1]]
    np.testing.assert_allclose(found, expected)


@pytest.mark.parametrize("container", ["array", "series"])
def test_dask_counts_the_same_rows(container):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": 1 + rng.random(500), "alive": rng.random(500) < 0.3})
    chunked = (
        dd.from_pandas(table, 4)
        if container == "series"
        else {key: da.from_array(table[key].values, 130) for key in table}
    )
    plain, spread = (
        tally(t["x"], stated={"right_censored": t["alive"], "truncation": (0.5, None)}).incomplete
        for t in (table, chunked)
    )
    np.testing.assert_array_equal(spread.intervals[:-1], plain.intervals[:-1])
    np.testing.assert_array_equal(spread.windows[:3], [[0.5], [np.inf], [500]])


@pytest.mark.parametrize("kind", ["intervals", "errors", "trials"])
def test_many_rows_merge_and_keep_the_likelihood(kind):
    """Merging moves the gradient by far less than its own sampling error."""
    rng, n = np.random.default_rng(0), 200_000
    edges, truth = np.linspace(0, 1, 41), rng.beta(3, 5, n)
    if kind == "intervals":
        x, stated = (
            (truth - 0.2 * rng.random(n)).clip(0),
            {"upper": (truth + 0.2 * rng.random(n)).clip(max=1)},
        )
        rows = np.diff(np.clip(edges, np.c_[x], np.c_[stated["upper"]]))
    elif kind == "errors":
        stated = {"error": rng.uniform(0.05, 0.2, n)}
        x = rng.normal(truth, stated["error"])
        rows = np.diff(stats.norm.cdf(edges, np.c_[x], np.c_[stated["error"]]))
    else:
        stated = {"trials": rng.integers(1, 400, n)}
        x = rng.binomial(stated["trials"], truth)
        pairs, index = np.unique([x, stated["trials"] - x], axis=1, return_inverse=True)
        rows = np.diff(stats.beta.cdf(edges, *(pairs[..., None] + 1)))[index]
    counted = tally(x, stated=stated, bounds=(0, 1))
    table = counted.incomplete.intervals if kind == "intervals" else counted.incomplete.readings
    assert (table.counts.size <= MAX_PAIRS, table.coarseness > 0, counted.n) == (True, True, n)
    masses = np.diff(stats.beta(3, 5).cdf(edges))
    waves = np.cos(np.outer(edges[:-1], np.pi * np.arange(1, 7)))
    scores = (rows * masses) @ waves / np.c_[rows @ masses]
    merged = interpret(counted).observations.on(Partition(edges)).score(masses) @ waves
    assert np.abs((merged - scores.sum(axis=0)) / scores.std(axis=0)).max() < 0.5 * np.sqrt(n)


def test_the_plain_estimate_is_kaplan_and_meiers():
    rng = np.random.default_rng(0)
    entry = rng.integers(-6, 8, 300).clip(0.0)
    exit, censored = entry + rng.geometric(0.15, 300), rng.random(300) < 0.3
    ones = np.ones(300)
    rows = FollowUp(
        Cells(exit, np.where(censored, np.inf, exit), ones), Cells(entry, np.inf * ones, ones)
    )
    times, (_, upper, masses) = np.arange(20), rows.steps
    expected = kaplan_meier(times, exit, censored, entry)[0]
    assert masses @ (upper[:, None] > times) == pytest.approx(expected, abs=1e-5)
    assert rows.at_risk(np.array([0, 5])).tolist() == [
        (entry == 0).sum(),
        ((entry < 5) & (exit >= 5)).sum(),
    ]


def test_the_plain_estimate_for_intervals_is_turnbulls():
    # (0, 2] and (1, 3] meet in (1, 2], which shares the mass with (3, 4].
    values = Cells(np.array([0.0, 1, 3]), np.array([2.0, 3, 4]), np.ones(3))
    np.testing.assert_allclose(
        FollowUp(values, Cells(*np.zeros((3, 0)))).steps, [[1, 3], [2, 4], [2 / 3, 1 / 3]]
    )
