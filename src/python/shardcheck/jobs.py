"""Running one job, given as JSON, in this process."""

import functools
import importlib.util
import json
import os
import warnings
from collections.abc import Iterable
from contextlib import AbstractContextManager

from shardcheck import _core
from shardcheck.imports import load_all


def require_torch() -> None:
    if importlib.util.find_spec("torch") is None:
        raise _core.InputError("this needs PyTorch: pip install 'shardcheck[torch]'")
    # Kernels that are called directly log their warnings, once for each odd trial.
    os.environ.setdefault("TORCH_CPP_LOG_LEVEL", "ERROR")


@functools.cache
def torch_kernels(imports: tuple[str, ...]) -> _core.Registry:
    """PyTorch's operators, with those that `imports` define. Raises `InputError`."""
    require_torch()
    from shardcheck.pytorch.operators import torch_registry

    load_all(imports)
    return torch_registry()


def modules_for(texts: Iterable[str]) -> list[str]:
    """What these jobs would import, for a worker to load before the clock starts."""
    modules = {"shardcheck.pytorch.operators"}
    for job in map(json.loads, texts):
        if "args" not in job:
            modules.add("shardcheck.pytorch.samples.sampler")
        if job["op"].startswith("aten.") and "args" not in job:
            modules.add("torch.testing._internal.common_methods_invocations")
        if job["kind"].startswith("audit"):
            # DTensor imports Dynamo when it first infers a shape.
            modules.update(("shardcheck.dtensor.subject", "torch._dynamo"))
    return sorted(modules)


def no_warnings() -> AbstractContextManager[object]:
    """Trials overflow and divide by zero on purpose, and a warning made an error would refute."""
    return warnings.catch_warnings(action="ignore")


def run(text: str, registry: _core.Registry) -> str:
    """The job's results as JSON. Raises `InputError` if it does not suit its operator."""
    with no_warnings():
        return _core.run_job(text, registry)
