"""Matching the calls of different ranks, and moving their data.

Data moves only by PyTorch's operators, on the thread of the rank that sends or receives it, so that
a rank's dispatch mode sees every value that enters or leaves.
"""

import collections
import contextlib
import contextvars
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import torch
from torch import Tensor

from shardcheck.functions.ranks import RankError
from shardcheck.pytorch.threads.scheduler import Scheduler
from shardcheck.pytorch.threads.sites import Site

# Tensors by the global rank that they go to, or come from.
TensorsByRank: TypeAlias = Mapping[int, Sequence[Tensor]]
# A group's name and its global ranks.
Channel: TypeAlias = tuple[str, tuple[int, ...]]


class MismatchError(Exception):
    """Ranks made calls that do not fit together. Real ones would hang, crash or mix up data."""


@dataclass(eq=False)
class CommCall:
    """One rank's part in a collective, or one end of a message."""

    rank: int
    channel: Channel
    # All that the ranks of a collective must agree on, apart from their tensors.
    name: str
    # Copies of what it sends, so that the rank may go on to change the originals.
    sends: TensorsByRank
    receives: TensorsByRank
    # Set for a reduction, such as `all_reduce`: it combines what all ranks have sent.
    reduce: Callable[[Sequence[Tensor]], Tensor] | None = None
    # Set for `send` and `recv`, and None for a collective.
    tag: int | None = None
    site: Site = field(default_factory=Site.here)
    # The calls that it has been matched with, by rank.
    partners: dict[int, "CommCall"] = field(default_factory=dict)
    # The ranks whose data has been written to `receives`, once it has.
    sources: list[int] | None = None

    def awaited(self) -> list[int]:
        if self.sources is not None:
            return []
        if self.tag is not None:
            return [] if self.partners else [*self.sends, *self.receives]
        return [rank for rank in self.channel[1] if rank not in self.partners]

    def buffers(self) -> list[Tensor]:
        return list({id(t): t for tensors in self.receives.values() for t in tensors}.values())

    def deliver(self) -> None:
        if self.sources is not None:
            return
        sources = self.sources = [rank for rank in self.receives if rank in self.partners]
        # Partners refer to each other, which would keep their tensors until the collector runs.
        partners, self.partners = self.partners, {}
        if self.reduce is None:
            for source in sources:
                sent = partners[source].sends[self.rank]
                for buffer, value in zip(self.receives[source], sent, strict=True):
                    _write(buffer, _shaped_like(buffer, value))
        elif sources:
            for index, buffer in enumerate(self.receives[self.rank]):
                shares = (partners[source].sends[self.rank][index] for source in sources)
                _write(buffer, self.reduce([_shaped_like(buffer, share) for share in shares]))

    def __str__(self) -> str:
        return f"{self.name} in the group of ranks {list(self.channel[1])}"


# The call whose data the running operators move.
delivering = contextvars.ContextVar[CommCall | None]("delivering", default=None)


class Exchange:
    """The calls of one run. Data arrives only at `wait()`, so that a missing wait shows."""

    def __init__(self, scheduler: Scheduler) -> None:
        self.scheduler = scheduler
        self._counts: dict[tuple[Channel, int], Iterator[int]] = collections.defaultdict(
            itertools.count
        )
        # The n-th collective of each group, until all have joined it.
        self._incomplete: dict[tuple[Channel, int], dict[int, CommCall]] = {}
        self._unmatched: list[CommCall] = []
        # Each rank's calls that it has not waited for, oldest first.
        self.pending: dict[int, list[CommCall]] = collections.defaultdict(list)

    def post(self, call: CommCall) -> None:
        self.pending[call.rank].append(call)
        if call.tag is None:
            self._join(call)
        else:
            self._match(call)

    def complete(self, call: CommCall) -> None:
        """Delivers `call` and the group's earlier collectives, which precede it on a GPU stream."""
        pending = self.pending[call.rank]
        for done in pending[: pending.index(call) + 1]:
            if done is call or (done.channel, done.tag, call.tag) == (call.channel, None, None):
                token = delivering.set(done)
                try:
                    done.deliver()
                finally:
                    delivering.reset(token)
        pending.remove(call)

    def writers_of(self, tensors: Sequence[Tensor], rank: int, channel: Channel) -> list[CommCall]:
        """The rank's pending collectives in this group that have yet to fill one of `tensors`."""
        return [
            call
            for call in self.pending[rank]
            if call.channel == channel and call.tag is None and call.sources is None
            if any(itertools.starmap(_overlap, itertools.product(call.buffers(), tensors)))
        ]

    def require_all_matched(self) -> None:
        """On real ranks, a call that is left over would be matched with some later one."""
        waiting = (call for joined in self._incomplete.values() for call in joined.values())
        for call in itertools.chain(waiting, self._unmatched):
            absent = " and ".join(f"rank {rank}" for rank in call.awaited())
            message = f"rank {call.rank} calls {call}{call.site}, but {absent} returned without it"
            raise RankError(None, MismatchError(message))

    def _join(self, call: CommCall) -> None:
        key = call.channel, next(self._counts[call.channel, call.rank])
        joined = call.partners = self._incomplete.setdefault(key, {})
        joined[call.rank] = call
        for other in joined.values():
            if other.name != call.name:
                self._disagree(other, call, "the ranks make different calls")
            self._require_fit(other, call)
            self._require_fit(call, other)
        if not call.awaited():
            del self._incomplete[key]

    def _match(self, call: CommCall) -> None:
        for other in self._unmatched:
            send, receive = (call, other) if call.sends else (other, call)
            if (
                (other.channel, other.tag) == (call.channel, call.tag)
                and receive.rank in send.sends
                and send.rank in receive.receives
            ):
                self._require_fit(send, receive)
                send.partners, receive.partners = {receive.rank: receive}, {send.rank: send}
                self._unmatched.remove(other)
                return
        self._unmatched.append(call)

    def _require_fit(self, sender: CommCall, receiver: CommCall) -> None:
        """Backends move flat memory, so shapes may differ where the sizes agree."""
        sent, buffers = sender.sends.get(receiver.rank, ()), receiver.receives.get(sender.rank, ())
        if [(t.dtype, t.numel()) for t in sent] != [(t.dtype, t.numel()) for t in buffers]:
            self._disagree(
                sender,
                receiver,
                f"rank {sender.rank} sends {_describe(sent)} "
                f"where rank {receiver.rank} expects {_describe(buffers)}",
            )

    def _disagree(self, one: CommCall, other: CommCall, how: str) -> None:
        calls = sorted({one, other}, key=lambda call: (call.rank, call.name))
        lines = "".join(f"\n  rank {call.rank} calls {call}{call.site}" for call in calls)
        self.scheduler.fail(RankError(None, MismatchError(f"{how}:{lines}")))


def _shaped_like(buffer: Tensor, value: Tensor) -> Tensor:
    return value if value.shape == buffer.shape else value.reshape(buffer.shape)


def _write(buffer: Tensor, value: Tensor) -> None:
    with torch.inference_mode() if buffer.is_inference() else contextlib.nullcontext():
        buffer.copy_(value)


def _overlap(one: Tensor, other: Tensor) -> bool:
    if one.untyped_storage() is not other.untyped_storage():
        return False
    (start, end), (other_start, other_end) = _span(one), _span(other)
    return max(start, other_start) < min(end, other_end)


def _span(tensor: Tensor) -> tuple[int, int]:
    """The bytes of its storage in which it lies."""
    last = sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True))
    start = int(tensor.storage_offset()) * tensor.itemsize
    return start, start + (last + 1) * tensor.itemsize if tensor.numel() else start


def _describe(tensors: Sequence[Tensor]) -> str:
    names = (f"{str(t.dtype).removeprefix('torch.')}{list(t.shape)}" for t in tensors)
    return ", ".join(names) or "nothing"
