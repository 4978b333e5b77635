"""`--given`."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

HEIGHT = "fit", "growth.csv", "--column", "height", "--method", "laplace"


@pytest.fixture
def growth(run):
    """Height is normal, with a mean of 80 + 6 age + 10 for sex 2, and a deviation of 4."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.uniform(0.9, 12.1, 600), "sex": rng.integers(1, 3, 600)})
    table["height"] = 80 + 6 * table.age + 10 * (table.sex == 2) + rng.normal(0, 4, 600)
    table["day"] = pd.Timestamp("2020") + pd.to_timedelta((table.age * 365).round(), "D")
    table["site"] = np.where(table.sex == 2, "=south", "north")
    table.to_csv("growth.csv", index=False)
    with open("growth.csv", "a") as file:
        file.write("-999,1,100,2021-01-01,north\n5,,100,2021-01-01,\n")


def test_the_centiles_are_printed_written_drawn_and_shown_again(run, growth):
    words = *HEIGHT, "--given", "age", "--by", "sex", "--missing", -999, "--quantile", 0.99
    printed = run(*words, "--summary", "c.csv", "--plot", "c.png", "--save", "c.nc")
    assert printed.out.startswith("height: n = 600")
    table = pd.read_csv("c.csv")
    assert list(table) == ["sex", "age", "q", "value", "lower", "upper"]
    assert (set(table.sex), set(table.age), len(table)) == ({1, 2}, set(range(1, 13)), 2 * 12 * 8)
    truth = 80 + 6 * table.age + 10 * (table.sex == 2) + 4 * norm.ppf(table.q)
    errors = (table.upper - table.lower) / (2 * 1.96)
    assert errors.max() < 2
    assert (abs(table.value - truth) < 4 * errors).all()
    assert Path("c.png").exists()
    assert run("show", "c.nc", "--quantile", 0.99) == printed
    first = json.loads(run("show", "c.nc", "--json").out)["centiles"][0]
    assert (first["given"], first["value"]) == (
        {"sex": "1", "age": 1},
        pytest.approx(table.value[0]),
    )
    assert "only `show`" in run("update", "c.nc", "growth.csv", status=1).err


def test_text_forms_groups_and_dates_are_smooth(run, growth):
    out = run(*HEIGHT, "--given", "day", "--given", "site", "--summary", "-").out
    medians = pd.read_csv(io.StringIO(out)).query("q == 0.5").groupby("site").value
    assert medians.size().to_dict() == {"'=south": 21, "north": 21}
    assert medians.last()["north"] == pytest.approx(80 + 6 * 12.1, abs=2)


@pytest.mark.parametrize("option", [["--weights", "sex"], ["--event", "sex=1"], ["--above", 0]])
def test_an_option_that_would_be_ignored_is_refused(run, growth, option):
    assert f"takes no {option[0]}" in run(*HEIGHT, "--given", "age", *option, status=1).err


def test_censored_cells_are_not_taken_as_exact(run):
    Path("lab.csv").write_text("x,t\n<0.5,1\n2,2\n3,3\n")
    assert "no censored cells" in run("fit", "lab.csv", "--given", "t", status=1).err
