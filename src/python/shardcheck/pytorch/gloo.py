"""Ranks as processes, which gloo connects over the loopback interface."""

import contextlib
import datetime
import functools
import math
import os
import pickle
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from typing import Any, TypeVar

import torch.distributed as dist
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh

from shardcheck import processes
from shardcheck.functions.ranks import RankError
from shardcheck.processes import Child, Died
from shardcheck.pytorch.operators import warm_up
from shardcheck.pytorch.threads.world import forget_groups

T = TypeVar("T")

LOOPBACK = "lo0" if sys.platform == "darwin" else "lo"

_TIMEOUT = datetime.timedelta(seconds=60)


class SetupError(Exception):
    """The ranks never got to make the call, so it shows nothing."""


def run_on_gloo(
    mesh: tuple[int, ...],
    tasks: Sequence[Callable[[DeviceMesh], T]],
    names: tuple[str, ...] | None = None,
    timeout: datetime.timedelta = _TIMEOUT,
) -> list[T]:
    """What each rank's task returns, from new processes. Raises `RankError` or `SetupError`."""
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(dir=processes.scratch_folder))
        store = os.path.join(folder, "store")
        ranks = []
        for number, task in enumerate(tasks):
            rank = functools.partial(_be_rank, store, timeout, number, mesh, names, task)
            ranks.append(Child(rank))
            stack.callback(ranks[-1].end)
        return _outputs_of(ranks)


def _outputs_of(ranks: Sequence[Child]) -> list[Any]:
    """Ranks are heard in order, so that the same one is blamed in each run."""
    deadline = time.monotonic() + 2 * _TIMEOUT.total_seconds()
    outputs = []
    for number, child in enumerate(ranks):
        if not child.is_ready(max(deadline - time.monotonic(), 0)):
            raise RankError(number, TimeoutError("it did not finish"))
        try:
            reply = child.receive()
        except Died as death:
            raise RankError(number, death) from None
        if isinstance(reply, Exception):
            raise reply if isinstance(reply, SetupError) else RankError(number, reply)
        outputs.append(pickle.loads(reply))
    return outputs


def _be_rank(
    path: str,
    timeout: datetime.timedelta,
    number: int,
    sizes: tuple[int, ...],
    names: tuple[str, ...] | None,
    task: Callable[[DeviceMesh], Any],
    parent: Connection,
) -> None:
    """Sends its pickled outputs, or an exception."""
    processes.end_with_parent()
    os.environ["GLOO_SOCKET_IFNAME"] = LOOPBACK
    try:
        warm_up()
        forget_groups()
        count = math.prod(sizes)
        dist.init_process_group("gloo", f"file://{path}", timeout, world_size=count, rank=number)
        mesh = init_device_mesh("cpu", sizes, mesh_dim_names=names)
        dist.barrier()
    except Exception as error:
        parent.send(SetupError(f"gloo rank {number} could not start: {error}"))
        return
    try:
        # Pickled here, or PyTorch would send each tensor through shared memory.
        outputs = pickle.dumps(task(mesh))
        # A rank that leaves early closes connections that the others still read.
        dist.barrier()
    except Exception as error:
        parent.send(_portable(error))
    else:
        parent.send(outputs)


def _portable(error: Exception) -> Exception:
    try:
        copy: Exception = pickle.loads(pickle.dumps(error))
    except Exception:
        return RuntimeError(f"{type(error).__name__}: {error}")
    return copy
