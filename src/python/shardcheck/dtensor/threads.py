"""Ranks as threads of this process. Each has its own DTensor caches, as a real rank does."""

import concurrent.futures
import functools
import math
import threading
from collections.abc import Callable, Sequence
from typing import TypeVar

import torch.distributed as dist

from shardcheck.dtensor import internals, rank

T = TypeVar("T")

_turn = threading.Lock()


class ThreadRanks:
    def __init__(self, sizes: tuple[int, ...]) -> None:
        count = math.prod(sizes)
        self._threads = [concurrent.futures.ThreadPoolExecutor(1) for _ in range(count)]
        store = dist.HashStore()
        self._run([functools.partial(rank.join, "threaded", store, r, sizes) for r in range(count)])

    def perform(self, tasks: Sequence[rank.Task]) -> list[list[rank.Piece]]:
        """Each rank's outputs. Raises what a rank raised."""
        return self._run([functools.partial(_perform_in_turn, task) for task in tasks])

    def _run(self, jobs: Sequence[Callable[[], T]]) -> list[T]:
        with internals.threaded_backend(_turn):
            futures = [thread.submit(job) for thread, job in zip(self._threads, jobs, strict=True)]
            _, waiting = concurrent.futures.wait(
                futures, rank.TIMEOUT.total_seconds(), concurrent.futures.FIRST_EXCEPTION
            )
            if waiting:
                with _turn:
                    internals.abort_collectives()
            errors = [future.exception() for future in futures]
            internals.resume_collectives()
        for error in errors:
            if isinstance(error, Exception):
                raise error
        if any(errors):
            raise TimeoutError("the ranks disagree on their collectives")
        return [future.result() for future in futures]


def _perform_in_turn(task: rank.Task) -> list[rank.Piece]:
    with _turn:
        return rank.perform(task)


@functools.cache
def thread_ranks(sizes: tuple[int, ...]) -> ThreadRanks:
    return ThreadRanks(sizes)
