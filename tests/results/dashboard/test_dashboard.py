import os
import re
import shutil

import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr
from dirichlet_fits import dirichlet_fit

import stepdensity as sd
from stepdensity.inference import diagnose
from stepdensity.results import dashboard
from stepdensity.results.dashboard.checks import PredictiveCheck, judge

NAME = r"<script>alert(1)</script> $\oops{$"


def status(path):
    return re.search(r'id="verdict" class="(\w+)"', path.read_text("utf-8"))[1]


@pytest.fixture(scope="module")
def page(eruptions, tmp_path_factory):
    path = tmp_path_factory.mktemp("dashboard") / "fit.html"
    sd.fit(eruptions.rename(NAME), seed=1).dashboard(path)
    assert not plt.get_fignums()
    return path


def test_a_good_fit_passes_with_every_figure_inline(page):
    html = page.read_text("utf-8")
    assert status(page) == "pass"
    assert html.count('<img src="data:image/png') == 7
    assert "Evidence for the prior" in html
    assert not re.search(r'(src|href)="(?!data:)|<script', html)
    assert "&lt;script&gt;" in html


@pytest.mark.parametrize(("apart", "expected"), [(0, "pass"), (1, "fail")])
def test_a_long_run_fails_if_one_chain_is_elsewhere(apart, expected, tmp_path):
    idata = dirichlet_fit(range(4), [200] * 3).idata
    elsewhere = dirichlet_fit(range(4), [200 + 25 * apart, 200, 200], seed=1).idata
    idata["posterior/heights"].values[0] = elsewhere["posterior/heights"].values[0]
    dashboard(idata, tmp_path / "run.html")
    assert status(tmp_path / "run.html") == expected
    assert ("chains disagree" in (tmp_path / "run.html").read_text("utf-8")) == bool(apart)


def test_any_draws_are_served_with_their_comparison(tmp_path):
    draws = np.random.default_rng(0).standard_normal((4, 300, 2))
    columns = {"estimate": 1.5, "reference": 1.0, "error": 0.1}
    comparison = xr.Dataset(
        {name: ("quantity", [value]) for name, value in columns.items()},
        {"quantity": ["log μ₀(A)"]},
        {"title": "Against the formula", "passed": 0},
    )
    posterior = xr.Dataset({"theta": (("chain", "draw", "side"), draws)})
    tree = xr.DataTree.from_dict({"posterior": posterior, "comparison": comparison})
    dashboard(tree, tmp_path / "model.html")
    html = (tmp_path / "model.html").read_text("utf-8")
    assert status(tmp_path / "model.html") == "fail"
    assert all(text in html for text in ["Against the formula", "log μ₀(A)", "+5.0", "theta[1]"])
    assert "cannot draw" not in html
    tree["comparison"].attrs["passed"] = 1
    assert judge(tree, diagnose(tree), None).status == "pass"


def test_a_fit_of_atoms_has_a_page(tmp_path):
    dirichlet_fit([], [], atoms={1.0: 50, 2.0: 30}).dashboard(tmp_path / "atoms.html")
    assert status(tmp_path / "atoms.html") == "pass"


def test_the_predictive_check_tells_a_misfit_from_a_fit():
    fit = dirichlet_fit(range(6), [200] * 5)
    assert PredictiveCheck.of(fit).p_value > 0.2
    fit.idata["observed_data/counts"] = xr.Variable("bin", [300.0, 100, 200, 200, 200])
    assert judge(fit.idata, diagnose(fit.idata), PredictiveCheck.of(fit)).status == "caution"
    assert "unlike the data" in fit.notes[0]
    assert "Caution: samples" in fit.summary()


@pytest.mark.parametrize(
    ("pareto_k", "copies", "expected"), [(0.3, 1, "pass"), (0.3, 50, "caution"), (0.9, 1, "fail")]
)
def test_laplace_draws_are_judged_by_their_weights(pareto_k, copies, expected):
    idata = dirichlet_fit(range(3), [200, 200]).idata.isel(draw=np.arange(1000) // copies)
    idata.attrs.update(method="laplace", pareto_k=pareto_k)
    assert judge(idata, diagnose(idata), None).status == expected


@pytest.mark.parametrize(("value", "reason"), [(1.0, "never moved"), (np.nan, "not finite")])
def test_chains_that_cannot_be_diagnosed_fail(value, reason, tmp_path):
    posterior = xr.Dataset({"theta": (("chain", "draw"), np.full((4, 200), value))})
    dashboard(xr.DataTree.from_dict({"posterior": posterior}), tmp_path / "stuck.html")
    assert reason in (tmp_path / "stuck.html").read_text("utf-8")


@pytest.mark.slow
def test_the_page_draws_in_a_browser_without_errors_or_requests(page):
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    requests, complaints = [], []
    with sync_playwright() as playwright:
        path = os.environ.get("CHROMIUM") or shutil.which("chromium")
        tab = playwright.chromium.launch(executable_path=path, args=quiet).new_page()
        tab.on("request", lambda request: requests.append(request.url))
        for event in ("console", "pageerror", "dialog"):
            tab.on(event, lambda complaint: complaints.append(complaint))
        tab.goto(page.as_uri())
        widths = tab.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert tab.inner_text("h1") == NAME
        assert tab.inner_text("#verdict").startswith("Pass")
    assert len(widths) == 7
    assert min(widths) > 1000
    assert requests == [page.as_uri()]
    assert complaints == []
