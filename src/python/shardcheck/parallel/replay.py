"""The main part of a finding's script: it starts the ranks, and prints what they get wrong."""

import base64
import io
import math
import multiprocessing
import multiprocessing.connection
import os
import pickle
import sys
import tempfile
import time
import traceback
import types
import warnings
import zlib
from typing import Any

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh

from shardcheck.parallel.comparison import Trial, compare, learn_factors
from shardcheck.parallel.loading import StandIn
from shardcheck.parallel.training import Key

_MOST_SECONDS = 120


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        """What was the checker's own is a part of this script."""
        is_own = module.partition(".")[0] == "shardcheck"
        return super().find_class("__main__" if is_own else module, name)


def replay(
    sizes: tuple[int, ...], axes: tuple[str, ...] | None, folders: list[str], packed: str
) -> int:
    """The exit status. `folders` are those that the user's code imports from."""
    # Forked ranks need not load the code again, but they cannot use their parent's threads.
    torch.set_num_threads(1)
    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    warnings.simplefilter("ignore")
    sys.path[:0] = folders
    # A mend within the same second can leave stale bytecode.
    sys.dont_write_bytecode = True
    sys.modules["shardcheck"] = StandIn("shardcheck")
    unpickling = types.SimpleNamespace(__name__="pickle", Unpickler=_Unpickler)
    saved = io.BytesIO(zlib.decompress(base64.b64decode(packed)))
    trial = torch.load(saved, pickle_module=unpickling, weights_only=False)

    with tempfile.TemporaryDirectory() as folder:
        if failure := _run_ranks(trial, sizes, axes, folder):
            print(failure)
            return 1
        wrong: dict[Key, float] = {}
        for rank in range(math.prod(sizes)):
            for key, error in torch.load(os.path.join(folder, str(rank))).items():
                wrong[key] = max(error, wrong.get(key, 0))
    for (kind, name), error in wrong.items():
        how = f"by {100 * error:.3g}%" if error < math.inf else "in its shape, dtype or finiteness"
        print(f"{kind} `{name}` is wrong {how}")
    if not wrong:
        print("the parallel model agrees with the plain one")
    return 1 if wrong else 0


def _run_ranks(
    trial: Trial, sizes: tuple[int, ...], axes: tuple[str, ...] | None, folder: str
) -> str | None:
    """Says why, unless every rank has left its wrong tensors in `folder`."""
    count = math.prod(sizes)

    def be_rank(rank: int) -> None:
        try:
            dist.init_process_group("gloo", f"file://{folder}/store", trial.timeout, count, rank)
            mesh = init_device_mesh("cpu", sizes, mesh_dim_names=axes)
            vars(sys.modules["shardcheck"])["device_mesh"] = lambda: mesh
            learn_factors(trial, mesh)
            torch.save(compare(trial, mesh).wrong, os.path.join(folder, str(rank)))
            # A rank that leaves early closes connections that the others still read.
            dist.barrier()
        except Exception:
            sys.exit(f"rank {rank}: {traceback.format_exc()}")

    fork = multiprocessing.get_context("fork")
    ranks = [fork.Process(target=be_rank, args=(rank,)) for rank in range(count)]
    deadline = time.monotonic() + _MOST_SECONDS
    for process in ranks:
        process.start()
    try:
        running = {process.sentinel: rank for rank, process in enumerate(ranks)}
        while running:
            ended: Any = multiprocessing.connection.wait(running, deadline - time.monotonic())
            if not ended:
                return f"the ranks hang: they did not finish in {_MOST_SECONDS} seconds"
            rank = running.pop(ended[0])
            ranks[rank].join()
            if ranks[rank].exitcode:
                return f"rank {rank} failed"
        return None
    finally:
        for process in ranks:
            process.kill()
            process.join()
