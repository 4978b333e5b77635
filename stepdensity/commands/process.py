"""Settings of the command's own processes. A program that calls `main` gets none of them."""

import atexit
import gc
import os
import signal
import sys


def collect_garbage_rarely() -> None:
    """Spare the libraries' lasting objects, whose collection took a third of a small fit's time."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def discard_unread_output() -> None:
    """Keep Python from complaining, as it exits, of a reader that left early."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def start_worker() -> None:
    """Leave Ctrl-C to the main process, which ends its workers."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    collect_garbage_rarely()
