"""A finding as a program for a bug report, which needs nothing but PyTorch."""

import inspect
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from shardcheck import imports
from shardcheck._core import Case, Reduction, Tensor, tensors_of
from shardcheck.dtensor import internals
from shardcheck.dtensor.programs import helpers
from shardcheck.dtensor.programs.subject import code_of
from shardcheck.dtensor.rank import Scene
from shardcheck.pytorch.gloo import LOOPBACK

_PROGRAM = """\
# {title}
# It fails on PyTorch {version}, and passes once DTensor agrees with plain tensors{or_refuses}.
import os
import tempfile
from math import inf, nan

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard
{imports}

{functions}


def main(rank, store):
    dist.init_process_group("gloo", init_method=f"file://{{store}}", rank=rank, world_size={ranks})
    mesh = {mesh}
    position = mesh.mesh.flatten().tolist().index(rank)

    def distribute(full, placements, pieces):
        tensor = DTensor.from_local(
            pieces[position].clone(), mesh, placements, shape=full.shape, stride=full.stride()
        )
{setup}        return tensor

    with torch.inference_mode({inference_mode}):
        fulls = [{fulls}
        ]
        placed = [{placed}
        ]
{neighbour}        inputs = [distribute(full, *how) for full, how in zip(fulls, placed)]
        expected = torch.as_tensor(program(*fulls))
{run}
        said = (actual.shape, actual.dtype)
        assert said == (expected.shape, expected.dtype), (said, expected)
        gathered = actual.full_tensor() if isinstance(actual, DTensor) else actual
        if rank < {compared}:
            torch.testing.assert_close(gathered, expected, rtol=1e-6, atol={tolerance:.2g})
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    os.environ["GLOO_SOCKET_IFNAME"] = "{loopback}"
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(main, (os.path.join(folder, "store"),), nprocs={ranks})
"""

_RUN = "        actual = torch.as_tensor(program(*inputs))"
_RUN_OR_BE_REFUSED = """\
        try:
            actual = torch.as_tensor(program(*inputs))
        except dist.DistError:
            raise
        except (RuntimeError, ValueError) as error:
            return print(f"DTensor refuses, and so gives no wrong result: {error}")"""
_NEIGHBOUR = """\
        if rank >= {ranks}:  # The other sub-mesh has other values.
            placed[0][1][position] = altered(placed[0][1][position])
"""
# A result that is off by less than this share of the fault's error is only rounded otherwise.
_SHARE_OF_THE_ERROR = 0.01
# What the helpers import, by the name that shows that one needs it.
_IMPORTS = {
    "contextlib": "import contextlib",
    "Any": "from typing import Any",
    "dt": "import torch.distributed.tensor as dt",
    "Tensor": "from torch import Tensor",
    "DeviceMesh": "from torch.distributed.device_mesh import DeviceMesh",
    "loss_parallel": "from torch.distributed.tensor.parallel import loss_parallel",
    "tree_leaves": "from torch.utils._pytree import tree_leaves",
    "tree_map_only": "from torch.utils._pytree import tree_map_only",
}
_HELPERS = {
    name: function
    for name, function in inspect.getmembers(helpers, inspect.isfunction)
    if function.__module__ == helpers.__name__
}


@dataclass(frozen=True)
class Finding:
    title: str
    # The source of `program`, which returns what is wrong.
    function: str
    # It has the full values, and `locals_[input][position]` the pieces.
    placed: Case
    locals_: Sequence[Sequence[Tensor]]
    scene: Scene
    orders_shards: bool
    inference_mode: bool
    # The largest finite difference from the plain result, or 0.
    error: float
    # Whether the fault is that DTensor raises.
    raises: bool


def write_script(finding: Finding) -> str:
    placed, scene = finding.placed, finding.scene
    mesh = f'init_device_mesh("cpu", {scene.world})'
    if scene.helper:
        mesh = f"{scene.helper}({mesh[:-1]}, mesh_dim_names={scene.names}))"
    ranks, compared = math.prod(scene.world), math.prod(scene.sizes)
    neighbour = _NEIGHBOUR.format(ranks=compared) if compared < ranks else ""
    needed = _helpers_of(f"{finding.function} {mesh} {neighbour}")
    functions = "\n\n".join([*needed, finding.function])
    lines = [
        line for name, line in _IMPORTS.items() if re.search(rf"(?<![.\w]){name}\b", functions)
    ]
    placements = [placement for layout in placed.inputs for placement in layout]
    strided = any(placement.split_factor > 1 for placement in placements)
    if strided:
        lines.append(internals.STRIDED_SHARD_IMPORT)
    if any(p.is_partial and p.reduction is Reduction.norm for p in placements):
        lines.append(internals.NORM_PARTIAL_IMPORT)
    lines += map(_import_code, imports.loaded)
    is_view = strided and not finding.orders_shards
    return _PROGRAM.format(
        title=finding.title,
        version=torch.__version__,
        or_refuses="" if finding.raises else " or refuses",
        imports="".join(f"{line}\n" for line in lines),
        functions=functions,
        ranks=ranks,
        mesh=mesh,
        setup=f"        {internals.STRIDED_SHARD_SETUP}\n" if is_view else "",
        inference_mode=finding.inference_mode,
        fulls=_items([spec.values for spec in tensors_of(placed.call)]),
        placed=_items(list(zip(map(list, placed.inputs), finding.locals_, strict=True))),
        neighbour=neighbour,
        run=_RUN if finding.raises else _RUN_OR_BE_REFUSED,
        compared=compared,
        tolerance=finding.error * _SHARE_OF_THE_ERROR or 1e-6,
        loopback=LOOPBACK,
    )


def _helpers_of(code: str) -> list[str]:
    """The source of each helper that `code` calls, or that those do."""
    sources: dict[str, str] = {}
    pending = [code]
    while pending:
        for name in re.findall(r"(?<![.\w])(\w+)\(", pending.pop()):
            if name in _HELPERS and name not in sources:
                sources[name] = inspect.getsource(_HELPERS[name])
                pending.append(sources[name])
    return list(sources.values())


def _import_code(name: str) -> str:
    if name.endswith((".so", ".dylib")):
        return f"torch.ops.load_library({name!r})"
    if name.endswith(".py"):
        return f"import runpy; runpy.run_path({name!r})"
    return f"import importlib; importlib.import_module({name!r})"


def _items(values: Sequence[Any]) -> str:
    return "".join(f"\n            {code_of(value)}," for value in values)
