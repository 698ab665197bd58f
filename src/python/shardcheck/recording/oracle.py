"""Whether a small call can stand for a recorded one: what the engine's `miniature` asks."""

import contextlib
from collections.abc import Iterator

import torch

from shardcheck._core import InputError, Rejected, TensorSpec, probe_values, settle, tensors_of
from shardcheck.pytorch import variants
from shardcheck.pytorch.operators import TorchOperator
from shardcheck.values import Call

_LARGEST_RESULT = 1 << 18


def settled(op: TorchOperator, call: Call) -> Call | None:
    """The call with the ranges that its result needs to be finite; None if it is rejected."""
    # Offsets that stop short may leave rows unwritten, which are then not finite.
    has_offsets = any(tensor.values is not None for tensor in tensors_of(call))
    with _poisoned_memory() if has_offsets else contextlib.nullcontext():
        return settle(op, call, _LARGEST_RESULT) if _suits_forward(op, call) else None


def _suits_forward(op: TorchOperator, call: Call) -> bool:
    """Whether `grad_output` has the forward result's shape, which backward kernels assume."""
    gradient = call.get("grad_output")
    for forward in map(TorchOperator, variants.forward_forms(op)):
        shared = {p.name: call[p.name] for p in forward.schema.parameters if p.name in call}
        try:
            bound = forward.schema.bind(shared)
        except InputError:
            continue
        try:
            results = forward.bind(bound).run(probe_values(bound))
        except Rejected:
            return False
        return not isinstance(gradient, TensorSpec) or results[0].shape == gradient.shape
    return True


@contextlib.contextmanager
def _poisoned_memory() -> Iterator[None]:
    """Makes NaN of each float that a kernel allocates and never writes."""
    enabled = torch.are_deterministic_algorithms_enabled()
    warn_only = torch.is_deterministic_algorithms_warn_only_enabled()
    torch._C._set_deterministic_algorithms(True, warn_only=True)
    try:
        yield
    finally:
        torch._C._set_deterministic_algorithms(enabled, warn_only=warn_only)
