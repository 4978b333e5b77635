"""The command, as a user runs it."""

import io
import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from matplotlib.image import imread

import stepdensity as sd
from stepdensity.cli import main

FAITHFUL = Path(__file__).parents[1] / "examples" / "faithful.csv"
ERUPTIONS = "fit", FAITHFUL, "--column", "eruptions", "--method", "laplace"


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0):
        assert main([str(word) for word in words]) == status
        return capsys.readouterr()

    return run


def strict(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_a_fit_is_printed_drawn_saved_and_shown_again(run):
    printed = run(*ERUPTIONS, "--plot", "f.png", "--save", "f.nc", "--dashboard", "f.html")
    assert printed.out.startswith("eruptions: n = 272")
    assert "Note:" in printed.err
    assert "Note:" not in printed.out
    assert imread("f.png").std() > 0
    assert "eruptions" in Path("f.html").read_text(encoding="utf-8")
    assert run("show", "f.nc") == printed


def test_json_is_the_librarys_answer_with_seed_zero(run):
    answer = strict(run("fit", FAITHFUL, "--column", "waiting", "--json").out)
    expected = sd.fit(pd.read_csv(FAITHFUL).waiting, seed=0)
    assert answer["n"] == 272
    for q in "0.05", "0.5", "0.95":
        assert answer["quantiles"][q] == pytest.approx(expected.quantile(float(q))._asdict())


def test_standard_input_and_the_seed(run, monkeypatch):
    from_file = run(*ERUPTIONS, "--json").out
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(FAITHFUL.read_bytes())))
    assert run("fit", "-", *ERUPTIONS[2:], "--json").out == from_file
    assert run(*ERUPTIONS, "--json", "--seed", 1).out != from_file


def test_options_reach_the_fit(run):
    options = "--bounds", "-inf", "6e0", "--resolution", 0.1, "--atoms", 4.5, "-1e3"
    run(*ERUPTIONS, *options, "--weights", "waiting", "--save", "f.nc")
    reading = sd.load("f.nc").reading
    assert (reading.observations.support[1], reading.observations.step) == (6, 0.1)
    assert list(reading.atoms) == [-1000, 4.5]
    assert "effective sample size" in reading.notes[0]
    Path("levels.csv").write_text("level,times\n1,20\n2,50\n3,30\n")
    levels = "fit", "levels.csv", "--frequencies", "times", "--method", "laplace", "--json"
    for more, atoms in ([], 3), (["--atoms"], 0):
        answer = strict(run(*levels, *more).out)
        assert (answer["n"], len(answer["atoms"])) == (100, atoms)
    run(*ERUPTIONS, "--period", 6, "--save", "f.nc")
    assert sd.load("f.nc").reading.observations.periodic


def test_a_small_group_does_not_lose_the_others(run):
    table = pd.read_csv(FAITHFUL)
    table["kind"] = (table.waiting > 67).map({True: "../long", False: "short\x1b[2J"})
    table.loc[0, "kind"] = "alone"
    table.to_csv("kinds.csv", index=False)
    words = "fit", "kinds.csv", *ERUPTIONS[2:], "--by", "kind"
    out, err = run(*words, "--plot", "f.svg", "--save", "f.nc")
    assert "kind = alone was not fitted: there is only one value" in err
    assert "\x1b" not in out + err
    assert {path.name for path in Path().glob("f*")} == {"f.svg", "f-.._long.nc", "f-short_2J.nc"}
    answer = strict(run(*words, "--json").out)
    sizes = {label: group["n"] for label, group in answer["groups"].items()}
    assert sizes == table.kind[1:].value_counts().to_dict()
    assert (answer["n"], list(answer["skipped"])) == (272, ["alone"])


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["fit", "absent.csv"], "absent.csv: cannot be read: No such file"),
        (["fit", "."], "cannot be read"),
        (["fit", FAITHFUL], "'eruptions', 'waiting'"),
        ([*ERUPTIONS, "--bounds", 2, "none"], "outside the bounds"),
        ([*ERUPTIONS, "--period", 0], "period must be positive"),
        (["show", FAITHFUL], "not a saved fit"),
        (["show", "absent.nc"], "absent.nc: No such file"),
        # These come before the file is read.
        (["fit", "absent.csv", "--plot", "nowhere/f.png"], "no folder nowhere"),
        (["fit", "absent.csv", "--plot", "f.txt"], ".png"),
        (["fit", "absent.csv", "--save", "./absent.csv"], "it is the input"),
        (["fit", "absent.csv", "--save", "f", "--dashboard", "f"], "the same name"),
    ],
)
def test_an_error_is_one_line(run, words, cause):
    out, err = run(*words, status=1)
    assert not out
    assert err.count("\n") == 1
    assert cause in err


def test_help_loads_no_heavy_library():
    words = sys.executable, "-X", "importtime", "-m", "stepdensity", "fit", "--help"
    finished = subprocess.run(words, capture_output=True, text=True, check=True)
    assert "--column" in finished.stdout
    assert "stepdensity.cli" in finished.stderr
    assert "numpy" not in finished.stderr
