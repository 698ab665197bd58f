"""A process group for ranks that take turns. It accepts what either gloo or NCCL does."""

import functools
import threading
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NoReturn, TypeAlias

import torch
from torch import Tensor
from torch._C._distributed_c10d import ProcessGroup

from shardcheck.functions.ranks import Unsupported
from shardcheck.pytorch.threads import buffers
from shardcheck.pytorch.threads.exchange import CommCall, Exchange
from shardcheck.pytorch.threads.reductions import Reducer
from shardcheck.pytorch.threads.work import ThreadWork

# Under this name, `DeviceMesh` keeps the meshes of different threads apart in DTensor's caches.
BACKEND = "threaded"

Tensors: TypeAlias = Sequence[Tensor]
# Tensors by the rank in the group that they go to, or come from.
TensorsByRank: TypeAlias = dict[int, Tensors]


def _collective(method: Callable[..., ThreadWork]) -> Any:
    """Keeps the base's short forms, such as `allreduce(tensor)`, which call back with options."""

    @functools.wraps(method)
    def in_any_form(group: "ThreadGroup", *args: Any, **kwargs: Any) -> Any:
        last = kwargs.get("opts", args[-1] if args else None)
        if type(last).__name__.endswith("Options"):
            return method(group, *args, **kwargs)
        return getattr(ProcessGroup, method.__name__)(group, *args, **kwargs)

    return in_any_form


class ThreadGroup(ProcessGroup):
    """It is its own backend. A `Backend`'s methods would run with dispatch modes turned off."""

    _device_types = (torch.device("cpu"),)  # type: ignore[assignment]
    supports_splitting = False

    # Set while ranks run.
    exchange: ClassVar[Exchange | None] = None

    def __init__(self, name: str, ranks: Sequence[int], rank: int, description: str) -> None:
        """`ranks` and `rank` are global."""
        super().__init__(ranks.index(rank), len(ranks))  # type: ignore[call-arg]
        self._name, self._ranks, self._rank = name, tuple(ranks), rank
        self._all = range(len(ranks))
        self._thread = threading.current_thread()
        self._batch: list[CommCall] | None = None
        self._description = description
        # Set for the mesh's own groups, which later runs reuse, so a function may not destroy them.
        self.is_permanent = False

    def getBackendName(self) -> str:
        return BACKEND

    def getGroupName(self) -> str:
        return self._name

    def getGroupDesc(self) -> str:
        return self._description

    def _get_backend(self, device: torch.device) -> Any:
        return self

    def new_group(
        self, ranks: Sequence[int], group_name: str, group_desc: str | None, **_: object
    ) -> "ThreadGroup | None":
        """`dist.new_group` asks the default group, whichever backend it was told to use."""
        if self._rank not in ranks:
            return None
        return ThreadGroup(group_name, ranks, self._rank, group_desc or "undefined")

    def shutdown(self) -> None:
        if self.is_permanent:
            self._refuse("a function cannot destroy the process groups of the simulated ranks")

    @_collective
    def allreduce(self, tensors: Tensors, opts: Any) -> ThreadWork:
        everyone = dict.fromkeys(self._all, self._stored(tensors))
        return self._start("all_reduce", everyone, everyone, tensors, opts.reduceOp)

    @_collective
    def allreduce_coalesced(self, tensors: Tensors, opts: Any) -> ThreadWork:
        everyone = dict.fromkeys(self._all, self._plain(tensors))
        return self._start("all_reduce", everyone, everyone, tensors, opts.reduceOp)

    @_collective
    def reduce(self, tensors: Tensors, opts: Any) -> ThreadWork:
        root, stored = opts.rootRank, self._stored(tensors)
        receives = dict.fromkeys(self._all, stored) if self.rank() == root else {}
        name = f"reduce to rank {self._global(root)}"
        return self._start(name, {root: stored}, receives, tensors, opts.reduceOp)

    @_collective
    def broadcast(self, tensors: Tensors, opts: Any) -> ThreadWork:
        root, stored = opts.rootRank, self._stored(tensors)
        name = f"broadcast from rank {self._global(root)}"
        if self.rank() != root:
            return self._start(name, {}, {root: stored}, tensors)
        return self._start(name, {peer: stored for peer in self._all if peer != root}, {}, tensors)

    @_collective
    def allgather(self, outputs: Sequence[Tensors], inputs: Tensors, opts: Any) -> ThreadWork:
        sends = dict.fromkeys(self._all, self._plain(inputs))
        return self._start("all_gather", sends, self._by_rank(outputs), outputs[0])

    @_collective
    def allgather_coalesced(
        self, outputs: Sequence[Tensors], inputs: Tensors, opts: Any
    ) -> ThreadWork:
        """Here `outputs` has a list for each rank, and not for each input."""
        return self.allgather(list(zip(*outputs, strict=True)), inputs, opts)  # type: ignore[no-any-return]

    @_collective
    def all_gather_single(self, output: Tensor, input: Tensor, opts: Any) -> ThreadWork:
        return self.all_gather_single_coalesced([output], [input], opts)  # type: ignore[no-any-return]

    @_collective
    def all_gather_single_coalesced(
        self, outputs: Tensors, inputs: Tensors, opts: Any
    ) -> ThreadWork:
        sends = dict.fromkeys(self._all, self._plain(inputs))
        return self._start("all_gather", sends, self._parts(outputs, inputs), outputs)

    @_collective
    def reduce_scatter(self, outputs: Tensors, inputs: Sequence[Tensors], opts: Any) -> ThreadWork:
        receives = dict.fromkeys(self._all, self._plain(outputs))
        sends = self._by_rank(inputs)
        return self._start("reduce_scatter", sends, receives, outputs, opts.reduceOp)

    @_collective
    def reduce_scatter_single(self, output: Tensor, input: Tensor, opts: Any) -> ThreadWork:
        return self.reduce_scatter_single_coalesced([output], [input], opts)  # type: ignore[no-any-return]

    @_collective
    def reduce_scatter_single_coalesced(
        self, outputs: Tensors, inputs: Tensors, opts: Any
    ) -> ThreadWork:
        receives = dict.fromkeys(self._all, self._plain(outputs))
        sends = self._parts(inputs, outputs)
        return self._start("reduce_scatter", sends, receives, outputs, opts.reduceOp)

    @_collective
    def gather(self, outputs: Sequence[Tensors], inputs: Tensors, opts: Any) -> ThreadWork:
        root = opts.rootRank
        receives = self._by_rank(outputs) if self.rank() == root else {}
        name = f"gather to rank {self._global(root)}"
        return self._start(
            name, {root: self._plain(inputs)}, receives, outputs[0] if outputs else ()
        )

    @_collective
    def gather_single(self, output: Tensor, input: Tensor, opts: Any) -> ThreadWork:
        root = opts.rootRank
        receives = self._parts([output], [input]) if self.rank() == root else {}
        name = f"gather to rank {self._global(root)}"
        return self._start(name, {root: self._plain([input])}, receives, [output])

    @_collective
    def scatter(self, outputs: Tensors, inputs: Sequence[Tensors], opts: Any) -> ThreadWork:
        root = opts.rootRank
        sends = self._by_rank(inputs) if self.rank() == root else {}
        name = f"scatter from rank {self._global(root)}"
        return self._start(name, sends, {root: self._plain(outputs)}, outputs)

    @_collective
    def alltoall(self, outputs: Tensors, inputs: Tensors, opts: Any) -> ThreadWork:
        return self._start("all_to_all", self._by_rank([inputs]), self._by_rank([outputs]), outputs)

    @_collective
    def all_to_all_single(
        self,
        output: Tensor,
        input: Tensor,
        output_sizes: Sequence[int],
        input_sizes: Sequence[int],
        opts: Any,
    ) -> ThreadWork:
        into, out_of = self._plain([output, input])
        sends = self._by_rank([buffers.rows_for_ranks(out_of, input_sizes, self.size())])
        receives = self._by_rank([buffers.rows_for_ranks(into, output_sizes, self.size())])
        return self._start("all_to_all", sends, receives, [output])

    @_collective
    def barrier(self, opts: Any) -> ThreadWork:
        return self._start("barrier", {}, {}, ())

    def monitored_barrier(self, timeout: object = None, wait_all_ranks: bool = False) -> None:
        self._start("monitored_barrier", {}, {}, ()).wait()

    def send(self, tensors: Tensors, peer: int, tag: int) -> ThreadWork:
        name = f"send to rank {self._global(peer)}"
        work = self._start(name, {peer: self._stored(tensors)}, {}, tensors, tag=tag)
        # The one rank of a reference run is its own neighbour, and cannot wait for itself.
        is_alone = torch.distributed.get_world_size() == 1
        return ThreadWork(self._exchange(), [], tensors) if is_alone else work

    def recv(self, tensors: Tensors, peer: int, tag: int) -> ThreadWork:
        name = f"recv from rank {self._global(peer)}"
        return self._start(name, {}, {peer: self._stored(tensors)}, tensors, tag=tag)

    def recv_anysource(self, tensors: Tensors, tag: int) -> ThreadWork:
        receives = dict.fromkeys(self._all, self._stored(tensors))
        return self._start("recv from any rank", {}, receives, tensors, tag=tag)

    def start_coalescing(self, device: torch.device) -> None:
        self._batch = []

    def end_coalescing(self, device: torch.device) -> ThreadWork:
        calls, self._batch = self._batch or [], None
        return ThreadWork(self._exchange(), calls)

    def _start(
        self,
        name: str,
        sends: TensorsByRank,
        receives: TensorsByRank,
        outputs: Tensors,
        op: Any = None,
        tag: int | None = None,
    ) -> ThreadWork:
        exchange, channel = self._exchange(), (self._name, self._ranks)
        reduction = None if op is None else Reducer.of(op)
        name += f" ({reduction.name})" if reduction else f" with tag {tag}" if tag else ""
        sent = {id(tensor): tensor for tensors in sends.values() for tensor in tensors}
        # On a GPU, a collective may read the result of an earlier one that nobody has waited for.
        if writers := exchange.writers_of([*sent.values()], self._rank, channel):
            ThreadWork(exchange, writers).get_future()
        copy = reduction.share if reduction else torch.clone
        copies = {key: copy(tensor) for key, tensor in sent.items()}
        call = CommCall(
            self._rank,
            channel,
            name,
            {
                self._ranks[peer]: [copies[id(t)] for t in tensors]
                for peer, tensors in sends.items()
            },
            {self._ranks[peer]: tensors for peer, tensors in receives.items()},
            reduction,
            tag,
        )
        exchange.post(call)
        if self._batch is not None:
            self._batch.append(call)
        return ThreadWork(exchange, [call], outputs)

    def _exchange(self) -> Exchange:
        if self.exchange is None or threading.current_thread() is not self._thread:
            self._refuse(
                "a process group was used outside the thread of the rank that made it. Simulated"
                " ranks share Python's globals and closures, so get groups within the function"
            )
        return self.exchange

    def _refuse(self, why: str) -> NoReturn:
        if self.exchange is None:
            raise Unsupported(why)
        self.exchange.scheduler.fail(Unsupported(why))

    def _global(self, peer: int) -> int:
        if peer not in self._all:
            raise ValueError(f"there is no rank {peer} in a group of {self.size()}")
        return self._ranks[peer]

    def _plain(self, tensors: Tensors) -> Tensors:
        if any(tensor.layout is not torch.strided for tensor in tensors):
            self._refuse("the simulated ranks cannot exchange sparse tensors")
        return [buffers.plain(tensor) for tensor in tensors]

    def _stored(self, tensors: Tensors) -> Tensors:
        plain = self._plain(tensors)
        return plain if self.size() == 1 else [buffers.as_stored(tensor) for tensor in plain]

    def _by_rank(self, lists: Sequence[Tensors]) -> TensorsByRank:
        """Each of `lists` has a tensor for each rank."""
        for tensors in lists:
            if len(tensors) != self.size():
                raise ValueError(f"a list of {len(tensors)} tensors for {self.size()} ranks")
        return dict(enumerate(zip(*map(self._plain, lists), strict=True)))

    def _parts(self, wholes: Tensors, parts: Tensors) -> TensorsByRank:
        pairs = zip(self._plain(wholes), parts, strict=True)
        return self._by_rank([buffers.equal_parts(*pair, self.size()) for pair in pairs])
