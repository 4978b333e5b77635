"""The README, the docs, the notebooks and the built package do what they say."""

import inspect
import json
import re
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))
PUBLIC = ["", ".models", ".inference", ".smoothing", ".improper", ".results"]


def python_in(page):
    return "\n".join(re.findall(r"(?ms)^```python\n(.*?)^```", page.read_text()))


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def scratch(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    return tmp_path


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"(?m)(?:\]\(|^\[.*\]: )(?!https?:|#)([^)#\s]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_tests_that_the_docs_cite_exist():
    cited = {
        name for page in PAGES for name in re.findall(r"\btest_\w+\b(?!\.py)", page.read_text())
    }
    source = "".join(path.read_text() for path in ROOT.glob("tests/**/*.py"))
    assert cited
    assert cited <= set(re.findall(r"def (test_\w+)", source))


@pytest.mark.parametrize("package", PUBLIC)
def test_every_public_name_has_a_docstring(package):
    module = import_module(f"stepdensity{package}")
    public = {name: getattr(module, name) for name in module.__all__ if name != "__version__"}
    for name, owner in list(public.items()):
        members = vars(owner).items() if inspect.isclass(owner) else ()
        public |= {
            f"{name}.{key}": getattr(owner, key)
            for key, member in members
            if key[0] != "_" and (inspect.isfunction(member) or isinstance(member, property))
        }
    assert [name for name, thing in public.items() if not inspect.getdoc(thing)] == []


def test_the_readmes_command(scratch):
    (words,) = re.findall(r"uv run (stepdensity fit .*)", (ROOT / "README.md").read_text())
    assert "272" in run(sys.executable, "-m", *words.split(), cwd=scratch)
    assert (scratch / "faithful.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
@pytest.mark.parametrize("page", list(filter(python_in, PAGES)), ids=lambda page: page.name)
def test_python_examples_run(page, scratch, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "Agg")
    (scratch / "example.py").write_text(python_in(page))
    run(sys.executable, "example.py", cwd=scratch)


@pytest.mark.slow
@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.name)
def test_notebooks_have_pictures_and_run(path, scratch):
    import nbformat
    from nbclient import NotebookClient

    (scratch / "notebooks").mkdir()
    assert "image/png" in path.read_text()
    resources = {"metadata": {"path": scratch / "notebooks"}}
    NotebookClient(nbformat.read(path, 4), timeout=900, resources=resources).execute()


@pytest.mark.slow
def test_the_wheel_works_outside_the_checkout(scratch):
    run("uv", "build", "--wheel", "--out-dir", scratch, cwd=ROOT)
    (wheel,) = scratch.glob("*.whl")
    command = "fit examples/faithful.csv --column eruptions --json --dashboard fit.html"
    tool = "uv", "tool", "run", "--python", sys.executable, "--from", wheel, "stepdensity"
    assert json.loads(run(*tool, *command.split(), cwd=scratch))["n"] == 272
