"""A thread for each rank, on PyTorch's in-process backend."""

import contextlib
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from functools import partial
from typing import Any, TypeVar

import torch.distributed as dist
from torch._C._distributed_c10d import HashStore, _set_thread_isolation_mode  # type: ignore[attr-defined]
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh
from torch.testing._internal.distributed import multi_threaded_pg as backend

from shardcheck._core import InputError
from shardcheck.functions.ranks import RankError

T = TypeVar("T")

DEADLOCK_SECONDS = 30.0

# The backend replaces globals of `torch.distributed`, so one world runs at a time.
_backend_lock = threading.Lock()
_turn = threading.Lock()
_this_rank = threading.local()


def current_mesh() -> DeviceMesh:
    if not hasattr(_this_rank, "mesh"):
        raise InputError("device_mesh() is for a function that runs with collectives")
    mesh: DeviceMesh = _this_rank.mesh
    return mesh


@contextlib.contextmanager
def taking_turns() -> Iterator[None]:
    """Lets other such ranks run only while this one waits in a collective."""
    with _turn:
        _this_rank.has_turn = True
        try:
            yield
        finally:
            _this_rank.has_turn = False


class World:
    def __init__(self, mesh: tuple[int, ...], names: tuple[str, ...] | None = None) -> None:
        ranks = range(math.prod(mesh))
        self._threads = [ThreadPoolExecutor(1) for _ in ranks]
        store = HashStore()

        def join(rank: int) -> None:
            dist.init_process_group("threaded", rank=rank, world_size=len(ranks), store=store)
            _this_rank.mesh = init_device_mesh("cpu", mesh, mesh_dim_names=names)

        self.run([partial(join, rank) for rank in ranks])

    def run(self, tasks: Sequence[Callable[[], T]]) -> list[T]:
        """What each rank's task returns. Raises `RankError`."""
        with _threaded_backend():
            futures = [t.submit(task) for t, task in zip(self._threads, tasks, strict=True)]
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

    def close(self) -> None:
        with _threaded_backend():
            for thread in self._threads:
                thread.submit(dist.destroy_process_group)
                thread.shutdown()


@contextlib.contextmanager
def _threaded_backend() -> Iterator[None]:
    with _backend_lock:
        backend._install_threaded_pg()
        _set_thread_isolation_mode(True)
        backend.Collective.join = _join_out_of_turn  # type: ignore[method-assign]
        try:
            yield
        finally:
            backend.Collective.join = _join  # type: ignore[method-assign]
            _set_thread_isolation_mode(False)
            backend._uninstall_threaded_pg()


_join: Callable[..., Any] = backend.Collective.join


def _join_out_of_turn(collective: Any, rank: int, data: Any) -> Any:
    if not getattr(_this_rank, "has_turn", False):
        return _join(collective, rank, data)
    _turn.release()
    try:
        return _join(collective, rank, data)
    finally:
        _turn.acquire()
