"""A finding as a program for a bug report, which needs nothing but PyTorch."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from shardcheck import imports
from shardcheck._core import Case, Placement, Reduction, Tensor, tensors_of
from shardcheck.dtensor import internals
from shardcheck.dtensor.calls import Gap, Template
from shardcheck.pytorch.dtensors import to_dtensor
from shardcheck.pytorch.gloo import LOOPBACK

_PROGRAM = """\
# {title}
# It fails on PyTorch {version}, and passes once DTensor agrees with plain tensors.
import os
import tempfile
from math import inf, nan

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard
{imports}

def call({names}):
{body}


def main(rank, store):
    dist.init_process_group("gloo", init_method=f"file://{{store}}", rank=rank, world_size={ranks})
    mesh = init_device_mesh("cpu", {mesh})

    def distribute(full, placements, pieces):
        tensor = DTensor.from_local(
            pieces[rank].clone(), mesh, placements, shape=full.shape, stride=full.stride()
        )
{setup}        return tensor

    with torch.inference_mode({inference_mode}):
        fulls = [{fulls}
        ]
        placed = [{placed}
        ]
{before}        actual = call(*(distribute(full, *how) for full, how in zip(fulls, placed)))
        expected = call(*fulls)
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), actual
        gathered = actual.full_tensor()
        torch.testing.assert_close(gathered, expected, rtol=1e-6, atol=0)
    dist.destroy_process_group()


if __name__ == "__main__":
    os.environ["GLOO_SOCKET_IFNAME"] = "{loopback}"
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(main, (os.path.join(folder, "store"),), nprocs={ranks})
"""

_BEFORE = """\
        # This call leaves an answer in DTensor's cache that the next one takes for its own.
        {names}, = (distribute(full, *how) for full, how in zip(fulls, placed))
        {call}
"""


def write_script(
    title: str,
    placed: Case,
    locals_: Sequence[Sequence[Tensor]],
    output: int,
    calls: Sequence[Template],
    inference_mode: bool,
) -> str:
    """`placed` has the full values, and `locals_[input][rank]` the pieces. `output` is wrong."""
    *before, call = calls
    names = ", ".join(f"x{position}" for position in range(len(locals_)))
    placements = [placement for layout in placed.inputs for placement in layout]
    strided = any(placement.split_factor > 1 for placement in placements)
    lines = [internals.STRIDED_SHARD_IMPORT] if strided else []
    if any(p.is_partial and p.reduction is Reduction.norm for p in placements):
        lines.append(internals.NORM_PARTIAL_IMPORT)
    lines += map(_import_code, imports.loaded)
    fulls = [spec.values for spec in tensors_of(placed.call)]
    return _PROGRAM.format(
        title=title,
        version=torch.__version__,
        imports="".join(f"{line}\n" for line in lines),
        names=names,
        body=_body(call, output),
        ranks=math.prod(placed.mesh),
        mesh=placed.mesh,
        setup=f"        {internals.STRIDED_SHARD_SETUP}\n" if strided else "",
        inference_mode=inference_mode,
        fulls=_items(fulls),
        placed=_items(list(zip(map(list, placed.inputs), locals_, strict=True))),
        before="".join(_BEFORE.format(names=names, call=_call_code(first)) for first in before),
        loopback=LOOPBACK,
    )


def _import_code(name: str) -> str:
    if name.endswith((".so", ".dylib")):
        return f"torch.ops.load_library({name!r})"
    if name.endswith(".py"):
        return f"import runpy; runpy.run_path({name!r})"
    return f"import importlib; importlib.import_module({name!r})"


def _body(call: Template, output: int) -> str:
    if call.written:
        return f"    {_call_code(call)}\n    return x{call.written[output]}"
    if call.returns_one_tensor:
        return f"    return {_call_code(call)}"
    return (
        f"    results = torch.utils._pytree.tree_leaves({_call_code(call)})\n"
        f"    return [result for result in results if torch.is_tensor(result)][{output}]"
    )


def _call_code(call: Template) -> str:
    keywords = (f"{name}={_code(value)}" for name, value in call.kwargs.items())
    return f"torch.ops.{call.op}({', '.join([*map(_code, call.args), *keywords])})"


def _items(values: Sequence[Any]) -> str:
    return "".join(f"\n            {_code(value)}," for value in values)


def _code(value: Any) -> str:
    match value:
        case Gap():
            return f"x{value.position}"
        case list():
            return f"[{', '.join(map(_code, value))}]"
        case tuple():
            return f"({', '.join(map(_code, value))})"
        case Tensor():
            return _code(value.to_torch())
        case torch.Tensor() if value.numel() == 0:
            return f"torch.empty({list(value.shape)}, dtype={value.dtype})"
        case torch.Tensor():
            return f"torch.tensor({_code(value.tolist())}, dtype={value.dtype})"
        case complex():
            return f"complex({value.real}, {value.imag})"
        case Placement(is_partial=True, reduction=Reduction.norm):
            return repr(to_dtensor(value))
        case Placement(is_partial=True):
            return f"Partial({value.reduction.name!r})"
        case Placement(is_shard=True, split_factor=1):
            return f"Shard({value.dim})"
        case Placement(is_shard=True):
            return f"_StridedShard({value.dim}, split_factor={value.split_factor})"
        case Placement():
            return "Replicate()"
    return repr(value)
