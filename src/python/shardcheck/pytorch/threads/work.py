"""The handle on calls that a rank has started."""

import functools
from collections.abc import Sequence
from typing import Any, Literal

import torch
from torch import Tensor
from torch._C._distributed_c10d import Work

from shardcheck.pytorch.threads.exchange import CommCall, Exchange
from shardcheck.pytorch.threads.scheduler import Wait
from shardcheck.pytorch.threads.sites import Site

# A rank that has asked this often, while no other could run, is taken to be waiting.
_MOST_POLLS = 100


class ThreadWork(Work):
    def __init__(
        self, exchange: Exchange, calls: Sequence[CommCall], outputs: Sequence[Tensor] = ()
    ) -> None:
        super().__init__()
        self._exchange, self._calls, self._outputs = exchange, calls, list(outputs)
        self._polls = 0

    def wait(self, timeout: object = None) -> bool:
        return self._complete("blocking")

    def synchronize(self) -> None:
        self.wait()

    def block_current_stream(self) -> None:
        self.wait()

    def is_completed(self) -> bool:
        self._polls += 1
        return self._complete("poll" if self._polls < _MOST_POLLS else "early")

    def is_success(self) -> bool:
        return True

    def get_future(self) -> torch.futures.Future[Any]:
        """One that is complete, since a rank that waited on a future would keep the turn."""
        self._complete("early")
        future: torch.futures.Future[Any] = torch.futures.Future()
        future.set_result(self._outputs)
        return future

    def result(self) -> list[Tensor]:
        self.wait()
        return self._outputs

    def _source_rank(self) -> int:
        self.wait()
        (call,) = self._calls
        return call.channel[1].index(*call.sources or ())

    source_rank = _source_rank

    def _complete(self, kind: Literal["blocking", "poll", "early"]) -> bool:
        for call in self._calls:
            if call not in self._exchange.pending[call.rank]:
                continue
            if call.awaited():
                describe = functools.partial("{}{}".format, call, Site.here())
                self._exchange.scheduler.wait(Wait(call.awaited, describe, kind))
            if call.awaited():
                return False
            self._exchange.complete(call)
        return True
