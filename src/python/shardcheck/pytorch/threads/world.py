"""All ranks of a mesh, each with its own view of `torch.distributed`."""

import contextlib
import datetime
import functools
import itertools
import math
import re
import threading
import types
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch._C._distributed_c10d import HashStore, _set_thread_isolation_mode  # type: ignore[attr-defined]
from torch.distributed import device_mesh
from torch.distributed import distributed_c10d as c10d

from shardcheck._core import InputError
from shardcheck.functions.ranks import RankError, Unsupported
from shardcheck.pytorch.threads.exchange import Exchange
from shardcheck.pytorch.threads.group import BACKEND, ThreadGroup
from shardcheck.pytorch.threads.lock import exclusively
from shardcheck.pytorch.threads.scheduler import Scheduler

T = TypeVar("T")

# What PyTorch says when it finds that the simulated backend lacks something.
_UNSUPPORTED_MESSAGES = re.compile(
    "No backend (type associated|for the parent)|find the default backend|not safe to split"
)

_this_rank = threading.local()
_identities = itertools.count(1)


def current_mesh() -> device_mesh.DeviceMesh:
    if not hasattr(_this_rank, "mesh"):
        raise InputError("device_mesh() is for a function that runs with collectives")
    mesh: device_mesh.DeviceMesh = _this_rank.mesh
    return mesh


class World:
    """A thread for each rank. They last from run to run, with their groups and DTensor caches."""

    def __init__(self, mesh: tuple[int, ...], names: tuple[str, ...] | None = None) -> None:
        self._mesh, self._names = mesh, names
        self._contexts: list[_RankContext] = []
        self._scheduler: Scheduler | None = None

    def run(self, tasks: Sequence[Callable[[], T]]) -> list[T]:
        """What each rank's task returns. Raises `RankError` or `Unsupported`."""
        with exclusively():
            # A run that stopped midway may have left some ranks with groups that others lack.
            in_step = len({context.groups.group_count for context in self._contexts}) == 1
            if self._scheduler is None or not self._scheduler.is_open or not in_step:
                self._scheduler = self._start()
            return self._run(self._scheduler, tasks)

    def close(self) -> None:
        if self._scheduler is not None:
            self._scheduler.close()
        self._scheduler, self._contexts = None, []

    def _start(self) -> Scheduler:
        self.close()
        count, store = math.prod(self._mesh), HashStore()
        # A rank that waits for a key keeps the turn, so no other could set it.
        store.set_timeout(datetime.timedelta(milliseconds=1))
        self._contexts = [_RankContext(rank, count) for rank in range(count)]
        scheduler = Scheduler(count)
        joins = [functools.partial(c.join, store, self._mesh, self._names) for c in self._contexts]
        try:
            self._run(scheduler, joins)
        except BaseException:
            scheduler.close()
            raise
        return scheduler

    def _run(self, scheduler: Scheduler, tasks: Sequence[Callable[[], T]]) -> list[T]:
        exchange = Exchange(scheduler)
        pairs = zip(self._contexts, tasks, strict=True)
        try:
            with _simulating(exchange):
                results = scheduler.run([functools.partial(c.run, exchange, t) for c, t in pairs])
        except RankError as error:
            if limit := _unsupported_cause(error.cause):
                raise limit from error.cause
            raise
        exchange.require_all_matched()
        return results


class Groups(c10d._World):
    """A table of process groups. The base keeps its own in globals."""

    pg_map = pg_names = pg_group_ranks = pg_backend_config = tags_to_pg = pg_to_tag = None  # type: ignore[assignment]
    group_count = 0

    def __init__(self) -> None:
        super().__init__()
        vars(self).update({name: {} for name, value in vars(Groups).items() if value is None})


def forget_groups() -> None:
    """Gives a forked process's one thread no process groups, whatever its parent had."""
    c10d._world = Groups()
    _set_thread_isolation_mode(True)


class _RankContext:
    """What one rank keeps from run to run."""

    def __init__(self, rank: int, count: int) -> None:
        self._rank, self._count = rank, count
        self.groups = Groups()
        # `DeviceMesh` tells ranks apart by their threads' identities, which the system reuses.
        identity = next(_identities)
        self._threading = types.SimpleNamespace(get_ident=lambda: identity)

    def join(self, store: Any, mesh: tuple[int, ...], names: tuple[str, ...] | None) -> None:
        # A backward pass on autograd's own threads could not take turns.
        torch.autograd.set_multithreading_enabled(False)
        ranks = range(self._count)
        name = c10d._process_group_name([], use_hashed_name=False)
        group = self.groups.default_pg = ThreadGroup(name, ranks, self._rank, "default_pg")
        c10d._register_pg_in_world(
            group,
            backend_name=BACKEND,
            store=store,
            group_name=name,
            backend_config=f"cpu:{BACKEND}",
            rank_mapping={rank: rank for rank in ranks},
            add_to_default_tag=True,
        )
        with warnings.catch_warnings(action="ignore"):  # of a backend that is not registered
            _this_rank.mesh = device_mesh.init_device_mesh("cpu", mesh, mesh_dim_names=names)
        for made in [group, *_this_rank.mesh.get_all_groups()]:
            made.is_permanent = True

    def run(self, exchange: Exchange, task: Callable[[], T]) -> T:
        """Runs `task` as this rank. `state.py` keeps the globals set here apart for each rank."""
        c10d._world = self.groups
        device_mesh.threading = self._threading  # type: ignore[attr-defined, assignment]
        if self._count == 1:
            c10d._check_not_self_rank = lambda *_: None
        try:
            return task()
        finally:
            self.groups.pg_coalesce_state.clear()
            # PyTorch holds on to a functional collective until something waits for its result.
            for call in exchange.pending.pop(self._rank, ()):
                for tensor in call.buffers():
                    torch.ops._c10d_functional.wait_tensor(tensor)


@contextlib.contextmanager
def _simulating(exchange: Exchange) -> Iterator[None]:
    try:
        ThreadGroup.exchange = exchange
        # Functional collectives then look up a group's name in a table of the calling thread.
        _set_thread_isolation_mode(True)
        yield
    finally:
        _set_thread_isolation_mode(False)
        ThreadGroup.exchange = None


def _unsupported_cause(error: BaseException | None) -> Unsupported | None:
    """The limit of the simulation that led to `error`, if one did."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        if isinstance(error, Unsupported):
            return Unsupported(str(error))
        if isinstance(error, dist.DistStoreError):
            return Unsupported("the simulated ranks cannot wait for each other in a store")
        if _UNSUPPORTED_MESSAGES.search(str(error)):
            return Unsupported(f"the simulated ranks cannot do this: {error}")
        error = error.__cause__ or error.__context__
    return None
