"""Keep BLAS to one thread: on matrices this small, waking others costs more than they save."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)
_lock, _users = threading.Lock(), 0
_limits: list[AbstractContextManager[object]] = []


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS to one thread, until the last of the contexts that overlap this one ends."""
    global _users
    with _lock:
        if not _users:
            _limits.append(_controller().limit(limits=1, user_api="blas"))
            with _controller().limit():  # leaving a context lets another thread restore the limit
                pass
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                with _limits.pop():  # leaving it restores the limit
                    pass
