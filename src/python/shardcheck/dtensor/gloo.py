"""Ranks as processes, which gloo connects over the loopback interface."""

import math
import multiprocessing
import os
import pickle
import sys
import tempfile
from collections.abc import Sequence

import pebble
import torch.distributed as dist

from shardcheck.dtensor import rank
from shardcheck.imports import import_all

LOOPBACK = "lo0" if sys.platform == "darwin" else "lo"


def perform_on_gloo(
    sizes: tuple[int, ...], tasks: Sequence[rank.Task], imports: Sequence[str]
) -> list[list[rank.Piece]]:
    """Each rank's outputs, from new processes. Raises what a rank raised, or that it died."""
    # Forked from a server that has imported PyTorch, a rank starts in milliseconds.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "torch._dynamo"])
    start = pebble.concurrent.process(timeout=2 * rank.TIMEOUT.total_seconds(), context=context)
    with tempfile.TemporaryDirectory() as folder:
        store = os.path.join(folder, "store")
        # Pickled here, or PyTorch would send each tensor through shared memory.
        futures = [
            start(_be_rank)(store, number, sizes, pickle.dumps(task), imports)
            for number, task in enumerate(tasks)
        ]
        errors = [future.exception() for future in futures]
    for error in filter(None, errors):
        raise error
    return [pickle.loads(future.result()) for future in futures]


def _be_rank(
    store: str, number: int, sizes: tuple[int, ...], task: bytes, imports: Sequence[str]
) -> bytes:
    os.environ["GLOO_SOCKET_IFNAME"] = LOOPBACK
    with rank.quietly():
        import_all(imports)
        rank.join("gloo", dist.FileStore(store, math.prod(sizes)), number, sizes)
        outputs = pickle.dumps(rank.perform(pickle.loads(task)))
        # A rank that leaves early closes connections that the others still read.
        dist.barrier()
        dist.destroy_process_group()
    return outputs
