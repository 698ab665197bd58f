"""`discover` and `check` for one function or operator."""

import json
import sys
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any, TypeAlias

from shardcheck import _core
from shardcheck._core import InputError
from shardcheck.batch import run_all
from shardcheck.functions.arrays import wants_gradients
from shardcheck.functions.ranks import Axes
from shardcheck.gradients import Gradients
from shardcheck.report import Report
from shardcheck.targets import FunctionOrOperator, Target, needs_mesh, resolve_target, takes_keyword
from shardcheck.values import INT64_END

# 2, (2, 4), "2x4", or with names for collectives: {"dp": 2, "tp": 4}.
Mesh: TypeAlias = int | Sequence[int] | str | Mapping[str, int]

# The default of `grad`. None will not do, since it may be meant for the target's own `grad`.
_UNSET: Any = object()


def discover(
    target: FunctionOrOperator,
    /,
    *args: Any,
    mesh: Mesh | None = None,
    vary: bool = False,
    grad: bool = _UNSET,
    partials: Sequence[str] | None = None,
    bool_partials: bool = False,
    seed: int = 0,
    trials: int = _core.DEFAULT_TRIALS,
    rtol: float | None = None,
    atol: float | None = None,
    collectives: bool | None = None,
    executor: Executor | None = None,
    **kwargs: Any,
) -> Report:
    """The rules that hold for `target(*args, **kwargs)`. Raises `NotJudged` if that cannot run.

    Arrays are examples: they give shapes and dtypes, and trials draw the values. With `vary`,
    shapes, dtypes and scalars vary too. The mesh has two ranks by default. With `grad`, a rule must
    hold for the backward pass too, and its `notes` give the placements of the `gradients`.
    """
    __tracebackhide__ = True
    sizes, axes = read_mesh(mesh, 1)
    tolerances = _tolerances(target, kwargs, rtol=rtol, atol=atol)
    backward = _grad_option(target, kwargs, grad, vary)
    resolved = resolve_target(target, args, kwargs, axes, collectives)
    gradients = (
        _gradients(resolved, args, kwargs, backward, axes, collectives) if backward else None
    )
    resolved = gradients.target if gradients and resolved.function else resolved
    if isinstance(backward, str):
        raise InputError("discover finds the gradients' placements itself; pass grad=True")
    if resolved.axes and axes.count > 1:
        raise InputError("with collectives, discover needs a 1-D mesh; check takes any")
    settings: dict[str, Any] = {"seed": seed, "trials": trials, "bool_partials": bool_partials}
    settings |= tolerances
    if partials is None and gradients:
        partials = ["sum", "avg"]  # No placement describes the gradients of the others.
    if partials is not None:
        settings["partials"] = [partials] if isinstance(partials, str) else list(partials)
    report = _judge(
        resolved,
        {"kind": "discover", "settings": settings},
        sizes,
        vary,
        not gradients and wants_gradients([args, kwargs]),
        executor,
    )
    if gradients:
        report = _judge_backward(
            report, gradients, {"seed": seed, "trials": trials, **tolerances}, executor
        )
    return report.require() if all("error" in result for result in report.results) else report


def check(
    target: FunctionOrOperator,
    /,
    *args: Any,
    rule: str | Sequence[str],
    mesh: Mesh | None = None,
    vary: bool = False,
    grad: bool | str = _UNSET,
    seed: int = 0,
    trials: int = _core.DEFAULT_TRIALS,
    rtol: float | None = None,
    atol: float | None = None,
    collectives: bool | None = None,
    executor: Executor | None = None,
    **kwargs: Any,
) -> Report:
    """Raises an `AssertionError` unless each rule holds for `target(*args, **kwargs)`.

    The error is `Refuted`, with a counterexample, or `NotJudged`. The arguments are as for
    `discover`, and the default mesh has two ranks along each of the rule's dimensions.
    A rule may be concrete, general (`S(d) -> S(d) if d not in dim`) or in JAX's factor notation.

    `grad=True` judges the backward pass too. `grad="S(0) -> S(0), P(sum)"` also states the
    placements of the outputs' cotangents and of the inputs' gradients.
    """
    __tracebackhide__ = True
    rules = [rule] if isinstance(rule, str) else list(rule)
    if not rules:
        raise InputError("there is no rule to check")
    concrete = [text for text in rules if _is_concrete(text)]
    general = [" ".join(text.split()) for text in rules if text not in concrete]
    sizes, axes = read_mesh(mesh, _core.Rule.parse(concrete[0]).axes if concrete else 1)
    tolerances = _tolerances(target, kwargs, rtol=rtol, atol=atol)
    backward = _grad_option(target, kwargs, grad, vary)
    resolved = resolve_target(target, args, kwargs, axes, collectives)
    gradients = (
        _gradients(resolved, args, kwargs, backward, axes, collectives) if backward else None
    )
    resolved = gradients.target if gradients and resolved.function else resolved
    if gradients and general:
        raise InputError(f"grad needs concrete rules, such as 'S(0) -> S(0)', not '{general[0]}'")
    settings = {"seed": seed, "trials": trials, **tolerances}
    job = {
        "kind": "check",
        "claims": [{"rule": text} for text in concrete],
        "general_rules": general,
        "settings": settings,
    }
    requires_grad = not gradients and wants_gradients([args, kwargs])
    report = _judge(resolved, job, sizes, vary, requires_grad, executor)
    if gradients:
        report = _judge_backward(report, gradients, settings, executor)
    return report.require()


def _grad_option(
    target: FunctionOrOperator, kwargs: dict[str, Any], grad: object, vary: bool
) -> bool | str:
    """One that the target takes itself, or that is neither a bool nor a rule, goes to `kwargs`."""
    if grad is _UNSET:
        return False
    if not isinstance(grad, bool | str) or takes_keyword(target, "grad"):
        kwargs["grad"] = grad
        return False
    if grad == "":
        raise InputError("grad is empty; pass True, or placements such as 'S(0) -> S(0), P(sum)'")
    if grad and vary:
        raise InputError("grad cannot be combined with vary; check each shape that matters")
    return grad


def _gradients(
    resolved: Target,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    grad: bool | str,
    axes: Axes,
    collectives: bool | None,
) -> Gradients:
    if resolved.args is None:
        raise InputError(f"grad needs example arguments for {resolved.name}")
    function = resolved.function
    if function is None:
        from shardcheck.pytorch.gradients import as_function

        function = as_function(resolved.name, args, kwargs)
    stated = _core.Rule.parse(grad) if isinstance(grad, str) else None
    gradients = Gradients(resolved, function, stated)
    # A column-parallel layer has its only collective in the backward pass.
    if collectives is None and resolved.axes is None and needs_mesh(gradients.probe(), axes):
        return Gradients(replace(resolved, axes=axes), function, stated)
    return gradients


def _judge_backward(
    forward: Report, gradients: Gradients, settings: dict[str, Any], executor: Executor | None
) -> Report:
    def check_one(target: Target, rule: _core.Rule, mesh: Sequence[int]) -> dict[str, Any]:
        job = {"kind": "check", "claims": [{"rule": str(rule)}], "settings": settings}
        return _judge(target, job, tuple(mesh), False, False, executor).results[0]

    start = time.perf_counter()
    report = json.loads(forward.to_json())
    for result in report["results"]:
        gradients.judge(result, check_one)
    report["seconds"] += time.perf_counter() - start
    # `replay` could not run an operator's counterexample, which has cotangents among its arguments.
    report["kernels"] = "python"
    return Report(_core.Report.parse(json.dumps(report), "the report with gradients"))


def _tolerances(
    target: FunctionOrOperator, kwargs: dict[str, Any], **given: float | None
) -> dict[str, float]:
    """Those that are set. One that the target takes itself, like `isclose`, goes to `kwargs`."""
    tolerances = {name: value for name, value in given.items() if value is not None}
    for name in [name for name in tolerances if takes_keyword(target, name)]:
        kwargs[name] = tolerances.pop(name)
    return tolerances


def _is_concrete(rule: str) -> bool:
    try:
        _core.Rule.parse(rule)
    except InputError:
        return False
    return True


def read_mesh(mesh: Mesh | None, default_axes: int) -> tuple[tuple[int, ...] | None, Axes]:
    """The mesh's sizes and axes. Without a mesh, there are no sizes and `default_axes` axes."""
    if mesh is None:
        return None, Axes(default_axes, None)
    names = tuple(mesh) if isinstance(mesh, Mapping) else None
    given = list(mesh.values()) if isinstance(mesh, Mapping) else mesh
    text = (
        "x".join(map(str, given))
        if isinstance(given, Sequence) and not isinstance(given, str)
        else str(given)
    )
    sizes = _core.parse_mesh(text)
    return sizes, Axes(len(sizes), names)


def _judge(
    resolved: Target,
    job: dict[str, Any],
    mesh: tuple[int, ...] | None,
    vary: bool,
    requires_grad: bool,
    executor: Executor | None,
) -> Report:
    seed = job["settings"]["seed"]
    if not isinstance(seed, int) or not 0 <= seed < INT64_END:
        raise InputError(f"the seed must be an integer from 0 to 2**63 - 1, not {seed!r}")
    job["op"] = resolved.name
    if requires_grad:
        job["notes"] = {"backward": "not judged: pass grad=True to compare the gradients too"}
    if resolved.args is not None and not vary:
        job["args"] = json.loads(resolved.args)
        job |= {"mesh": mesh} if mesh else {}
    elif mesh:
        job["settings"]["meshes"] = [mesh]
    library = resolved.function.library if resolved.function else "torch"
    versions: dict[str, str] = {library: str(sys.modules[library].__version__)}
    kernels = "python" if resolved.function else "torch"
    report = _core.Report.empty(job["kind"], kernels, versions, seed)
    report.jobs = 1
    run_all(resolved.run, {0: json.dumps(job)}, report, executor)
    return Report(report)
