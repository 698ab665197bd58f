"""`check_parallel`. It imports PyTorch only when it is called."""

import json
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from shardcheck import _core, jobs
from shardcheck._core import InputError
from shardcheck.api import Mesh, read_mesh
from shardcheck.report import Report
from shardcheck.values import INT64_END


def check_parallel(
    model: Callable[..., Any],
    parallelize: Callable[..., Any],
    /,
    *inputs: Any,
    mesh: Mesh | None = None,
    rule: str | None = None,
    accumulate: int = 2,
    step: bool | Callable[..., Any] | Any = False,
    context: Callable[[], AbstractContextManager[Any]] | Any = None,
    vary: bool = False,
    confirm: bool = False,
    seed: int = 0,
    trials: int = _core.DEFAULT_MODEL_TRIALS,
    rtol: float | None = None,
    atol: float | None = None,
    **kwargs: Any,
) -> Report:
    """Raises `Refuted` or `NotJudged` unless the parallel model trains as the plain `model` does.

    `parallelize(copy_of_model, device_mesh)` runs on each simulated rank, and returns what that
    rank trains. `inputs` and `kwargs` are an example for the model, and `rule` lays out its plain
    tensors and those of the result. Outputs and buffers are compared, and gradients after
    `accumulate` backward passes.

    `step=True` adds gradient clipping and a step of SGD; a function of `(module, device_mesh)`
    takes their place, and gets None for the plain model's mesh. Each rank runs its passes inside
    `context()`, such as `loss_parallel`. `vary` also tries uneven sizes and other numbers of ranks,
    and `confirm` repeats a finding on gloo processes.
    """
    __tracebackhide__ = True
    jobs.require_torch()
    import torch

    from shardcheck.parallel.training import clip_and_descend, module_of
    from shardcheck.parallel.variations import judge_varied
    from shardcheck.parallel.verdict import Request, judge

    if not callable(model) or not callable(parallelize):
        raise InputError("check_parallel takes a model, then a function of (model, device_mesh)")
    for name, number in {"seed": seed, "accumulate": accumulate}.items():
        if not isinstance(number, int) or not 0 <= number < INT64_END:
            raise InputError(f"{name} must be an integer from 0 on, not {number!r}")
    # These are common names for a model's own arguments too.
    if context is not None and not callable(context):
        kwargs["context"], context = context, None
    if not isinstance(step, bool | None) and not callable(step):
        kwargs["step"], step = step, False
    if step and not (accumulate and list(module_of(model).parameters())):
        raise InputError("a step needs a module with parameters, and at least one backward pass")
    claim = None if rule is None else _core.Rule.parse(rule)
    sizes, axes = read_mesh(mesh, claim.axes if claim else 1)
    tolerances = {name: x for name, x in {"rtol": rtol, "atol": atol}.items() if x is not None}
    request = Request(
        name=getattr(model, "__name__", type(model).__name__),
        model=model,
        parallelize=parallelize,
        args=inputs,
        kwargs=kwargs,
        mesh=sizes or (2,) * axes.count,
        axes=axes.names,
        rule=claim,
        accumulate=accumulate,
        step=step if callable(step) else clip_and_descend if step else None,
        context=context,
        confirm=confirm,
        settings={"seed": seed, "trials": trials, **tolerances},
    )
    report = _core.Report.empty("check_parallel", "python", {"torch": str(torch.__version__)}, seed)
    start = time.perf_counter()
    report.add(0, json.dumps([judge_varied(request) if vary else judge(request)]))
    report.jobs, report.seconds = 1, time.perf_counter() - start
    return Report(report).require()
