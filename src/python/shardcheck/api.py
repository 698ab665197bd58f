"""`discover` and `check` for one function or operator."""

import json
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from typing import Any, TypeAlias

from shardcheck import _core
from shardcheck._core import InputError
from shardcheck.batch import run_all
from shardcheck.functions.arrays import wants_gradients
from shardcheck.functions.ranks import Axes
from shardcheck.report import Report
from shardcheck.targets import FunctionOrOperator, Target, resolve_target, takes_keyword
from shardcheck.values import INT64_END

# 2, (2, 4), "2x4", or with names for collectives: {"dp": 2, "tp": 4}.
Mesh: TypeAlias = int | Sequence[int] | str | Mapping[str, int]


def discover(
    target: FunctionOrOperator,
    /,
    *args: Any,
    mesh: Mesh | None = None,
    vary: bool = False,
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
    shapes, dtypes and scalars vary too. The mesh has two ranks by default.
    """
    __tracebackhide__ = True
    sizes, axes = read_mesh(mesh, 1)
    tolerances = _tolerances(target, kwargs, rtol=rtol, atol=atol)
    resolved = resolve_target(target, args, kwargs, axes, collectives)
    if resolved.axes and axes.count > 1:
        raise InputError("with collectives, discover needs a 1-D mesh; check takes any")
    settings: dict[str, Any] = {"seed": seed, "trials": trials, "bool_partials": bool_partials}
    settings |= tolerances
    if partials is not None:
        settings["partials"] = [partials] if isinstance(partials, str) else list(partials)
    report = _judge(
        resolved,
        {"kind": "discover", "settings": settings},
        sizes,
        vary,
        wants_gradients([args, kwargs]),
        executor,
    )
    return report.require() if all("error" in result for result in report.results) else report


def check(
    target: FunctionOrOperator,
    /,
    *args: Any,
    rule: str | Sequence[str],
    mesh: Mesh | None = None,
    vary: bool = False,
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
    """
    __tracebackhide__ = True
    rules = [rule] if isinstance(rule, str) else list(rule)
    if not rules:
        raise InputError("there is no rule to check")
    concrete = [text for text in rules if _is_concrete(text)]
    general = [" ".join(text.split()) for text in rules if text not in concrete]
    sizes, axes = read_mesh(mesh, _core.Rule.parse(concrete[0]).axes if concrete else 1)
    tolerances = _tolerances(target, kwargs, rtol=rtol, atol=atol)
    resolved = resolve_target(target, args, kwargs, axes, collectives)
    job = {
        "kind": "check",
        "claims": [{"rule": text} for text in concrete],
        "general_rules": general,
        "settings": {"seed": seed, "trials": trials, **tolerances},
    }
    return _judge(resolved, job, sizes, vary, wants_gradients([args, kwargs]), executor).require()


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
        job["notes"] = {"backward": "not judged: only the results are compared, not gradients"}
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
