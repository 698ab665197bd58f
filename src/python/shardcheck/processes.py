"""Forked processes. A daemon, such as a worker of Dask, may not start `multiprocessing` ones."""

import contextlib
import ctypes
import faulthandler
import gc
import os
import signal
import sys
import traceback
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe
from typing import Any, NoReturn

# How often a process checks for what sends it no message, such as a child's death or a time limit.
POLL_SECONDS = 0.1

_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_PR_SET_PDEATHSIG = 1  # From <linux/prctl.h>.
_libc = ctypes.CDLL(None)

# In a worker, a folder that is removed however the worker ends.
scratch_folder: str | None = None


class Died(Exception):
    """The message says how, as in "exited with status 0"."""


class Child:
    """A copy of this process that runs `body`, with a connection to it."""

    def __init__(self, body: Callable[[Connection], object]) -> None:
        self.connection, theirs = Pipe()
        self._status: int | None = None
        flush_output()
        # A handler of ours that raised in the child would unwind it into our callers.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, _ENDING_SIGNALS)
        try:
            # Python and JAX warn of their other threads, which no child relies on.
            with warnings.catch_warnings(action="ignore"):
                self.pid = os.fork()
            if self.pid == 0:
                self.connection.close()
                _be_child(body, theirs)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            theirs.close()

    def send(self, message: object) -> None:
        """If the child is dead, `receive` says so."""
        with contextlib.suppress(OSError):
            self.connection.send(message)

    def has_ended(self) -> bool:
        return self._reap(os.WNOHANG)

    def is_ready(self, timeout: float = 0) -> bool:
        """Whether `receive` would not wait. A grandchild may keep the connection open."""
        return self.connection.poll(timeout) or self.has_ended()

    def receive(self) -> Any:
        """The next message. Raises `Died`."""
        while not self.is_ready(POLL_SECONDS):
            pass
        with contextlib.suppress(EOFError, OSError):
            if self.connection.poll():
                return self.connection.recv()
        self.end()
        code = os.waitstatus_to_exitcode(self._status or 0)
        if code >= 0:
            raise Died(f"exited with status {code}")
        raise Died(f"died of signal {-code} ({signal.strsignal(-code)})")

    def send_signal(self, number: int) -> None:
        if self._status is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def end(self, number: int = signal.SIGKILL) -> None:
        """Signals the child, and waits for it."""
        self.send_signal(number)
        self._reap(0)
        self.connection.close()

    def _reap(self, options: int) -> bool:
        if self._status is None:
            try:
                pid, status = os.waitpid(self.pid, options)
                self._status = status if pid else None
            except ChildProcessError:  # This process ignores SIGCHLD.
                self._status = 0
        return self._status is not None


def _be_child(body: Callable[[Connection], object], connection: Connection) -> NoReturn:
    status = 1
    try:
        # The parent's garbage is for the parent to finalise.
        gc.freeze()
        faulthandler.disable()
        signal.set_wakeup_fd(-1)
        # A kernel that hangs would never reach a handler written in Python.
        for number in (*_ENDING_SIGNALS, signal.SIGCHLD):
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _ENDING_SIGNALS)
        body(connection)
        status = 0
    except (EOFError, ConnectionError):
        pass
    except BaseException:
        traceback.print_exc()
    finally:
        flush_output()
        os._exit(status)


def end_with_parent() -> None:
    """On Linux, has this process killed when the thread that forked it ends."""
    if sys.platform == "linux":
        _libc.prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))


def flush_output() -> None:
    """Flushes Python's buffers and C's, so that a fork does not write them again or lose them."""
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()
    _libc.fflush(None)
