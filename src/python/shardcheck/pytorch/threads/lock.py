"""The lock on PyTorch's globals, which simulated ranks replace while they run."""

import contextlib
import os
import threading
from collections.abc import Iterator

from shardcheck.functions.ranks import Unsupported

_lock = threading.RLock()


class RankThread(threading.Thread):
    """A simulated rank. The thread that started the run holds the lock on its behalf."""


@contextlib.contextmanager
def exclusively() -> Iterator[None]:
    """Keeps other threads from running ranks meanwhile. It may be nested."""
    if isinstance(threading.current_thread(), RankThread):
        raise Unsupported("a simulated rank cannot run a check of its own")
    with _lock:
        yield


def _renew() -> None:
    global _lock
    _lock = threading.RLock()


# The thread that held it does not exist in the child.
os.register_at_fork(after_in_child=_renew)
