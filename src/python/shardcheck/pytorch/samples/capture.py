"""Capturing the operator calls that PyTorch code makes."""

import contextlib
import random
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from shardcheck._core import InputError, Tensor, TensorSpec, announce, parse_dtype
from shardcheck.pytorch.arguments import torch_arguments
from shardcheck.pytorch.overloads import OverloadOperator
from shardcheck.pytorch.trace.mode import EagerDispatchMode, OpCall, tensors_in
from shardcheck.values import Call, map_leaves

# In elements. OpInfo's larger samples are there to test speed and overflow.
_LARGEST_SAMPLE = 8192
_SETTINGS = (torch.device, torch.layout, torch.memory_format, torch.Generator)


class CaptureMode(EagerDispatchMode):
    """Tells `listener` of each call before it runs."""

    def __init__(self, listener: Callable[[OpCall], None]) -> None:
        super().__init__()
        self._listener = listener

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        call = OpCall(func, args, kwargs or {})
        self._listener(call)
        return call.run()


def _with_values(tensor: torch.Tensor) -> TensorSpec:
    if tensor.layout != torch.strided or tensor.numel() > _LARGEST_SAMPLE:
        raise InputError("the tensor is too large, or not dense")
    return TensorSpec.fixed(Tensor.from_torch(tensor.detach()))


def named_arguments(
    call: OpCall, describe: Callable[[torch.Tensor], Any] = _with_values
) -> dict[str, Any]:
    """A call's arguments by name, each tensor as `describe` gives it.

    Devices, layouts and generators are left to their defaults. Raises `InputError` for a value that
    a call cannot hold.
    """

    def convert(value: Any) -> Any:
        match value:
            case torch.Tensor():
                return describe(value)
            case torch.dtype():
                return parse_dtype(str(value))
            case None | int() | float() | str():
                return value
        raise InputError(f"{call.op} has an argument of type {type(value).__name__}")

    given = call.named().items()
    return {name: map_leaves(convert, x) for name, x in given if not isinstance(x, _SETTINGS)}


def capture_into(calls: dict[str, list[Call]], only: str | None = None) -> CaptureMode:
    """A mode that adds each call to `calls` by operator, unless `named_arguments` refuses it."""

    def collect(call: OpCall) -> None:
        if only in (None, name := str(call.op)):
            with contextlib.suppress(InputError):
                named = named_arguments(call)
                calls.setdefault(name, []).append(named)

    return CaptureMode(collect)


def run_with_backward(
    op: OverloadOperator,
    call: Call,
    inputs: Sequence[Tensor],
    mode: CaptureMode,
    frozen: int | None = None,
) -> None:
    """Runs a bound call and its backward in `mode`. The input at `frozen` gets no gradient."""
    if not announce(op, call):
        return
    tensors = [tensor.to_torch() for tensor in inputs]
    leaves = [
        tensor.requires_grad_()
        for position, tensor in enumerate(tensors)
        if position != frozen and (tensor.is_floating_point() or tensor.is_complex())
    ]
    args, kwargs = torch_arguments(op.schema, call, tensors)
    # Some inputs, such as running statistics, must not ask for a gradient.
    for name, tensor in zip((p.name for p in op.schema.parameters), args, strict=False):
        if isinstance(tensor, torch.Tensor) and takes_no_gradient(op.name, name):
            tensor.requires_grad_(False)
    leaves = [leaf for leaf in leaves if leaf.requires_grad]
    # Not every call can be differentiated. What it ran until then still counts.
    with contextlib.suppress(Exception):
        with mode:
            results = tensors_in(op.overload(*args, **kwargs))
        results = [r for r in results if r.requires_grad]
        gradients = [torch.ones_like(result) for result in results]
        if results:
            with mode:
                torch.autograd.grad(results, leaves, gradients, allow_unused=True)


def callees(op: OverloadOperator, call: Call, inputs: Sequence[Tensor]) -> set[str]:
    """The operators that a bound call runs, forward and backward."""
    names: set[str] = set()
    run_with_backward(op, call, inputs, CaptureMode(lambda made: names.add(str(made.op))))
    return names


def takes_no_gradient(operator: str, parameter: str) -> bool:
    is_loss = "loss" in operator or "entropy" in operator
    return (
        parameter.startswith("running_")
        or parameter.endswith("mask")
        or (is_loss and parameter.endswith("weight"))
    )


@contextlib.contextmanager
def reproducibly() -> Iterator[None]:
    """Fixes the seeds and the grad mode, and silences warnings. It restores the caller's after."""
    with (
        torch.random.fork_rng(devices=[]),
        torch.inference_mode(False),
        torch.enable_grad(),
        warnings.catch_warnings(action="ignore"),
    ):
        state = random.getstate()
        torch.default_generator.manual_seed(0)
        random.seed(0)
        try:
            yield
        finally:
            random.setstate(state)
