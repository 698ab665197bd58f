"""The `shardcheck` command: the C++ CLI, with what only Python can give it."""

import importlib
import signal
import sys
from collections.abc import Sequence

from shardcheck import _core, jobs


class PythonHost(_core.Host):
    """Imports PyTorch only for a command that uses its kernels."""

    def torch_registry(self, imports: Sequence[str]) -> _core.Registry:
        return jobs.torch_kernels(tuple(imports))

    def versions(self) -> dict[str, str]:
        return {"torch": str(importlib.import_module("torch").__version__)}

    def audited_operators(self) -> list[str]:
        from shardcheck.dtensor.operators import audited_operators

        return audited_operators()

    def run_jobs(self, batch: _core.Batch, sink: _core.JobSink) -> None:
        from shardcheck.workers import Workers

        texts = batch.jobs
        count = min(batch.workers, len(texts))
        with Workers(texts, batch.imports, count, batch.time_limit) as workers:
            workers.run(range(len(texts)), sink)


def main() -> int:
    # Python's handler would wait for the C++ to return. The CLI sets its own while jobs run.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _core.run_cli(sys.argv[1:], PythonHost())
