"""PyTorch's collectives, on its in-process backend with a thread for each rank."""

import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from functools import partial
from typing import TypeVar

import torch.distributed as dist
from torch._C._distributed_c10d import (  # type: ignore[attr-defined]
    HashStore,
    Store,
    _set_thread_isolation_mode,
)
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh
from torch.testing._internal.distributed import multi_threaded_pg as backend

from shardcheck._core import InputError
from shardcheck.functions.ranks import Arrays, Axes, Body, RankError

T = TypeVar("T")

DEADLOCK_SECONDS = 30.0

# The backend replaces globals of `torch.distributed`, so one function uses it at a time.
_backend_lock = threading.Lock()
_this_rank = threading.local()


def current_mesh() -> DeviceMesh:
    if not hasattr(_this_rank, "mesh"):
        raise InputError("device_mesh() is for a function that runs with collectives")
    mesh: DeviceMesh = _this_rank.mesh
    return mesh


class ThreadRanks:
    def __init__(self, axes: Axes) -> None:
        self.axes = axes
        self._worlds: dict[tuple[int, ...], list[ThreadPoolExecutor]] = {}
        _backend_lock.acquire()
        backend._install_threaded_pg()
        _set_thread_isolation_mode(True)

    def run(
        self, mesh: tuple[int, ...], bodies: Sequence[Body], inputs: Sequence[Arrays]
    ) -> Sequence[Arrays]:
        if mesh not in self._worlds:
            ranks = range(math.prod(mesh))
            self._worlds[mesh] = [ThreadPoolExecutor(1) for _ in ranks]
            store = HashStore()
            self._on_each(mesh, [partial(self._join, mesh, rank, store) for rank in ranks])
        return self._on_each(
            mesh, [partial(_settled, *work) for work in zip(bodies, inputs, strict=True)]
        )

    def close(self) -> None:
        try:
            for threads in self._worlds.values():
                for thread in threads:
                    thread.submit(dist.destroy_process_group)
                    thread.shutdown()
        finally:
            _set_thread_isolation_mode(False)
            backend._uninstall_threaded_pg()
            _backend_lock.release()

    def _join(self, mesh: tuple[int, ...], rank: int, store: Store) -> None:
        dist.init_process_group("threaded", rank=rank, world_size=math.prod(mesh), store=store)
        _this_rank.mesh = init_device_mesh("cpu", mesh, mesh_dim_names=self.axes.names)

    def _on_each(self, mesh: tuple[int, ...], tasks: Sequence[Callable[[], T]]) -> list[T]:
        futures = [t.submit(task) for t, task in zip(self._worlds[mesh], tasks, strict=True)]
        try:
            wait(futures, DEADLOCK_SECONDS, FIRST_EXCEPTION)
        finally:
            stuck = [rank for rank, future in enumerate(futures) if not future.done()]
            # A rank that waits in a collective for one that has left ends with SystemExit.
            while wait(futures, timeout=0.001).not_done:
                with backend.ProcessLocalGroup._coll_lock:
                    backend.ProcessLocalGroup.exception_handle(None)
            backend.ProcessLocalGroup.reset()
        for rank, future in enumerate(futures):
            if isinstance(error := future.exception(), Exception):
                raise RankError(rank, error)
        if any(future.exception() for future in futures):
            waited = f"it still waited in a collective after {DEADLOCK_SECONDS:g} s"
            raise RankError(min(stuck, default=0), TimeoutError(waited))
        return [future.result() for future in futures]


def _settled(body: Body, arrays: Arrays) -> Arrays:
    """A functional collective returns a wrapper, which gives its tensor to the first operator."""
    return [output.clone() for output in body(arrays)]
