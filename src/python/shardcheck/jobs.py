"""Running one job, given as JSON, in this process."""

import contextlib
import importlib.util
import json
import re
import sys
from collections.abc import Iterable

from shardcheck import _core
from shardcheck.imports import load_all
from shardcheck.messages import quietly, without_logging

# `custom_op` imports it on the first call, and so do the meta kernels that vet empty shards.
_NEEDS_DYNAMO = re.compile(r"(?!aten\.|prims\.)|aten\.native_|.*_backward")


def require_torch() -> None:
    if importlib.util.find_spec("torch") is None:
        raise _core.InputError("this needs PyTorch: pip install 'shardcheck[torch]'")


def torch_kernels(imports: tuple[str, ...]) -> _core.Registry:
    """PyTorch's operators as of now, with those that `imports` define. Raises `InputError`."""
    require_torch()
    from shardcheck.pytorch.operators import torch_registry

    load_all(imports)
    return torch_registry()


def modules_for(texts: Iterable[str]) -> tuple[str, ...]:
    """What these jobs would import, for a worker to load before the clock starts."""
    modules = {"shardcheck.pytorch.operators"}
    for job in map(json.loads, texts):
        if job["kind"] == "models":
            modules.update(("shardcheck.huggingface.job", "torch._dynamo"))
        if job["op"].startswith("aten.") and "args" not in job:
            modules.add("torch.testing._internal.common_methods_invocations")
        if _NEEDS_DYNAMO.match(job["op"]):
            modules.add("torch._dynamo")
        if job["kind"].startswith("audit"):
            # DTensor imports Dynamo when it first infers a shape.
            modules.update(("shardcheck.dtensor.operators", "torch._dynamo"))
    return tuple(sorted(modules))


def preload(modules: Iterable[str]) -> None:
    """One that fails to import is left for the job to report."""
    from shardcheck.pytorch.samples.capture import reproducibly

    for name in modules:
        if name not in sys.modules:
            # PyTorch's test modules seed its generators, and log that they find no GPU.
            with reproducibly(), without_logging(), contextlib.suppress(ImportError):
                importlib.import_module(name)


def runs_pytorch_s_own_kernel(text: str) -> bool:
    return bool(json.loads(text)["op"].startswith(("aten.", "prims.", "redistribute")))


def run(text: str, registry: _core.Registry) -> str:
    """The job's results as JSON. Raises `InputError` if it does not suit its operator."""
    fields = json.loads(text)
    if fields["kind"] == "models":
        from shardcheck.huggingface import job

        return job.run(text)
    if fields["kind"].startswith("audit"):
        from shardcheck.dtensor.launcher import start_launcher
        from shardcheck.dtensor.operators import audited_registry

        if "confirm" in fields.get("options", {}):
            start_launcher(registry)
        registry = audited_registry(registry)
    return quietly(lambda: _core.run_job(text, registry))
