"""Ranks as processes, which gloo connects over the loopback interface."""

import datetime
import math
import multiprocessing
import os
import pickle
import sys
import tempfile
from collections.abc import Sequence

import pebble
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh

from shardcheck import imports
from shardcheck.dtensor import rank
from shardcheck.functions.ranks import RankError
from shardcheck.jobs import no_warnings
from shardcheck.processes import end_with_parent
from shardcheck.pytorch.operators import find_overload, warm_up

LOOPBACK = "lo0" if sys.platform == "darwin" else "lo"

_TIMEOUT = datetime.timedelta(seconds=60)


class SetupError(Exception):
    """The ranks never got to make the call, so it shows nothing."""


def perform_on_gloo(mesh: tuple[int, ...], tasks: Sequence[rank.Task]) -> list[list[rank.Piece]]:
    """Each rank's outputs, from new processes. Raises `RankError` or `SetupError`."""
    # Forked from a server that has imported PyTorch, a rank starts in milliseconds.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "torch._dynamo"])
    # Pebble's type hints misname `context`.
    start = pebble.concurrent.process(  # type: ignore[call-overload]
        timeout=2 * _TIMEOUT.total_seconds(), context=context
    )
    with tempfile.TemporaryDirectory() as folder:
        store = os.path.join(folder, "store")
        # Pickled here, or PyTorch would send each tensor through shared memory.
        futures = [
            start(_be_rank)(store, number, mesh, pickle.dumps(task), imports.loaded)
            for number, task in enumerate(tasks)
        ]
        errors = [future.exception() for future in futures]
    for number, error in enumerate(errors):
        if isinstance(error, Exception):
            raise error if isinstance(error, SetupError) else RankError(number, error)
    return [pickle.loads(future.result()) for future in futures]


def _be_rank(
    path: str, number: int, sizes: tuple[int, ...], pickled: bytes, modules: Sequence[str]
) -> bytes:
    end_with_parent()
    os.environ["GLOO_SOCKET_IFNAME"] = LOOPBACK
    task = pickle.loads(pickled)
    count = math.prod(sizes)
    with rank.quietly(), no_warnings():
        try:
            warm_up()
            imports.load_all(modules)
            find_overload(task.calls[-1].op)
            dist.init_process_group(
                "gloo", f"file://{path}", _TIMEOUT, world_size=count, rank=number
            )
            mesh = init_device_mesh("cpu", sizes)
            dist.barrier()
        except Exception as error:
            raise SetupError(f"gloo rank {number} could not start: {error}") from None
        outputs = pickle.dumps(rank.perform(task, mesh))
        # A rank that leaves early closes connections that the others still read.
        dist.barrier()
        dist.destroy_process_group()
    return outputs
