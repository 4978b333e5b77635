import io
import time

import pytest

from stepdensity import progress as module
from stepdensity.progress import progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def shown(monkeypatch):
    """Return what a stream gets from work that takes `seconds`, against a delay of 0.2."""
    monkeypatch.setattr(module, "_DELAY", 0.2)
    monkeypatch.setenv("TERM", "xterm")

    def run(stream, seconds, **options):
        monkeypatch.setattr("sys.stderr", stream)
        with progress("Reading [bold]x", **options), progress("inner"):
            time.sleep(seconds)
        return stream.getvalue()

    return run


def test_slow_work_shows_on_a_terminal_as_plain_text(shown):
    output = shown(Terminal(), 0.8)
    assert "Reading [bold]x" in output
    assert "inner" not in output


def test_otherwise_nothing_shows(shown):
    assert shown(Terminal(), 0) == ""
    assert shown(io.StringIO(), 0.4) == ""
    assert shown(Terminal(), 0.4, enabled=False) == ""
