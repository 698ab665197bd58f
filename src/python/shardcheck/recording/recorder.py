"""Watches a block of PyTorch code and writes its calls as a file for `audit --calls`."""

import contextlib
import functools
import json
import os
import warnings
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from shardcheck._core import InputError, args_to_json, miniature, write_text
from shardcheck.api import Mesh, read_mesh
from shardcheck.pytorch.operators import TorchOperator
from shardcheck.pytorch.samples.capture import CaptureMode, reproducibly
from shardcheck.pytorch.trace.mode import OpCall
from shardcheck.recording.oracle import settled
from shardcheck.recording.seen import SeenCall

# Collectives and bookkeeping, which have no sharding rules.
_IGNORED_NAMESPACES = ("c10d", "_c10d", "_dtensor", "prim.", "profiler", "device_mesh")


@dataclass
class Recording:
    """Filled in when the `with` block ends."""

    # The entries of the calls file, in the order of their first use.
    calls: list[dict[str, Any]] = field(default_factory=list)
    # The operators of which some call could not be kept, each with the reason.
    skipped: dict[str, str] = field(default_factory=dict)


@contextlib.contextmanager
def recording(path: str | os.PathLike[str] | None, mesh: Mesh) -> Iterator[Recording]:
    sizes, _ = read_mesh(mesh, 1)
    if sizes is None:
        raise InputError("record needs a mesh")
    file = None if path is None else _writable(Path(path))
    result = Recording()
    seen: dict[Hashable, SeenCall] = {}

    def listen(made: OpCall) -> None:
        if not made.tensors() or str(made.op).startswith(_IGNORED_NAMESPACES):
            return
        try:
            call = SeenCall.of(made)
        except InputError as error:
            result.skipped[str(made.op)] = str(error)
            return
        for part in call.itemized():
            seen.setdefault(part.key(), part)

    with CaptureMode(listen):
        yield result

    with reproducibly():
        result.calls = _entries(list(seen.values()), sizes, result.skipped)
    if file:
        write_text(str(file), "[\n" + ",\n".join(map(json.dumps, result.calls)) + "\n]\n")
    if result.skipped:
        reasons = "".join(f"\n  {op}: {reason}" for op, reason in result.skipped.items())
        warnings.warn(f"shardcheck.record() left out calls of{reasons}", stacklevel=3)


def _writable(path: Path) -> Path:
    path = path.expanduser().absolute()
    if path.is_dir() or not os.access(path.parent, os.W_OK) or not path.parent.is_dir():
        raise InputError(f"cannot write {path}")
    return path


def _entries(
    calls: list[SeenCall], mesh: tuple[int, ...], skipped: dict[str, str]
) -> list[dict[str, Any]]:
    # In a model that runs on DTensor, calls on plain tensors meet no sharding rule.
    distributed = [call for call in calls if any(tensor.mesh for tensor in call.tensors())]
    entries: dict[str, dict[str, Any]] = {}
    for call in distributed or calls:
        try:
            entry = _entry(call, call.mesh() or mesh)
        except InputError as error:
            skipped[call.op] = str(error)
        else:
            entries.setdefault(json.dumps(entry), entry)
    return list(entries.values())


def _entry(seen: SeenCall, mesh: tuple[int, ...]) -> dict[str, Any]:
    op = TorchOperator(seen.op)
    small = miniature(op.schema, seen.as_case(op.schema, mesh), functools.partial(settled, op))
    args = json.loads(args_to_json(op.schema.abridge(small.call)))
    entry: dict[str, Any] = {"op": seen.op, "args": args, "mesh": list(mesh)}
    if small.inputs:
        layouts = [", ".join(map(str, layout)) for layout in small.inputs]
        entry["placements"] = ", ".join(f"[{text}]" if len(mesh) > 1 else text for text in layouts)
    return entry
