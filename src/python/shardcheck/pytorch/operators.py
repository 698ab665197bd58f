"""Everything in `torch.ops` as operators of the engine."""

import functools
import gc
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch

from shardcheck._core import (
    Distribution,
    Kernel,
    Operator,
    Registry,
    Sampling,
    Schema,
    ShadowLog,
    Tensor,
    TensorPool,
    Trace,
)
from shardcheck.pytorch.arguments import mutated_inputs, torch_arguments
from shardcheck.pytorch.meta import refuse_stray_empty_shards
from shardcheck.pytorch.trace.custom import CustomShadow, trace_of
from shardcheck.values import Call

T = TypeVar("T")

# These have no tag, unlike the random operators.
_UNINITIALISED = re.compile(r"(aten|prims)\.(_?(new_)?empty|_?resize)")
# A random operator draws nothing while one of these arguments is zero or false.
_RANDOMNESS_SWITCHES = ("p", "dropout_p", "dropout", "train", "training")

# What `shardcheck.example` has been given, by operator.
declared_examples: dict[str, list[Call]] = {}


def find_overload(name: str) -> Any:
    """The `OpOverload` with a full name such as "aten.sum.dim_IntList"."""
    namespace, packet, overload = name.split(".")
    return getattr(getattr(getattr(torch.ops, namespace), packet), overload)


class TorchOperator(Operator):
    def __init__(self, name: str, is_anchored: bool = False) -> None:
        self.overload = find_overload(name)
        self._schema = Schema.parse(str(self.overload._schema))
        super().__init__(self._schema)
        # If there are any, open calls start from these and from nothing else.
        self.examples = list(declared_examples.get(name, []))
        # Whether that is one call which the user gave to be varied.
        self.is_anchored = is_anchored
        self._pool = TensorPool()

    def bind(self, call: Call) -> Kernel:
        args, kwargs = torch_arguments(self.schema, call)
        mutated = [] if self.schema.returns else mutated_inputs(self.schema, call)
        # `op` is the compiled callable that the overload's `__call__` forwards to.
        return Kernel.of_torch(self.overload.op, args, kwargs, mutated, self._pool)

    def sample(self, sampling: Sampling) -> list[Call]:
        # The sampler makes operators of its own.
        from shardcheck.pytorch.samples.sampler import sample_calls

        return sample_calls(self, sampling)

    def trace(self, call: Call, inputs: Sequence[Tensor]) -> Trace | None:
        """One of PyTorch's own kernels is a single step."""
        if self.name.startswith(("aten.", "prims.")):
            return None
        return trace_of(self.overload, self._schema, call, inputs)

    def shadow(self, log: ShadowLog) -> Operator:
        return CustomShadow(self.overload, self._schema, log)

    @functools.cached_property
    def distribute(self) -> Callable[[Distribution], Any] | None:
        from shardcheck.pytorch.samples.kinship import is_unchecked

        guard = functools.partial(refuse_stray_empty_shards, self.overload, self._schema)
        return guard if is_unchecked(self) else None

    def specifies_values(self, call: Call, output: int) -> bool:
        if torch.Tag.nondeterministic_seeded in self.overload.tags:
            return any(call.get(switch) == 0 for switch in _RANDOMNESS_SWITCHES)
        return not _UNINITIALISED.match(self.name)

    def tie_dim(self, call: Call, output: int) -> int | None:
        return self.schema.aten_tie_dim(call, output)


def operator_names() -> list[str]:
    """The operators that the dispatcher knows now. TorchScript's own built-ins are left out."""
    dispatched = set(torch._C._dispatch_get_all_op_names())
    return [
        f"{schema.name.replace('::', '.')}.{schema.overload_name or 'default'}"
        for schema in torch._C._jit_get_all_schemas()
        if f"{schema.name}.{schema.overload_name}".removesuffix(".") in dispatched
    ]


def _behind_opinfos(pattern: str) -> list[str]:
    from shardcheck.pytorch.samples.opinfo import operators_named

    return operators_named(pattern)


def torch_registry() -> Registry:
    return _registry_of(tuple(torch._C._dispatch_get_all_op_names()))


@functools.lru_cache(maxsize=1)
def _registry_of(dispatched: tuple[str, ...]) -> Registry:
    """Listing the schemas takes long, so it is done again only when the operators change."""
    return Registry.of(operator_names(), TorchOperator, _behind_opinfos)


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
    square = torch.ones(4, 4)
    torch.ops.aten.mm.default(square, square)
    # A full collection would walk all of PyTorch's objects, for longer than most jobs take.
    gc.freeze()
