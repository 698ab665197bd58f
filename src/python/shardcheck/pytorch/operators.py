"""Everything in `torch.ops` as operators of the engine."""

import functools
import gc
from collections.abc import Callable
from typing import Any, TypeVar

import torch

from shardcheck._core import Distribution, Registry, Sampling
from shardcheck.pytorch.meta import guard_empty_shards
from shardcheck.pytorch.operands import is_unchecked
from shardcheck.pytorch.overloads import OverloadOperator
from shardcheck.pytorch.samples.opinfo import operators_named
from shardcheck.pytorch.samples.sampler import sample_calls
from shardcheck.values import Call

T = TypeVar("T")


class TorchOperator(OverloadOperator):
    """An overload as a job needs it: it draws its own calls, and guards against empty shards."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        # The call that `discover` or `check` was given. With `vary=True`, all calls come from it.
        self.examples: list[Call] = []

    def sample(self, sampling: Sampling) -> list[Call]:
        return sample_calls(self, sampling, self.examples)

    @functools.cached_property
    def distribute(self) -> Callable[[Distribution], Any] | None:
        """None lets the engine run the ranks without calling back into Python."""
        guard = functools.partial(guard_empty_shards, self.overload, self._schema)
        return guard if is_unchecked(self) else None


def operator_names() -> list[str]:
    """The operators that the dispatcher knows now. TorchScript's own built-ins are left out."""
    dispatched = set(torch._C._dispatch_get_all_op_names())
    return [
        f"{schema.name.replace('::', '.')}.{schema.overload_name or 'default'}"
        for schema in torch._C._jit_get_all_schemas()
        if f"{schema.name}.{schema.overload_name}".removesuffix(".") in dispatched
    ]


def torch_registry() -> Registry:
    return _registry_of(tuple(torch._C._dispatch_get_all_op_names()))


@functools.lru_cache(maxsize=1)
def _registry_of(dispatched: tuple[str, ...]) -> Registry:
    """Listing the schemas takes long, so it is done again only when the operators change."""
    return Registry.of(operator_names(), TorchOperator, operators_named)


def with_python_warnings(work: Callable[[], T]) -> T:
    """Runs `work` with the kernels' warnings sent to Python's filters, and not logged to stderr.

    PyTorch redirects them only inside a tensor's own methods, of which `apply_` calls back.
    """
    results: list[T] = []

    def once(value: float) -> float:
        results.append(work())
        return value

    torch.zeros(1, device="cpu").apply_(once)
    return results[0]


def warm_up() -> None:
    """Readies a worker: one thread, as tensors are tiny, and the libraries that start lazily."""
    torch.set_num_threads(1)
    square = torch.ones(4, 4)  # Any product starts BLAS.
    torch.ops.aten.mm.default(square, square)
    # A full collection would walk all of PyTorch's objects, for longer than most jobs take.
    gc.freeze()
