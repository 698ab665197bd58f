"""Watches a block of PyTorch code and writes its calls as a file for `audit --calls`."""

import contextlib
import functools
import json
import os
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from shardcheck._core import InputError, args_to_json, miniature, write_text
from shardcheck.api import Mesh, read_mesh
from shardcheck.pytorch.operators import TorchOperator
from shardcheck.pytorch.samples.capture import reproducibly
from shardcheck.recording.listener import Listener
from shardcheck.recording.oracle import settled
from shardcheck.recording.seen import SeenCall

_ON_PLAIN_TENSORS = "it is made on plain tensors, and so meets no rule of DTensor's"


@dataclass
class Recording:
    """Filled in when the `with` block ends."""

    # The entries of the calls file, in the order of their first use.
    calls: list[dict[str, Any]] = field(default_factory=list)
    # The operators of which some call could not be kept, each with the reason.
    skipped: dict[str, str] = field(default_factory=dict)
    # How many of the model's calls the entries stand for, and how many were left out, by reason.
    kept: int = 0
    left_out: Counter[str] = field(default_factory=Counter)

    def __str__(self) -> str:
        reasons = "".join(f"\n  {count} left out: {why}" for why, count in self.left_out.items())
        return f"{self.kept} calls are kept as {len(self.calls)} entries{reasons}"

    def _skip(self, op: str, reason: str, count: int) -> None:
        self.skipped[op] = reason
        self.left_out[reason] += count


@contextlib.contextmanager
def recording(path: str | os.PathLike[str] | None, mesh: Mesh) -> Iterator[Recording]:
    sizes, _ = read_mesh(mesh, 1)
    if sizes is None:
        raise InputError("record needs a mesh")
    file = None if path is None else _writable(Path(path))
    result = Recording()
    # A compiler's kernels would hide the calls.
    with torch.compiler.set_stance(force_backend="eager"), Listener() as listener:
        yield result

    with reproducibly():
        _fill(result, listener, sizes)
    if file:
        write_text(str(file), "[\n" + ",\n".join(map(json.dumps, result.calls)) + "\n]\n")
    if result.skipped:
        reasons = "".join(f"\n  {op}: {reason}" for op, reason in result.skipped.items())
        warnings.warn(f"shardcheck.record() left out calls of{reasons}\n{result}", stacklevel=3)


def _writable(path: Path) -> Path:
    path = path.expanduser().absolute()
    if path.is_dir() or not os.access(path.parent, os.W_OK) or not path.parent.is_dir():
        raise InputError(f"cannot write {path}")
    return path


def _fill(result: Recording, listener: Listener, mesh: tuple[int, ...]) -> None:
    for (op, reason), count in listener.unfit.items():
        result._skip(op, reason, count)
    runs_on_dtensor = any(call.is_distributed() for call in listener.calls.values())
    entries: dict[str, dict[str, Any]] = {}
    for key, call in listener.calls.items():
        count = listener.counts[key]
        if runs_on_dtensor and not call.is_distributed():
            result.left_out[_ON_PLAIN_TENSORS] += count
            continue
        try:
            entry = _entry(call, call.mesh() or mesh)
        except InputError as error:
            result._skip(call.op, str(error), count)
        else:
            result.kept += count
            site = {"made_in": call.made_in} if call.made_in else {}
            entries.setdefault(json.dumps(entry), entry | site)
    result.calls = list(entries.values())


def _entry(seen: SeenCall, mesh: tuple[int, ...]) -> dict[str, Any]:
    op = TorchOperator(seen.op)
    small = miniature(op.schema, seen.as_case(op.schema, mesh), functools.partial(settled, op))
    args = json.loads(args_to_json(op.schema.abridge(small.call)))
    entry: dict[str, Any] = {"op": seen.op, "args": args, "mesh": list(small.mesh)}
    if small.inputs:
        layouts = [", ".join(map(str, layout)) for layout in small.inputs]
        form = "[{}]" if len(small.mesh) > 1 else "{}"
        entry["placements"] = ", ".join(map(form.format, layouts))
    if seen.steps:
        entry["program_steps"] = ", ".join(seen.steps)
    return entry
