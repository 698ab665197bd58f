"""The jobs of `shardcheck.run`, which each thread of an executor passes on to a worker."""

import contextlib
import functools
import os
import threading
import uuid
from dataclasses import dataclass, field

from shardcheck import _core, jobs
from shardcheck.pytorch.threads.lock import exclusively
from shardcheck.supervisor import Setup
from shardcheck.workers import Workers, fork_has_autograd, needs_fresh_interpreter

# An executor's process is not told that a run is over, so a worker waits this long for another job.
_LINGER_SECONDS = 1.0

# The workers that wait for a job, each with its run, whether it is a new interpreter, and the timer
# that will end it. `pop` is atomic, so the thread that pops an entry owns those workers.
_idle: dict[Workers, tuple[uuid.UUID, bool, threading.Timer]] = {}


@dataclass
class IsolatedRun:
    """Runs a job in a worker, and returns the results' JSON. It can be pickled."""

    setup: Setup
    id: uuid.UUID = field(default_factory=uuid.uuid4)
    is_over: bool = False

    def __call__(self, text: str) -> str:
        """Raises `JobFailed` or `InputError`."""
        with exclusively():
            registry = _registry_for(self.id, self.setup.imports)
        if needs_fresh_interpreter(self.setup, text):
            # It refuses an operator that the script itself has defined, which then goes to a fork.
            with contextlib.suppress(_core.InputError):
                return self._run(text, self._take_idle(fresh=True), fresh=True)
        if (idle := self._take_idle(fresh=False)) is None:
            with exclusively():
                if not fork_has_autograd():
                    return jobs.run(text, registry)
        return self._run(text, idle, fresh=False)

    def _run(self, text: str, idle: Workers | None, fresh: bool) -> str:
        workers = idle or Workers(self.setup, fresh_in=os.getcwd() if fresh else None)
        try:
            return workers.result(text, lambda: self.is_over)
        finally:
            timer = threading.Timer(_LINGER_SECONDS, _end_if_idle, [workers])
            timer.daemon = True
            _idle[workers] = self.id, fresh, timer
            timer.start()
            if self.is_over:
                self.close()

    def close(self) -> None:
        """Ends the run's workers in this process. Busy ones are ended by their threads."""
        self.is_over = True
        while workers := self._take_idle(fresh=False) or self._take_idle(fresh=True):
            workers.close()

    def _take_idle(self, fresh: bool) -> Workers | None:
        for workers, (run, is_fresh, _) in _idle.copy().items():
            if (run, is_fresh) == (self.id, fresh) and (taken := _idle.pop(workers, None)):
                taken[-1].cancel()
                return workers
        return None


@functools.lru_cache(maxsize=1)
def _registry_for(run: uuid.UUID, imports: tuple[str, ...]) -> _core.Registry:
    """Loads a run's imports and operators once in each process, for its forks to inherit."""
    return jobs.torch_kernels(imports)


def _end_if_idle(workers: Workers) -> None:
    if _idle.pop(workers, None):
        workers.close()
