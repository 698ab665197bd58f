"""Property-based validation of tensor sharding rules."""

from contextlib import AbstractContextManager
from os import PathLike
from typing import TYPE_CHECKING, Any

from shardcheck._core import InputError
from shardcheck.api import Mesh, check, discover
from shardcheck.batch import run
from shardcheck.functions.arrays import fixed, within
from shardcheck.models import check_parallel
from shardcheck.report import NotJudged, Refuted, Report

if TYPE_CHECKING:
    from torch.distributed.device_mesh import DeviceMesh

    from shardcheck.recording.recorder import Recording

__all__ = [
    "InputError",
    "NotJudged",
    "Refuted",
    "Report",
    "check",
    "check_parallel",
    "device_mesh",
    "discover",
    "example",
    "fixed",
    "record",
    "run",
    "within",
]


def device_mesh() -> "DeviceMesh":
    """The calling rank's mesh, inside a function with PyTorch collectives that is being judged."""
    from shardcheck.pytorch.threads.world import current_mesh

    return current_mesh()


def example(op: object, /, *args: Any, **kwargs: Any) -> None:
    """Gives an operator of `torch.ops` a call from which its open calls are mutated."""
    from shardcheck.pytorch.examples import declare_example

    declare_example(op, args, kwargs)


def record(
    path: str | PathLike[str] | None = None, *, mesh: Mesh = 2
) -> "AbstractContextManager[Recording]":
    """Records the operator calls of a `with` block, made small, as a file for `audit --calls`.

    Calls on DTensors keep their own mesh and placements. The others are made to suit `mesh`.
    """
    from shardcheck.recording.recorder import recording

    return recording(path, mesh)
