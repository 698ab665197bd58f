"""Jobs in worker processes, so that a kernel's crash or hang costs one job."""

import ctypes
import multiprocessing
import os
import queue
import signal
import warnings
from collections.abc import Sequence
from concurrent.futures import Future
from concurrent.futures.process import BrokenProcessPool
from types import TracebackType
from typing import Protocol, Self, TypeVar

from pebble import ProcessExpired, ProcessPool

from shardcheck import _core, jobs
from shardcheck.processes import end_with_parent

T = TypeVar("T")

_NOTE_BYTES = 1024
_POLL_SECONDS = 0.1

# In a worker: one note for each job, which says what call it last ran.
_notes: memoryview


class Sink(Protocol):
    """Takes each job's outcome, by the job's position."""

    def started(self) -> None: ...
    def finished(self, job: int, results: str) -> None: ...
    def failed(self, job: int, why: str) -> None: ...
    def refused(self, job: int, why: str) -> None: ...
    def stopped(self) -> bool: ...


class Workers:
    """Runs any of `texts`, which are jobs on PyTorch's kernels. Processes start on first use."""

    def __init__(
        self, texts: Sequence[str], imports: Sequence[str], count: int, time_limit: float
    ) -> None:
        self._texts = list(texts)
        self._imports = tuple(imports)
        self._directory = os.getcwd()
        self._count = count
        self._time_limit = time_limit
        # Kernels log their warnings to stderr, once for each odd trial.
        os.environ.setdefault("TORCH_CPP_LOG_LEVEL", "ERROR")
        # A worker that replaces a dead one is forked with the imports already done.
        self._context = multiprocessing.get_context("forkserver")
        self._context.set_forkserver_preload([__name__, *jobs.modules_for(texts)])
        self._notes = self._context.RawArray(ctypes.c_char, _NOTE_BYTES * max(len(texts), 1))
        self._pool: ProcessPool | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.close()

    def close(self) -> None:
        if self._pool is not None:
            self._pool.stop()
            self._pool.join()
            self._pool = None

    def run(self, positions: Sequence[int], sink: Sink) -> None:
        """Returns when the sink has heard of each job, or is stopped."""
        waiting = set(positions)
        started = False
        while waiting and not sink.stopped():
            count = len(waiting)
            try:
                pool = self._ready_pool(sink)
                if not started:
                    sink.started()
                    started = True
                self._drain(pool, waiting, sink)
            except BrokenProcessPool as error:
                # A worker died between jobs. The first job takes the blame only if none finished.
                self.close()
                if len(waiting) == count and not sink.stopped():
                    sink.failed(min(waiting), f"no worker process could run the job: {error}")
                    waiting.remove(min(waiting))

    def _ready_pool(self, sink: Sink) -> ProcessPool:
        if self._pool is None:
            self._pool = ProcessPool(
                self._count,
                initializer=_prepare,
                initargs=(self._notes, self._imports, self._directory),
                context=self._context,
            )
            ready: queue.SimpleQueue[Future[int]] = queue.SimpleQueue()
            self._pool.schedule(os.getpid).add_done_callback(ready.put)
            if probe := _take(ready, sink):
                probe.result()
        return self._pool

    def _drain(self, pool: ProcessPool, waiting: set[int], sink: Sink) -> None:
        done: queue.SimpleQueue[Future[str]] = queue.SimpleQueue()
        positions: dict[Future[str], int] = {}

        def schedule(job: int) -> None:
            arguments = (job, self._texts[job], self._imports)
            future = pool.schedule(_work, arguments, timeout=self._time_limit or None)
            positions[future] = job
            future.add_done_callback(done.put)

        for job in sorted(waiting):
            schedule(job)
        while waiting and (finished := _take(done, sink)):
            job = positions.pop(finished)
            if isinstance(crash := finished.exception(), ProcessExpired) and (
                text := jobs.after_crash(self._texts[job], self._describe(job, crash))
            ):
                self._texts[job] = text
                schedule(job)
                continue
            self._deliver(job, finished, sink)
            waiting.remove(job)

    def _deliver(self, job: int, future: Future[str], sink: Sink) -> None:
        match future.exception():
            case None:
                sink.finished(job, future.result())
            case BrokenProcessPool() as error:
                raise error
            case _core.InputError() as error:
                sink.refused(job, str(error))
            case TimeoutError():
                limit = f"the job passed its time limit of {self._time_limit:g} s"
                sink.failed(job, limit + self._last_call(job))
            case ProcessExpired() as crash:
                sink.failed(job, self._describe(job, crash))
            case error:
                sink.failed(job, f"the job raised {error!r}{self._last_call(job)}")

    def _describe(self, job: int, crash: ProcessExpired) -> str:
        return f"the worker {_fate(crash.exitcode)}{self._last_call(job)}"

    def _last_call(self, job: int) -> str:
        note = bytes(_note_of(memoryview(self._notes), job)).partition(b"\0")[0]
        return f" while running {note.decode(errors='replace')}" if note else ""


def _take(items: queue.SimpleQueue[T], sink: Sink) -> T | None:
    """The next item, or None once the sink is stopped and none is left."""
    while True:
        stopped = sink.stopped()
        try:
            return items.get(block=not stopped, timeout=_POLL_SECONDS)
        except queue.Empty:
            if stopped:
                return None


def _fate(exit_code: int) -> str:
    if exit_code >= 0:
        return f"exited with status {exit_code}"
    return f"died of signal {-exit_code} ({signal.strsignal(-exit_code)})"


def _note_of(notes: memoryview, job: int) -> memoryview:
    return notes.cast("B")[job * _NOTE_BYTES : (job + 1) * _NOTE_BYTES]


def _prepare(
    notes: "ctypes.Array[ctypes.c_char]", imports: tuple[str, ...], directory: str
) -> None:
    from shardcheck.pytorch.operators import warm_up

    end_with_parent()
    global _notes
    _notes = memoryview(notes)
    # A kernel that hangs would never reach a handler written in Python.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    # What kernels print must stay out of a report on stdout.
    os.dup2(2, 1)
    warnings.simplefilter("ignore")
    os.chdir(directory)
    jobs.torch_kernels(imports)
    warm_up()


def _work(job: int, text: str, imports: tuple[str, ...]) -> str:
    _core.set_witness(_note_of(_notes, job))
    return _core.run_job(text, jobs.torch_kernels(imports))
