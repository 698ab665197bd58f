"""A run of ranks replaces globals of PyTorch, so the threads of a process take it in turn."""

import contextlib
import os
import threading
from collections.abc import Iterator

from shardcheck.functions.ranks import Unsupported

_lock = threading.RLock()


class RankThread(threading.Thread):
    """It runs while another thread holds the lock on its behalf."""


@contextlib.contextmanager
def exclusively() -> Iterator[None]:
    if isinstance(threading.current_thread(), RankThread):
        raise Unsupported("a simulated rank cannot run a check of its own")
    with _lock:
        yield


def _renew() -> None:
    global _lock
    _lock = threading.RLock()


# The thread that held it does not exist in the child.
os.register_at_fork(after_in_child=_renew)
