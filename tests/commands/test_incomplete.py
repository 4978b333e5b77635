"""Censored, truncated and noisy rows reach the fit as they do from Python."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import stepdensity as sd
from stepdensity.data.files import formats
from stepdensity.data.files.tallying import tally_file

NONDETECTS = Path(__file__).parents[1] / "data" / "files" / "exports" / "nondetects.csv"


@pytest.fixture
def study(run):
    rng = np.random.default_rng(0)
    life, stop = rng.gamma(3, size=200), rng.uniform(2, 8, 200)
    table = pd.DataFrame({"t": np.minimum(life, stop), "alive": life > stop})
    table["status"] = np.where(table.alive, 1.0, 2.0)
    table["outcome"] = np.where(table.alive, "Timeout", "")
    table["died"] = np.where(table.alive, "no", "yes")
    table["entry"] = table.t * rng.uniform(size=200) * rng.integers(2, size=200)
    table["se"] = rng.uniform(0.1, 0.5, 200)
    table["arm"] = np.resize(["a", "b"], 200)
    table.to_csv("study.csv", index=False)
    table.to_parquet("study.parquet")
    return table


def answer(run, *words):
    out, err = run("fit", *words, "--method", "laplace", "--json")
    return json.loads(out), err


def median(x, **options):
    return pytest.approx(sd.fit(x, method="laplace", seed=0, **options).quantile(0.5)._asdict())


@pytest.mark.parametrize(
    ("file", "option", "flag", "said"),
    [
        ("study.csv", "--right-censored", "alive", "'alive' is true or 1 ({}) are right-censored"),
        ("study.parquet", "--right-censored", "alive", "({}) are right-censored"),
        ("study.csv", "--right-censored", "outcome=timeout", "'timeout' ({}) are right-censored"),
        ("study.csv", "--event", "died", "are exact; the rest are right-censored"),
        ("study.parquet", "--event", "status=2", "are exact; the rest are right-censored"),
    ],
)
def test_each_way_to_flag_the_same_rows(run, study, file, option, flag, said):
    found, err = answer(run, file, "--column", "t", option, flag)
    assert found["quantiles"]["0.5"] == median(study.t, right_censored=study.alive)
    assert said.format(study.alive.sum()) in err


def test_the_other_columns(run, study):
    for words, options in [
        (["--left-censored", "alive"], {"left_censored": study.alive}),
        (["--entry", "entry"], {"truncation": (study.entry, None)}),
        (["--error", "se"], {"error": study.se}),
    ]:
        found, _ = answer(run, "study.csv", "--column", "t", *words)
        assert found["quantiles"]["0.5"] == median(study.t, **options)


def test_a_laboratorys_nondetects_are_censored_and_not_missing(run):
    found, err = answer(run, NONDETECTS, "--column", "conc")
    assert found["n"] == 200
    assert found["quantiles"]["0.5"]["lower"] < 0.925 < found["quantiles"]["0.5"]["upper"] < 1.7
    assert "Cells that start with < are left-censored" in err


def test_censored_cells_are_found_in_any_batch(tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "BLOCK_BYTES", 400)
    (tmp_path / "x.csv").write_text("x\n" + "1.5\n" * 500 + "<0.5\n> 200\n≥200\n" + "2\n" * 500)
    counted = tally_file(tmp_path / "x.csv").tallies[()]
    intervals = counted.incomplete.intervals
    rows = sorted(zip(intervals.first, intervals.second, intervals.counts, strict=True))
    assert np.array(rows) == pytest.approx(np.array([(-np.inf, 0.5, 1), (200, np.inf, 2)]))
    assert counted.n == 1003


def test_groups_of_censored_rows_are_drawn_compared_and_updated(run, study):
    words = "study.csv", "--column", "t", "--event", "died"
    quick = "--by", "arm", "--method", "laplace"
    run("fit", *words, *quick, "--plot", "f.png", "--table", "t.csv", "--save", "f.nc")
    shift = json.loads(run("compare", *words, *quick, "--json").out)["quantiles"]["0.5"]
    assert shift["lower"] < 0 < shift["upper"]
    run("update", "f-a.nc", *words, "--save", "g.nc")
    assert sd.load("g.nc").tally.incomplete.n == study.alive.sum() + study.alive[::2].sum()


def test_an_update_needs_the_columns_that_the_fit_had(run, study):
    answer(run, "study.csv", "--column", "t", "--error", "se", "--save", "f.nc")
    assert "give their error" in run("update", "f.nc", "study.csv", status=1).err


@pytest.mark.parametrize(
    ("rows", "words", "cause"),
    [
        ("1,1\n2,2", ["--event", "z"], "line 3 (data row 2), column 'z': '2' is not true or false"),
        ("1,dead\n2,alive", ["--event", "z=daed"], "no cell of column 'z' is 'daed'"),
        ("1,dead\n2,", ["--event", "z=dead"], "line 3 (data row 2), column 'z': '' does not say"),
        ("1,0\n2,1\n3,4", ["--entry", "z", "--by", "z"], "data row 3 has the value 3, outside"),
        ("1,0\n2,", ["--entry", "z"], "data row 2 has a missing truncation; give an --entry"),
        ("1,1\n2,-1", ["--error", "z"], "data row 2 has the negative error"),
        ("1,1\n2,<1", ["--weights", "z"], "'<1' is censored"),
    ],
)
def test_a_bad_row_is_named(run, rows, words, cause):
    Path("bad.csv").write_text(f"x,z\n{rows}\n")
    assert cause in run("fit", "bad.csv", *words, status=1).err
