"""Settings of the command's own processes, made before the heavy libraries load."""

import atexit
import gc
import signal


def collect_garbage_rarely() -> None:
    """Spare the libraries' lasting objects, whose collection took a third of a small fit's time."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def start_worker() -> None:
    """Leave Ctrl-C to the main process, which ends its workers."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    collect_garbage_rarely()
