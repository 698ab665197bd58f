"""A thread for each rank, of which one runs at a time. The turn passes only where a rank waits."""

import collections
import contextlib
import ctypes
import queue
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NoReturn, TypeVar

from shardcheck.functions.ranks import RankError, Unsupported
from shardcheck.pytorch.threads import state
from shardcheck.pytorch.threads.lock import RankThread

T = TypeVar("T")

# How long an interrupted rank may stay in compiled code before it is left to end on its own.
_GRACE_SECONDS = 2.0
# How often the scheduling thread wakes to look for a Ctrl-C.
_WAKE_SECONDS = 0.1


class DeadlockError(Exception):
    """No rank can go on."""


class _Stopped(BaseException):
    """Unwinds a rank whose run has failed. The user's `except Exception` lets it pass."""


@dataclass(frozen=True)
class Wait:
    # The ranks that have yet to do their part.
    awaited: Callable[[], Collection[int]]
    describe: Callable[[], str]
    # "blocking" is `work.wait()`. "poll" is `work.is_completed()`, which returns once no other rank
    # can run. "early" is where only a simulated rank must wait, as in `work.get_future()`, so a
    # deadlock there refutes nothing.
    kind: Literal["blocking", "poll", "early"] = "blocking"


@dataclass(eq=False)
class _Rank:
    number: int
    thread: RankThread
    # True gives it the turn, and False ends its thread.
    inbox: queue.SimpleQueue[bool]
    task: Callable[[], Any] | None = None
    wait: Wait | None = None
    result: Any = None
    globals: state.State = ()


class Scheduler:
    """The thread that calls `run` hands out the turns, so Ctrl-C reaches it."""

    def __init__(self, count: int) -> None:
        self._ranks: list[_Rank] = []
        self._running: _Rank | None = None
        self._handed_back: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._failure: BaseException | None = None
        for number in range(count):
            thread = RankThread(
                target=self._serve, args=(number,), name=f"rank {number}", daemon=True
            )
            self._ranks.append(_Rank(number, thread, queue.SimpleQueue()))
            thread.start()
        self._is_closed = False

    @property
    def is_open(self) -> bool:
        """Whether the threads can run again: not after an interrupt, nor in a forked process."""
        return not self._is_closed and self._ranks[0].thread.is_alive()

    def run(self, tasks: Sequence[Callable[[], T]]) -> list[T]:
        """What each rank's task returns. Raises the run's first failure."""
        callers = state.capture()
        self._failure = None
        for rank, task in zip(self._ranks, tasks, strict=True):
            rank.task, rank.result, rank.globals = task, None, state.copy_for_rank(callers)
        try:
            self._schedule()
        except BaseException:
            self.close()
            raise
        finally:
            # Keep rank 0's random state, so that the next run draws new numbers.
            state.install(state.with_generators_of(self._ranks[0].globals, callers))
        if self._failure is not None:
            raise self._failure
        return [rank.result for rank in self._ranks]

    def wait(self, wait: Wait) -> None:
        """Called by the rank that has the turn. Others run until it need wait no more."""
        rank = self._running
        if self._failure is None and rank is not None and wait.awaited():
            rank.wait = wait
            self._handed_back.put(None)
            rank.inbox.get()
            rank.wait = None
        if self._failure is not None:
            raise _Stopped

    def fail(self, failure: Exception) -> NoReturn:
        """Ends the run, whatever the calling rank's code catches."""
        self._failure = self._failure or failure
        raise _Stopped

    def close(self) -> None:
        self._is_closed = True
        self._failure = self._failure or _Stopped()
        if (running := self._running) is not None:
            ctypes.pythonapi.PyThreadState_SetAsyncExc(
                ctypes.c_ulong(running.thread.ident or 0), ctypes.py_object(_Stopped)
            )
        for rank in sorted(self._ranks, key=lambda rank: rank is not running):
            if rank.wait is not None and rank is not running:
                state.install(rank.globals)
            # It may be in a wait, which takes one message, and its loop takes the other.
            rank.inbox.put(False)
            rank.inbox.put(False)
            rank.thread.join(_GRACE_SECONDS)
        self._running = None

    def _schedule(self) -> None:
        line = collections.deque(self._ranks)
        while line and self._failure is None:
            ready = (rank for rank in line if rank.wait is None or not rank.wait.awaited())
            polling = (rank for rank in line if rank.wait and rank.wait.kind == "poll")
            if rank := next(ready, None) or next(polling, None):
                line.remove(rank)
                self._resume(rank)
                if rank.wait is not None:
                    line.append(rank)
            else:
                self._failure = self._deadlock()
        for rank in line:
            if rank.wait is not None:
                self._resume(rank)

    def _resume(self, rank: _Rank) -> None:
        state.install(rank.globals)
        self._running = rank
        rank.inbox.put(True)
        while self._running is not None:
            # A Ctrl-C that comes just as this thread goes to sleep does not wake it.
            with contextlib.suppress(queue.Empty):
                self._running = self._handed_back.get(timeout=_WAKE_SECONDS)
        rank.globals = state.capture()

    def _serve(self, number: int) -> None:
        rank = self._ranks[number]
        with contextlib.suppress(_Stopped):
            while rank.inbox.get() and rank.task is not None:
                try:
                    rank.result = rank.task()
                except Exception as error:
                    self._failure = self._failure or RankError(number, error)
                except BaseException as error:
                    self._failure = self._failure or error
                rank.task = None
                self._handed_back.put(None)

    def _deadlock(self) -> Exception:
        waits = {rank.number: rank.wait for rank in self._ranks if rank.wait is not None}
        lines = "".join(
            f"\n  rank {rank} waits in {waits[rank].describe()}"
            if rank in waits
            else f"\n  rank {rank} has returned"
            for rank in range(len(self._ranks))
        )
        if any(wait.kind == "early" and waits.keys() & wait.awaited() for wait in waits.values()):
            return Unsupported(
                "a simulated rank waits where it asks for a future, or keeps asking whether a call"
                f" is complete, and here a real rank might go on:{lines}"
            )
        return RankError(None, DeadlockError(f"no rank can go on:{lines}"))
