"""The `shardcheck` command: the C++ CLI, with what only Python can give it."""

import contextlib
import importlib.util
import os
import signal
import sys
from collections.abc import Sequence

from shardcheck import _core, jobs
from shardcheck.messages import printable, quieten_pytorch
from shardcheck.values import Call
from shardcheck.workers import Workers, needs_fresh_interpreter, setup_for


class PythonHost(_core.Host):
    """Imports PyTorch only for a command that uses its kernels."""

    def torch_registry(self, imports: Sequence[str]) -> _core.Registry:
        return jobs.torch_kernels(tuple(imports))

    def audited_registry(self, imports: Sequence[str]) -> _core.Registry:
        kernels = self.torch_registry(imports)
        from shardcheck.dtensor.operators import audited_registry

        return audited_registry(kernels)

    def versions(self) -> dict[str, str]:
        names = ["torch"] + ["transformers"] * ("shardcheck.huggingface" in sys.modules)
        return {name: str(importlib.import_module(name).__version__) for name in names}

    def module_files(self) -> list[str]:
        # Some of PyTorch's modules make up any attribute that they are asked for.
        files = (
            getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())
        )
        return [printable(file) for file in files if isinstance(file, str)]

    def examples(self, op: str) -> list[Call]:
        from shardcheck.pytorch.samples.sampler import declared_examples

        return declared_examples.get(op, [])

    def audited_operators(self) -> list[str]:
        from shardcheck.dtensor.operators import audited_operators

        return audited_operators()

    def leading_operators(self) -> list[str]:
        from shardcheck.dtensor.operators import leading_operators

        return leading_operators()

    def models(self, patterns: Sequence[str]) -> list[str]:
        if importlib.util.find_spec("transformers") is None:
            raise _core.InputError("models needs transformers: pip install 'shardcheck[models]'")
        from shardcheck.huggingface.job import sources_for

        return sources_for(patterns)

    def run_jobs(self, batch: _core.Batch, sink: _core.JobSink) -> None:
        setup = setup_for(batch, batch.jobs)
        fresh_in = os.getcwd() if needs_fresh_interpreter(setup) else None
        with contextlib.closing(Workers(setup, batch.workers, fresh_in)) as workers:
            for job, (kind, text) in workers.outcomes(batch.jobs, sink.stopped, sink.started):
                getattr(sink, kind)(job, text)


def main() -> int:
    # Python's handler would wait for the C++ to return. The CLI sets its own while jobs run.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    quieten_pytorch()
    return _core.run_cli(sys.argv[1:], PythonHost())
