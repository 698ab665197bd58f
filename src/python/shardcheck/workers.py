"""Jobs in worker processes, so that a kernel's crash or hang costs one case."""

import collections
import contextlib
import functools
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from multiprocessing.connection import Connection, wait

from shardcheck import _core, jobs
from shardcheck.messages import quieten_pytorch
from shardcheck.processes import POLL_SECONDS, Child, Died
from shardcheck.pytorch.threads.lock import exclusively
from shardcheck.supervisor import Outcome, Setup, supervise

# Its arguments are the pickled function to run, a connection's descriptor, and `sys.path`.
_FRESH_START = """\
import pickle, sys
from multiprocessing.connection import Connection
sys.path[:] = sys.argv[3:]
pickle.loads(bytes.fromhex(sys.argv[1]))(Connection(int(sys.argv[2])))
"""


class JobFailed(Exception):
    """A job crashed its worker or ran out of time."""


def setup_for(run: _core.Plan | _core.Batch, texts: Iterable[str]) -> Setup:
    """What workers need for the jobs `texts` of a run."""
    return Setup(tuple(run.imports), jobs.modules_for(texts), run.time_limit)


class Workers:
    """Up to `count` workers for jobs on PyTorch's kernels. They start on first use.

    They are forks of this process, and so have the operators and rules that it has defined. Given
    `fresh_in`, they are new interpreters in that directory, which load `setup.imports` alone.
    """

    def __init__(self, setup: Setup, count: int = 1, fresh_in: str | None = None) -> None:
        self._setup = setup
        self._count = count
        self._fresh_in = fresh_in
        # Each supervisor, and whether it has yet said that it is ready.
        self._supervisors: dict[Child, bool] = {}

    def close(self) -> None:
        for supervisor in self._supervisors:
            supervisor.send_signal(signal.SIGTERM)
        while self._supervisors:
            self._supervisors.popitem()[0].end(signal.SIGTERM)

    def result(self, text: str, stopped: Callable[[], bool] = lambda: False) -> str:
        """The results of one job, as JSON. Raises `JobFailed` or `InputError`."""
        kind, answer = dict(self.outcomes([text], stopped)).get(
            0, ("failed", "the run was stopped")
        )
        if kind != "finished":
            raise JobFailed(answer) if kind == "failed" else _core.InputError(answer)
        return answer

    def outcomes(
        self,
        texts: Sequence[str],
        stopped: Callable[[], bool],
        started: Callable[[], None] = lambda: None,
    ) -> Iterator[tuple[int, Outcome]]:
        """Each job's position and outcome as it ends. Calls `started` once a worker is ready."""
        waiting = collections.deque(range(len(texts)))
        running: dict[Child, int] = {}

        def collect() -> Iterator[tuple[int, Outcome]]:
            for supervisor in [supervisor for supervisor in running if supervisor.is_ready()]:
                if outcome := self._receive(supervisor):
                    yield running.pop(supervisor), outcome
                    continue
                if not any(self._supervisors.values()):
                    started()
                self._supervisors[supervisor] = True
                supervisor.send(texts[running[supervisor]])

        try:
            while (waiting or running) and not stopped():
                while waiting and len(running) < self._count:
                    supervisor = self._idle(running)
                    running[supervisor] = waiting.popleft()
                    if self._supervisors[supervisor]:
                        supervisor.send(texts[running[supervisor]])
                wait([supervisor.connection for supervisor in running], POLL_SECONDS)
                yield from collect()
            yield from collect()
        finally:
            if running:
                self.close()

    def _receive(self, supervisor: Child) -> Outcome | None:
        """None if it has just started, and is ready for its job."""
        try:
            outcome: Outcome | None = supervisor.receive()
        except Died as death:
            del self._supervisors[supervisor]
            return "failed", f"the worker's supervisor {death}"
        return outcome

    def _idle(self, running: Mapping[Child, int]) -> Child:
        for supervisor in self._supervisors.keys() - running.keys():
            if not supervisor.has_ended():
                return supervisor
            supervisor.end()
            del self._supervisors[supervisor]
        body = functools.partial(supervise, self._setup, os.getpid())
        # No other thread of ours may be halfway through an import or a run of ranks.
        with exclusively():
            if self._fresh_in is None:
                jobs.preload(self._setup.modules)
                supervisor = Child(body)
            else:
                supervisor = Child(functools.partial(_exec_interpreter, body, self._fresh_in))
        self._supervisors[supervisor] = False
        return supervisor


def _exec_interpreter(body: object, directory: str, connection: Connection) -> None:
    os.chdir(directory)
    quieten_pytorch()
    os.set_inheritable(connection.fileno(), True)
    arguments = [pickle.dumps(body).hex(), str(connection.fileno()), *sys.path]
    os.execv(sys.executable, [sys.executable, "-c", _FRESH_START, *arguments])


def needs_fresh_interpreter(setup: Setup, script_job: str | None = None) -> bool:
    """Whether workers should be new interpreters. Otherwise they are forks, which start sooner.

    A fork lacks the threads that an `--import` may have started, and may lack autograd. A new
    interpreter lacks whatever a calling script has defined. So the command takes one in both cases,
    but `script_job`, a job of `shardcheck.run`, only if its kernel might wait for such a thread.
    """
    if not setup.imports:
        return False
    if script_job is None:
        return _fork_lacks_threads() or not fork_has_autograd()
    return _fork_lacks_threads() and not jobs.runs_pytorch_s_own_kernel(script_job)


def _fork_lacks_threads() -> bool:
    """Whether a user's kernel might wait in a fork for a thread that only this process has."""
    threads = [
        thread for thread in threading.enumerate() if not isinstance(thread, threading.Timer)
    ]
    return len(threads) > 1 or "jax" in sys.modules


def fork_has_autograd() -> bool:
    """Once a process with an accelerator has run a backward pass, PyTorch refuses one in a fork."""
    import torch

    if torch.accelerator.current_accelerator() is None:
        return True

    def differentiate(parent: Connection) -> None:
        with contextlib.suppress(RuntimeError), torch.inference_mode(False), torch.enable_grad():
            torch.ones((), requires_grad=True, device="cpu").clone().backward()
            parent.send(None)

    with exclusively():
        child = Child(differentiate)
    try:
        child.receive()
    except Died:
        return False
    finally:
        child.end()
    return True
