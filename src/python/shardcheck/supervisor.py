"""The process between a caller and the worker that runs its jobs.

It runs no job itself. So it can time one, replace a worker that has died, and clean up after a
caller that was killed, whatever the kernel does.
"""

import contextlib
import functools
import os
import shutil
import signal
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from typing import Literal, NoReturn, TypeAlias

from shardcheck import _core, jobs, processes
from shardcheck.messages import printable
from shardcheck.processes import POLL_SECONDS, Child, Died
from shardcheck.retries import Attempt

# The method of `JobSink` to call, with the results' JSON or with the reason.
Outcome: TypeAlias = tuple[Literal["finished", "failed", "refused"], str]

# Without a time limit, a job may run for as long as it starts a call this often. A limit on the
# whole would lose a long search's results on a busy machine.
_STALL_SECONDS = 300
# A call that takes this share of the limit is taken to hang.
_HANG_SHARE = 0.1
_LEAST_HANG_SECONDS = 0.5


@dataclass(frozen=True)
class Setup:
    """What all jobs of a run share."""

    imports: tuple[str, ...]
    # To be imported before the clock starts.
    modules: tuple[str, ...]
    time_limit: int | None
    log_level: str = field(default_factory=_core.log_level)


class _Late(Exception):
    def __init__(self, why: str, hung: bool) -> None:
        super().__init__(why)
        self.hung = hung


def supervise(setup: Setup, caller_pid: int, caller: Connection) -> None:
    """Sends None when it is ready, and then the `Outcome` of each job that it is sent."""
    # Signals to the caller's process group are for the caller to act on.
    os.setsid()
    _core.set_log_level(setup.log_level)
    jobs.preload(setup.modules)
    from shardcheck.pytorch.operators import warm_up

    warm_up()
    _Supervisor(setup, caller_pid).serve(caller)


class _Supervisor:
    def __init__(self, setup: Setup, caller_pid: int) -> None:
        self._setup = setup
        self._limit = setup.time_limit or _STALL_SECONDS
        self._caller_pid = caller_pid
        self._note = _core.Note.shared()
        self._worker: Child | None = None
        self._folder: str | None = None

    def serve(self, caller: Connection) -> None:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda *_: self._exit())
        try:
            self._folder = processes.scratch_folder = tempfile.mkdtemp(prefix="shardcheck-")
            caller.send(None)
            while True:
                while not caller.poll(POLL_SECONDS):
                    self._end_with_caller()
                caller.send(self._run(caller.recv()))
        except (EOFError, ConnectionError):
            pass
        finally:
            self._clean_up()

    def _run(self, text: str) -> Outcome:
        attempt = Attempt(text)
        last_start = time.monotonic() + 2 * self._limit
        has_hung = False
        while True:
            try:
                outcome = self._try(attempt, has_hung)
            except Died as death:
                why, hung, is_call_s_fault = f"the worker {death}", False, True
            except _Late as late:
                why, hung, is_call_s_fault = str(late), True, late.hung
            else:
                # What it has cached lacks the calls that it left out.
                if not attempt.is_first:
                    self._end_worker()
                return outcome
            self._end_worker()
            has_hung |= hung
            call, stage = self._note.call, self._note.stage
            why += f" while running {call}" if call else ""
            may_go_on = is_call_s_fault and time.monotonic() < last_start
            if not (may_go_on and attempt.learn(why, call, stage, hung)):
                return "failed", why
            _core.log_debug(f"{attempt.label}: {why}; trying again without {attempt.left_out}")

    def _try(self, attempt: Attempt, has_hung: bool) -> Outcome:
        """Raises `Died` or `_Late`. Once a call has hung, no other gets the whole time limit."""
        self._note.clear()
        worker = self._ready_worker()
        worker.send(attempt)
        patience = max(self._limit * _HANG_SHARE, _LEAST_HANG_SECONDS)
        start = last_run = time.monotonic()
        runs = 0
        while not worker.is_ready(POLL_SECONDS):
            self._end_with_caller()
            now = time.monotonic()
            if self._note.runs != runs:
                runs, last_run = self._note.runs, now
            hangs = runs > 0 and now - last_run > patience
            if self._setup.time_limit and now - start > self._limit:
                raise _Late(f"the job passed its time limit of {self._limit} s", hangs)
            if now - last_run > self._limit:
                raise _Late(f"the job stalled for {self._limit} s", hangs)
            if hangs and has_hung:
                raise _Late(f"the worker hung for {patience:g} s", hangs)
        outcome: Outcome = worker.receive()
        return outcome

    def _ready_worker(self) -> Child:
        # One that died between jobs is no fault of the next.
        if self._worker is None or self._worker.is_ready():
            self._end_worker()
            self._worker = Child(functools.partial(_work, self._setup.imports, self._note))
            _core.log_debug(f"started the worker process {self._worker.pid}")
            while not self._worker.is_ready(POLL_SECONDS):
                self._end_with_caller()
            self._worker.receive()
        return self._worker

    def _end_worker(self) -> None:
        if self._worker is not None:
            _core.log_debug(f"ending the worker process {self._worker.pid}")
            # With it go gloo's ranks, and whatever a kernel has started.
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._worker.pid, signal.SIGKILL)
            self._worker.end()
            self._worker = None

    def _end_with_caller(self) -> None:
        if os.getppid() != self._caller_pid:
            self._exit()

    def _clean_up(self) -> None:
        self._end_worker()
        if self._folder is not None:
            shutil.rmtree(self._folder, ignore_errors=True)

    def _exit(self) -> NoReturn:
        self._clean_up()
        os._exit(0)


def _work(imports: tuple[str, ...], note: _core.Note, supervisor: Connection) -> None:
    os.setpgid(0, 0)
    processes.end_with_parent()
    warnings.simplefilter("ignore")
    # What kernels print must stay out of a report on stdout.
    os.dup2(2, 1)
    _core.detach_log_from_stderr()
    stderr, nowhere = os.dup(2), os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    sys.stdout = sys.stderr = open(stderr, "w", buffering=1, errors="backslashreplace")  # noqa: SIM115
    kernels = functools.cache(functools.partial(jobs.torch_kernels, imports))
    # The job will report it.
    with contextlib.suppress(_core.InputError):
        kernels()
    supervisor.send(None)
    while True:
        attempt: Attempt = supervisor.recv()
        # MKL, gmp and glibc complain of the odd calls that PyTorch's own kernels are given.
        is_noisy = jobs.runs_pytorch_s_own_kernel(attempt.text)
        for descriptor in (1, 2):
            os.dup2(nowhere if is_noisy else stderr, descriptor)
        _core.set_witness(note, attempt.crashes, attempt.empty_shards is not None)
        outcome = _outcome_of(attempt.job(), kernels, note)
        processes.flush_output()
        supervisor.send(outcome)


def _outcome_of(text: str, kernels: Callable[[], _core.Registry], note: _core.Note) -> Outcome:
    try:
        return "finished", jobs.run(text, kernels())
    except _core.InputError as error:
        return "refused", printable(str(error))
    except BaseException as error:
        call = f" while running {note.call}" if note.call else ""
        return "failed", printable(f"the job raised {error!r}{call}")
