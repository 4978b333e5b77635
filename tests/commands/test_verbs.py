"""Several keys, the tidy table, `compare` and `update`."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import stepdensity as sd
from stepdensity.commands import groups

QUICK = "--method", "laplace"


@pytest.fixture
def trial(run):
    """Arm "new" lies 10 above arm "old", and day 10 lies 100 above day 9."""
    table = pd.DataFrame({"arm": np.repeat(["old", "new"], 80), "day": np.tile([10, 9], 80)})
    noise = np.random.default_rng(0).normal(size=160)
    table["ms"] = noise + 10 * (table.arm == "new") + 100 * (table.day == 10)
    table.to_csv("trial.csv", index=False)
    for arm, rows in table[table.day == 9].groupby("arm"):
        rows.to_csv(f"{arm}.csv", index=False)
    return table


def test_several_keys_and_the_tidy_table(run, trial):
    with open("trial.csv", "a") as file:
        file.write('"=a, b",9,1\n')
    words = "fit", "trial.csv", "--by", "arm", "--by", "day", *QUICK, "--above", 50
    out, err = run(*words, "--summary", "s.csv", "--save", "f.nc")
    assert out.index("arm = new, day = 9\n") < out.index("arm = new, day = 10\n")
    assert "arm, day = '=a, b', 9: Not fitted" in err
    assert sd.load("f-old_10.nc").n == 40
    table = pd.read_csv("s.csv", index_col=["arm", "day"])
    alone, table = table.loc["'=a, b", 9], table[1:]
    assert (alone.n, np.isnan(alone["mean"]), "only one value" in alone.notes) == (1, True, True)
    medians = trial.groupby(["arm", "day"]).ms.median()
    assert (table["q0.5_lower"] < medians).all()
    assert (medians < table["q0.5_upper"]).all()
    assert list(table.above_50.round()) == [0, 1, 0, 1]

    assert run(*words, "--summary", "-").out == Path("s.csv").read_text("utf-8-sig")
    answer = json.loads(run(*words, "--json").out)
    assert answer["by"] == ["arm", "day"]
    assert answer["groups"]["old, 10"]["labels"] == {"arm": "old", "day": "10"}
    assert answer["groups"]["old, 10"]["std"]["upper"] == pytest.approx(table.std_upper["old", 10])


def test_one_fit_has_a_tidy_row_too(run, trial):
    out = run("fit", "old.csv", "--column", "ms", *QUICK, "--summary", "-").out
    assert list(pd.read_csv(io.StringIO(out)).n) == [40]


def test_many_groups_are_drawn_as_rows_of_quantiles_and_keep_no_draws(run, trial, monkeypatch):
    monkeypatch.setattr(groups, "_MAX_CURVES", 3)
    monkeypatch.setattr(groups, "_for_plotting", pytest.fail)
    figures = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: figures.append(figure))
    run("fit", "trial.csv", "--by", "arm", "--by", "day", *QUICK, "--plot", "f.png")
    (ax,) = figures[0].axes
    assert [t.get_text() for t in ax.get_yticklabels()] == [
        "old, 9",
        "new, 9",
        "old, 10",
        "new, 10",
    ]
    assert ax.lines[0].get_xdata() == pytest.approx([0, 10, 100, 110], abs=0.6)


def test_files_saved_fits_and_groups_compare_alike(run, trial):
    trial[trial.day == 9].to_csv("both.csv", index=False)
    shared = "--column", "ms", *QUICK
    run("fit", "old.csv", *shared, "--save", "old.nc")
    asked = *shared, "--json", "--quantile", 0.9, "--above", 5
    answer = json.loads(run("compare", "new.csv", "old.csv", *asked, "--plot", "d.png").out)
    assert answer["names"] == ["new", "old"]
    assert answer["quantiles"]["0.9"]["lower"] < 10 < answer["quantiles"]["0.9"]["upper"]
    assert answer["above"]["5"]["value"] > 0.9
    assert [fit["n"] for fit in answer["fits"]] == [40, 40]
    assert Path("d.png").exists()
    for sides in ["new.csv", "old.nc"], ["both.csv", "--by", "arm"]:
        assert json.loads(run("compare", *sides, *asked).out)["quantiles"] == answer["quantiles"]
    out = run("compare", "both.csv", "--by", "arm", "--groups", "old", "new", *shared).out
    assert out.startswith("old (first fit, n = 40) minus new")


def test_an_update_is_the_fit_of_all_the_rows(run, trial):
    trial[:50].to_csv("first.csv", index=False)
    trial[50:].to_csv("rest.csv", index=False)
    options = "--column", "ms", *QUICK, "--bounds", -50, 500
    run("fit", "first.csv", *options, "--save", "f.nc")
    assert "f.nc is unchanged" in run("update", "f.nc", "rest.csv").err
    assert sd.load("f.nc").n == 50
    updated = run("update", "f.nc", "rest.csv", "--save", "f.nc")
    assert updated == run("fit", "trial.csv", *options) == run("show", "f.nc")


def test_a_refused_update_leaves_the_saved_fit(run, trial):
    run("fit", "old.csv", "--column", "ms", *QUICK, "--bounds", -50, 50, "--save", "f.nc")
    saved = Path("f.nc").read_bytes()
    Path("other.csv").write_text("bytes\n1\n2\n")
    for words, cause in [
        (["trial.csv"], "outside the bounds"),
        (["new.csv", "--weights", "day"], "had no weights"),
        (["other.csv"], "no column 'ms'"),
        (["new.csv", "--table", "f.nc"], "same name"),
    ]:
        assert cause in run("update", "f.nc", *words, "--save", "f.nc", status=1).err
    assert Path("f.nc").read_bytes() == saved


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["old.csv"], "two files"),
        (["old.csv", "old.csv"], "two different files"),
        (["trial.csv", "--by", "arm", "--by", "day"], "--groups, from 'new, 9', 'new, 10'"),
        (["trial.csv", "--by", "arm", "--groups", "old", "nwe"], "from 'new', 'old'"),
        (["old.csv", "new.csv", "--bounds", 5, "none"], "old: "),
    ],
)
def test_a_comparison_that_cannot_be_made(run, trial, words, cause):
    assert cause in run("compare", *words, "--column", "ms", *QUICK, status=1).err
