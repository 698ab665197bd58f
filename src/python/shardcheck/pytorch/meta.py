"""PyTorch's meta kernels as a check on shapes, for CPU kernels that make none."""

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch

from shardcheck._core import Distribution, MeshRun, Schema, local_shape, tensors_of
from shardcheck.pytorch.arguments import torch_arguments, torch_dtype
from shardcheck.values import Call

# An error with these words says that the meta kernel needs values, not that the call is wrong.
_WANTS_VALUES = ("meta tensor", "data-dependent", "data dependent")


def run_on_meta(
    overload: Any, schema: Schema, call: Call, shapes: Iterable[Sequence[int]] | None = None
) -> Any:
    specs = tensors_of(call)
    tensors = [
        torch.empty(shape, dtype=torch_dtype(spec.dtype), device="meta")
        for spec, shape in zip(specs, shapes or [spec.shape for spec in specs], strict=True)
    ]
    args, kwargs = torch_arguments(schema, call, tensors)
    return overload(*args, **kwargs)


def meta_error(
    overload: Any, schema: Schema, call: Call, shapes: Iterable[Sequence[int]] | None = None
) -> str | None:
    """Why the meta kernel refuses the call, with its own shapes or these; None if it does not."""
    try:
        run_on_meta(overload, schema, call, shapes)
    except NotImplementedError:
        return None
    except Exception as error:
        message = str(error)
        return None if any(words in message.lower() for words in _WANTS_VALUES) else message
    return None


def guard_empty_shards(
    overload: Any, schema: Schema, given: Distribution
) -> Callable[[MeshRun], None] | None:
    """A run that fails at once, if the meta kernel refuses a rank's empty shard. Otherwise None.

    An empty tensor's data pointer is null, so a kernel that trusts the other shapes would crash.
    """
    call, mesh = given.call, given.mesh
    full = [spec.shape for spec in tensors_of(call)]
    layouts = given.rule.inputs
    for rank in range(math.prod(mesh)):
        shapes = [local_shape(*pair, mesh, rank) for pair in zip(full, layouts, strict=True)]
        if all(0 not in local or 0 in whole for local, whole in zip(shapes, full, strict=True)):
            continue
        error = meta_error(overload, schema, given.localize(rank) or call, shapes)
        if error and not meta_error(overload, schema, call):
            why = f"rank {rank}: PyTorch's meta kernel refuses the shapes: {error}"
            return functools.partial(MeshRun.fail, message=why)
    return None
