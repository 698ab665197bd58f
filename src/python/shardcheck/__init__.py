"""Property-based validation of tensor sharding rules."""

from contextlib import AbstractContextManager
from os import PathLike
from typing import TYPE_CHECKING, Any

from shardcheck._core import InputError
from shardcheck.api import Mesh, check, discover
from shardcheck.batch import run
from shardcheck.functions.arrays import fixed, within
from shardcheck.report import NotJudged, Refuted, Report

if TYPE_CHECKING:
    from torch.distributed.device_mesh import DeviceMesh

__all__ = [
    "InputError",
    "NotJudged",
    "Refuted",
    "Report",
    "check",
    "device_mesh",
    "discover",
    "example",
    "fixed",
    "run",
    "within",
]


def device_mesh() -> "DeviceMesh":
    """The calling rank's mesh, inside a function with PyTorch collectives that is being judged."""
    from shardcheck.pytorch.threads import current_mesh

    return current_mesh()


def example(op: object, /, *args: Any, **kwargs: Any) -> None:
    """Gives an operator of `torch.ops` a call from which its open calls are mutated."""
    from shardcheck.pytorch.examples import declare_example

    declare_example(op, args, kwargs)
