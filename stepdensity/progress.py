"""Progress on a terminal, for work that takes over a second."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

_DELAY = 1.0
_outermost = threading.Lock()


@contextmanager
def progress(message: str, *, enabled: bool | None = None) -> Iterator[None]:
    """Show `message`, a spinner and the time taken on standard error, and erase them afterwards.

    Parameters
    ----------
    message : str
        Shown as plain text. Where these contexts nest, only the outermost shows.
    enabled : bool, optional
        By default progress shows only on a terminal, and only once a second has passed. True shows
        it at once, in a notebook too.
    """
    wanted = bool(sys.stderr and sys.stderr.isatty()) if enabled is None else enabled
    if not _outermost.acquire(blocking=False):
        yield
        return
    try:
        with _spinner(message, delay=0.0 if enabled else _DELAY) if wanted else nullcontext():
            yield
    finally:
        _outermost.release()


@contextmanager
def _spinner(message: str, delay: float) -> Iterator[None]:
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    display = Progress(
        SpinnerColumn(),
        TextColumn("{task.description}", markup=False),
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    display.add_task(printable(message), total=None)
    timer = threading.Timer(delay, display.start)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()
        if display.live.is_started:
            display.stop()


def printable(text: object) -> str:
    """Return `text` with control characters escaped, so that it cannot steer a terminal."""
    return "".join(
        char if char.isprintable() else char.encode("unicode_escape").decode() for char in str(text)
    )
