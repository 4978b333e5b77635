"""The command, as a user runs it."""

import atexit
import gc
import io
import json
import os
import signal
import subprocess
import sys
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from scipy.signal import lfilter

import stepdensity as sd
from stepdensity.commands import groups, reports
from stepdensity.errors import SamplingError

FAITHFUL = Path(__file__).parents[2] / "examples" / "faithful.csv"
ERUPTIONS = "fit", FAITHFUL, "--column", "eruptions", "--method", "laplace"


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
    recording = sd.load("f.nc").recording
    assert (recording.observations.support[1], recording.observations.step) == (6, 0.1)
    assert list(recording.atoms.values) == [-1000, 4.5]
    assert "effective sample size" in recording.notes[0]
    Path("levels.csv").write_text("level,times\n1,20\n2,50\n3,30\n")
    levels = "fit", "levels.csv", "--frequencies", "times", "--method", "laplace", "--json"
    for more, atoms in ([], 0), (["--atoms", 2], 1):
        answer = strict(run(*levels, *more).out)
        assert (answer["n"], len(answer["atoms"]), len(answer["levels"])) == (100, atoms, 3)
    run(*ERUPTIONS, "--period", 6, "--save", "f.nc")
    assert sd.load("f.nc").recording.observations.periodic


def test_each_groups_rows_are_a_series_in_the_files_order(run):
    noise = np.random.default_rng(0).normal(size=1000)
    series = lfilter([1], [1, -0.9], noise)
    table = pd.DataFrame({"series": series, "noise": noise}).stack().rename("x")
    table.rename_axis(["t", "kind"]).to_csv("both.csv")
    words = "fit", "both.csv", "--column", "x", "--by", "kind", "--method", "laplace"
    assert "kind = series: " in next(n for n in run(*words).err.split("\n") if "--dependent" in n)
    table = pd.read_csv(io.StringIO(run(*words, "--dependent", "--summary", "-").out), index_col=0)
    errors = (table.mean_upper - table.mean_lower) / (2 * 1.96)
    # The mean of this autoregression has 1 / (1 − 0.9) times the standard error of the noise's.
    assert errors.to_dict() == pytest.approx({"noise": 0.0316, "series": 0.316}, rel=0.35)


def test_a_small_group_does_not_lose_the_others(run):
    table = pd.read_csv(FAITHFUL)
    table["kind"] = (table.waiting > 67).map({True: "../long", False: "short\x1b[2J"})
    table.loc[0, "kind"] = "alone"
    table.to_csv("kinds.csv", index=False)
    words = "fit", "kinds.csv", *ERUPTIONS[2:], "--by", "kind"
    out, err = run(*words, "--plot", "f.svg", "--save", "f.nc")
    assert "kind = alone: Not fitted: there is only one value" in err
    assert "\x1b" not in out + err
    assert {path.name for path in Path().glob("f*")} == {"f.svg", "f-.._long.nc", "f-short_2J.nc"}
    answer = strict(run(*words, "--json").out)
    sizes = {label: group["n"] for label, group in answer["groups"].items()}
    assert sizes == table.kind[1:].value_counts().to_dict()
    assert (answer["n"], list(answer["skipped"])) == (272, ["alone"])


@pytest.fixture
def sites(tmp_path):
    """The words that fit four groups, whose labels may trip a spreadsheet or a font."""
    table = pd.read_csv(FAITHFUL)
    table["site"] = np.resize(["=1+1", "-5", 'a,"b" c', "東京"], len(table))
    table.to_csv(tmp_path / "sites.csv", index=False)
    return "fit", "sites.csv", "--column", "waiting", "--by", "site", "--method", "laplace"


def test_chosen_quantiles_and_tails(run):
    asked = "--quantile", 0.999, 0.5, "--above", 4.5, "-1e3", "--below", 2, "--quantile", "1e-2"
    out = run(*ERUPTIONS, *asked, "--save", "f.nc").out
    assert all(row in out for row in ("99.9% quantile", "P(X > 4.5)", "P(X <= 2)"))
    answer, fit = strict(run("show", "f.nc", *asked, "--json").out), sd.load("f.nc")
    assert " ".join(answer["quantiles"]) == "0.01 0.05 0.25 0.5 0.75 0.95 0.99 0.999"
    assert answer["quantiles"]["0.999"] == pytest.approx(fit.quantile(0.999)._asdict())
    assert answer["above"]["4.5"] == fit.probability(4.5)._asdict()
    assert answer["above"]["-1000"]["value"] == 1
    assert answer["below"] == {"2": fit.probability(None, 2)._asdict()}


def test_the_table_holds_the_curves_and_the_atoms(run):
    run(*ERUPTIONS, "--atoms", 4.5, "--prob", 0.8, "--table", "t.csv", "--save", "f.nc")
    table, fit = pd.read_csv("t.csv"), sd.load("f.nc")
    x = table.pop("x")
    curves = fit.pdf(x), *fit.band(x, prob=0.8), fit.cdf(x), *fit.band(x, prob=0.8, of="cdf")
    assert table.T.to_numpy() == pytest.approx(np.array([*curves, (x == 4.5) * 8 / 272]))
    assert np.trapezoid(table.density, x) == pytest.approx(1 - 8 / 272, abs=0.01)
    assert np.diff(x) == pytest.approx(x[1] - x[0])
    assert (x == x.round(2)).all()


@pytest.mark.filterwarnings("error:Glyph")
def test_labels_stay_text_and_each_note_is_said_once(run, sites):
    err = run(*sites, "--table", "t.csv", "--plot", "f.png").err
    assert Path("t.csv").read_text("utf-8").startswith('\ufeff"group","x"')
    assert set(pd.read_csv("t.csv").group) == {"'=1+1", "-5", 'a,"b" c', "東京"}
    assert err.count("The values are integers") == err.count("The font lacks") == 1
    assert "Note: Every site: The values are integers" in err


def test_a_missing_value_code_is_pointed_out_and_can_be_left_out(run):
    Path("coded.csv").write_text(FAITHFUL.read_text() + "-999,-999\n" * 4)
    words = "fit", "coded.csv", *ERUPTIONS[2:], "--json"
    out, err = run(*words)
    assert "--missing -999" in err
    assert min(mode["location"] for mode in strict(out)["modes"]) > 1
    cleaned, clean = (
        strict(run(*words, "--missing", -999).out),
        strict(run(*ERUPTIONS, "--json").out),
    )
    assert cleaned == clean | {"notes": ["4 missing values were left out.", *clean["notes"]]}


def test_missing_takes_text_as_well_as_codes(run):
    Path("marked.csv").write_text(FAITHFUL.read_text() + "***,1\n-,1\n-999.0,1\nInf,1\n")
    marks = "--missing", "***", "-", -999, "inf"
    answer = strict(run("fit", "marked.csv", *ERUPTIONS[2:], *marks, "--json").out)
    assert answer["n"] == 272
    assert "4 missing values were left out." in answer["notes"]


def test_groups_do_not_depend_on_the_number_of_cores(run, sites):
    def results(jobs):
        printed = run(*sites, "--jobs", jobs, "--json", "--table", "t.csv", "--plot", "f.png")
        return printed, Path("t.csv").read_bytes(), Path("f.png").read_bytes()

    assert results(2) == results(1)


@pytest.mark.parametrize("grouped", [False, True])
def test_a_closed_pipe_loses_no_file(run, sites, monkeypatch, grouped):
    reader, writer = os.pipe()
    os.close(reader)
    outputs = "--plot", "f.png", "--table", "f.csv", "--save", "f.nc"
    with suppress(BrokenPipeError), open(writer, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        patch.setattr(sys, "stderr", pipe)
        run(*(sites if grouped else ERUPTIONS), *outputs)
    assert sorted(path.suffix for path in Path().glob("f*")) == [
        ".csv",
        *[".nc"] * (4 if grouped else 1),
        ".png",
    ]


def test_the_script_leaves_a_closed_pipe_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    command = sys.executable, "-m", "stepdensity", "fit", "absent.csv"
    with open(writer, "w") as pipe:
        assert subprocess.run(command, stdout=pipe, stderr=pipe).returncode == 1  # not 120


def test_a_call_from_python_leaves_the_process_as_it_was(run, sites, monkeypatch):
    words = *sites, "--plot", "f.png"
    run(*words)  # the libraries have their own settings, made as they load
    stream = io.TextIOWrapper(io.BytesIO(), "ascii")
    monkeypatch.setattr(sys, "stdout", stream)
    monkeypatch.setattr(gc, "set_threshold", pytest.fail)
    monkeypatch.setattr(atexit, "register", pytest.fail)
    before = list(warnings.filters), warnings.showwarning
    run(*words)
    assert (warnings.filters, warnings.showwarning, stream.errors) == (*before, "strict")
    assert rb"site = \u6771\u4eac" in stream.buffer.getvalue()


@pytest.mark.parametrize("grouped", [False, True])
def test_a_fault_of_the_program_is_not_blamed_on_the_data(run, sites, monkeypatch, grouped):
    def failing(error):
        def fitted(*_):
            raise error

        monkeypatch.setattr(reports, "fitted", fitted)

    failing(SamplingError("the chains disagree"))
    assert "the chains disagree" in run(*(sites if grouped else ERUPTIONS), status=1).err
    failing(np.linalg.LinAlgError("singular"))
    with pytest.raises(np.linalg.LinAlgError):
        run(*(sites if grouped else ERUPTIONS))


def test_a_worker_that_dies_is_an_error_and_spoils_no_file(run, sites, monkeypatch):
    Path("t.csv").write_text("earlier")
    monkeypatch.setattr(groups, "_fit_group", lambda *_: os._exit(1))
    assert "a worker died" in run(*sites, "--jobs", 2, "--table", "t.csv", status=1).err
    assert Path("t.csv").read_text() == "earlier"


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="needs process groups")
@pytest.mark.usefixtures("interruptible")
def test_ctrl_c_ends_the_workers_quietly(tmp_path):
    x = np.random.default_rng(0).normal(size=50_000)
    pd.DataFrame({"x": x, "g": np.arange(x.size) % 500}).to_csv(tmp_path / "g.csv", index=False)
    words = (
        sys.executable,
        "-m",
        "stepdensity",
        "fit",
        tmp_path / "g.csv",
        "--by",
        "g",
        "--jobs",
        "2",
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(words, **pipes, start_new_session=True) as command:
        assert command.stdout.readline() == b"g = 0\n"
        os.killpg(command.pid, signal.SIGINT)
        _, err = command.communicate(timeout=20)  # a worker would hold the pipes open
    assert (command.returncode, err) == (130, b"")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["fit", "absent.csv"], "absent.csv: cannot be read: No such file"),
        (["fit", "."], "cannot be read"),
        (["fit", FAITHFUL], "'eruptions', 'waiting'"),
        ([*ERUPTIONS, "--bounds", 2, "none"], "outside the bounds"),
        ([*ERUPTIONS, "--period", 0], "period must be positive"),
        ([*ERUPTIONS, "--bounds", "nan", 9], "bounds must be"),
        (["show", FAITHFUL], "not a saved fit"),
        (["show", "absent.nc"], "absent.nc: No such file"),
        # These come before the file is read.
        (["fit", "absent.csv", "--plot", "nowhere/f.png"], "no folder nowhere"),
        (["fit", "absent.csv", "--plot", "f.txt"], ".png"),
        (["fit", "absent.csv", "--table", "f.xlsx"], "the table is CSV"),
        (["fit", "absent.csv", "--table", "absent.csv"], "it is the input"),
        (["fit", "absent.csv", "--save", "./absent.csv"], "it is the input"),
        (["fit", "absent.csv", "--save", "f", "--dashboard", "f"], "the same name"),
    ],
)
def test_an_error_is_one_line(run, words, cause):
    out, err = run(*words, status=1)
    assert not out
    assert err.count("\n") == 1
    assert cause in err


@pytest.mark.parametrize(
    ("words", "said", "unneeded"),
    [
        (["--help"], "--column", "numpy"),
        ([FAITHFUL, "--plot", "nowhere/f.png"], "no folder", "numpy"),
        ([FAITHFUL, "--column", "absent"], "no column", "xarray"),
    ],
)
def test_help_and_mistakes_load_no_heavy_library(words, said, unneeded):
    command = sys.executable, "-X", "importtime", "-m", "stepdensity", "fit", *words
    finished = subprocess.run(command, capture_output=True, text=True)
    assert said in finished.stdout + finished.stderr
    assert "stepdensity.cli" in finished.stderr
    assert unneeded not in finished.stderr
