"""Calls that a kernel takes without an error, but that have no one right result."""

import torch

from shardcheck._core import DType, tensors_of
from shardcheck.pytorch.arguments import torch_arguments
from shardcheck.pytorch.meta import run_on_meta
from shardcheck.pytorch.operators import TorchOperator
from shardcheck.values import Call, leaves


def is_defined(op: TorchOperator, call: Call) -> bool:
    """`call` has its values."""
    namespace, packet, _ = op.name.split(".")
    if namespace == "aten" and packet in ("view", "view_copy"):
        # A bool's byte must be 0 or 1.
        return call.get("dtype") != DType.bool
    if namespace == "aten" and "input_sizes" in call:
        return _undoes_a_view(packet.removesuffix("_backward"), op, call)
    # Only PyTorch calls these, so their kernels trust the arguments, and differ on bad ones.
    is_internal = namespace == "prims" or (namespace == "aten" and "backward" in packet)
    return not (is_internal and _kernels_disagree(op, call))


def _undoes_a_view(view: str, op: TorchOperator, call: Call) -> bool:
    """Whether the gradient has the view's shape. The kernel would broadcast another."""
    (gradient, sizes, *options), _ = torch_arguments(op.schema, call)
    try:
        viewed = getattr(torch.ops.aten, view)(torch.empty(sizes, device="meta"), *options)
    except (RuntimeError, IndexError):
        return False
    return bool(viewed.shape == gradient.shape)


def _kernels_disagree(op: TorchOperator, call: Call) -> bool:
    """Whether the meta kernel gives other shapes than the CPU's."""
    tensors = [spec.values.to_torch().clone() for spec in tensors_of(call) if spec.values]
    args, kwargs = torch_arguments(op.schema, call, tensors)
    try:
        results = op.overload(*args, **kwargs), run_on_meta(op.overload, op.schema, call)
    except Exception:
        return False
    # A gradient that nobody asked for is None in one kernel and a tensor in the other.
    pairs = zip(*map(leaves, results), strict=False)
    return any(a.shape != b.shape for a, b in pairs if torch.is_tensor(a) and torch.is_tensor(b))
