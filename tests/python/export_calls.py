"""Counts the collectives of DTensor calls before and after an export is imported.

`python export_calls.py FOLDER COUNT` makes the programs below and COUNT of the calls in
FOLDER/calls.json, without and with FOLDER/library.py, on ranks that only pretend to communicate.
"""

import functools
import json
import logging
import operator
import random
import runpy
import sys
from pathlib import Path

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import nn
from torch.distributed.tensor import (
    DTensor,
    Partial,
    Replicate,
    Shard,
    distribute_tensor,
    init_device_mesh,
)
from torch.distributed.tensor.debug import CommDebugMode
from torch.distributed.tensor.placement_types import _StridedShard
from torch.testing._internal.distributed.fake_pg import FakeStore

P, R, S = Partial, Replicate(), Shard


def meshes():
    dist.init_process_group("fake", store=FakeStore(), rank=0, world_size=4)
    grid = init_device_mesh("cpu", (2, 2), mesh_dim_names=("outer", "inner"))
    return grid["inner"], grid


def placed(mesh, shape, *placements, dtype=torch.float32, fill=1):
    shards = [R if p.is_partial() else p for p in placements]
    full = torch.full(shape, fill, dtype=dtype)
    local = distribute_tensor(full, mesh, shards, src_data_rank=None).to_local()
    return DTensor.from_local(local, mesh, placements, shape=full.shape, stride=full.stride())


def collectives(work):
    """How many it takes, or else its error."""
    try:
        with CommDebugMode() as mode:
            work()
    except Exception as error:
        return f"{type(error).__name__}: {error}"[:300]
    return mode.get_total_counts()


def torch_values(call, tensor):
    """The operator, and all its arguments by name. `tensor` makes the tensors."""

    def convert(value):
        if isinstance(value, dict):
            return tensor(tuple(value["shape"]), getattr(torch, value["dtype"]), value)
        if isinstance(value, list):
            return [convert(item) for item in value]
        if value in ("inf", "-inf", "nan"):
            return float(value)
        named = getattr(torch, value, None) if isinstance(value, str) else None
        return named if isinstance(named, torch.dtype) else value

    op = operator.attrgetter(call["op"])(torch.ops)
    values = {p.name: p.default_value for p in op._schema.arguments}
    return op, values | {name: convert(value) for name, value in call["args"].items()}


def drawn_call(call, seed, mesh):
    draw = random.Random(seed)

    def tensor(shape, dtype, spec):
        options = [R, R, *map(S, [*range(len(shape))] * 2)]
        options += [P(draw.choice(["sum", "sum", "avg", "max"]))] * dtype.is_floating_point
        layout = [draw.choice(options) for _ in range(mesh.ndim)]
        if layout == [S(0), S(0)] and shape[0] % 4 == 0 and draw.random() < 0.5:
            layout[0] = _StridedShard(0, split_factor=2)
        # The fake collectives leave indices as they are, or undefined.
        is_index = "range" in spec or "values" in spec
        if is_index and not dtype.is_floating_point:
            layout = [R] * mesh.ndim
        if "values" in spec:
            values = torch.tensor(convert_values(spec["values"]), dtype=dtype).reshape(shape)
            return DTensor.from_local(values, mesh, [R] * mesh.ndim)
        fill = min(max(1, float(spec["range"][0])), float(spec["range"][1])) if is_index else 1
        return placed(mesh, shape, *layout, dtype=dtype, fill=fill)

    op, values = torch_values(call, tensor)
    op(**{name: values[name] for name in call["args"]})


def convert_values(values):
    if isinstance(values, list):
        return [convert_values(item) for item in values]
    return float(values) if isinstance(values, str) else values


def train(mesh, module, x):
    for owner in module.modules():
        for name, weight in list(owner.named_parameters(recurse=False)):
            setattr(owner, name, nn.Parameter(placed(mesh, weight.shape, *[R] * mesh.ndim)))
    optimizer = torch.optim.AdamW(module.parameters())
    module(x).square().mean().backward()
    nn.utils.clip_grad_norm_(module.parameters(), 1.0)
    optimizer.step()


def programs(line, grid):
    def strided():
        return placed(grid, (8, 3), _StridedShard(0, split_factor=2), S(0))

    def rows(*shape):
        return placed(line, shape, S(0))

    def masked():
        return F.embedding(placed(line, (3,), R, dtype=torch.long), rows(6, 4))

    image = nn.Sequential(nn.Conv2d(2, 4, 3, padding=1), nn.ReLU(), nn.Flatten())
    block = nn.Sequential(nn.Linear(6, 8), nn.LayerNorm(8), nn.GELU(), nn.Linear(8, 6))
    return {
        "strided in place": lambda: (p := strided()).add_(p).mul_(2).clamp_(0, 1),
        "strided product": lambda: (p := strided()) * p,
        "strided view": lambda: placed(line, (2, 4, 3), S(1)).view(8, 3).exp().view(2, 4, 3),
        "masked": lambda: (masked() * 2).sum(0).full_tensor(),
        "norm": lambda: torch.stack([rows(5).norm(), rows(4).norm()]).norm().full_tensor(),
        "out": lambda: torch.atan2(rows(5, 2), rows(5, 2), out=rows(5, 2)),
        "lists": lambda: torch.cat(rows(5, 4).split(2, 1) * 12, 1).unbind(1),
        "factories": lambda: rows(4, 3).new_zeros(4, 3) + torch.ones_like(rows(4, 3)),
        "views": lambda: rows(5, 1, 4).expand(5, 3, 4).reshape(5, 12).unsqueeze(1).squeeze(),
        "even, then a view": lambda: rows(4, 3, 4, 4).tril().view(-1),
        "uneven, then a view": lambda: rows(3, 3, 4, 4).tril().view(-1),
        "Partial, then in place": lambda: placed(line, (4, 3), P()).tril().relu_(),
        "argmax": lambda: rows(4, 3).argmax(0),
        "convolution": lambda: train(line, image, rows(4, 2, 4, 4)),
        "layers": lambda: train(grid, block, placed(grid, (4, 6, 6), S(0), R)),
    }


def main(folder, count, seed=0):
    logging.disable(logging.CRITICAL)
    line, grid = meshes()
    work = {f"program {name}": run for name, run in programs(line, grid).items()}
    calls = json.loads((folder / "calls.json").read_text())
    # DTensor takes minutes to trace its decomposition.
    calls = [call for call in calls if "attention" not in call["op"]]
    for i, call in enumerate(random.Random(seed).choices(calls, k=count)):
        mesh = grid if i % 3 == 0 else line
        work[f"{i} {call}"] = functools.partial(drawn_call, call, f"{seed} {i}", mesh)
    before = {name: collectives(run) for name, run in work.items()}
    runpy.run_path(str(folder / "library.py"))
    print(json.dumps({name: [before[name], collectives(run)] for name, run in work.items()}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
