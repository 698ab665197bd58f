"""The jobs of `shardcheck.run`, which each thread of an executor passes on to a worker."""

import threading
import uuid
from dataclasses import dataclass, field

from shardcheck import _core, jobs
from shardcheck.pytorch.threads.lock import exclusively
from shardcheck.supervisor import Setup
from shardcheck.workers import Workers, fork_has_autograd

# An executor's process is not told that a run is over, so a worker waits this long for another job.
_LINGER_SECONDS = 1.0

# The workers that wait for a job, each with its run and the timer that will end it. Whoever pops
# one has it.
_idle: dict[Workers, tuple[uuid.UUID, threading.Timer]] = {}


class JobFailed(Exception):
    """A job crashed its worker or ran out of time."""


@dataclass
class IsolatedRun:
    """Called with a job, it returns the results' JSON. It can be pickled."""

    setup: Setup
    id: uuid.UUID = field(default_factory=uuid.uuid4)
    is_over: bool = False

    def __call__(self, text: str) -> str:
        """Raises `JobFailed` or `InputError`."""
        if (workers := self._take_idle()) is None:
            with exclusively():
                registry = jobs.torch_kernels(self.setup.imports)
                if not fork_has_autograd():
                    return jobs.run(text, registry)
            workers = Workers(self.setup)
        sink = _OneJob(self)
        try:
            workers.run({0: text}, sink)
        finally:
            self._leave_idle(workers)
        if isinstance(sink.outcome, Exception):
            raise sink.outcome
        return sink.outcome

    def close(self) -> None:
        """Ends the run's workers in this process. Busy ones are ended by their threads."""
        self.is_over = True
        while workers := self._take_idle():
            workers.close()

    def _take_idle(self) -> Workers | None:
        for workers, (run, _) in _idle.copy().items():
            if run == self.id and (taken := _idle.pop(workers, None)):
                taken[1].cancel()
                return workers
        return None

    def _leave_idle(self, workers: Workers) -> None:
        timer = threading.Timer(_LINGER_SECONDS, _end_if_idle, [workers])
        timer.daemon = True
        _idle[workers] = self.id, timer
        timer.start()
        if self.is_over:
            self.close()


def _end_if_idle(workers: Workers) -> None:
    if _idle.pop(workers, None):
        workers.close()


class _OneJob:
    def __init__(self, run: IsolatedRun) -> None:
        self._run = run
        self.outcome: str | Exception = JobFailed("the run was stopped")

    def started(self) -> None:
        pass

    def finished(self, job: int, results: str) -> None:
        self.outcome = results

    def failed(self, job: int, why: str) -> None:
        self.outcome = JobFailed(why)

    def refused(self, job: int, why: str) -> None:
        self.outcome = _core.InputError(why)

    def stopped(self) -> bool:
        return self._run.is_over
