"""Property-based validation of tensor sharding rules."""

from typing import TYPE_CHECKING

from shardcheck._core import InputError
from shardcheck.api import check, discover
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
    "fixed",
    "run",
    "within",
]


def device_mesh() -> "DeviceMesh":
    """The calling rank's mesh, inside a function with PyTorch collectives that is being judged."""
    from shardcheck.pytorch.ranks import current_mesh

    return current_mesh()
