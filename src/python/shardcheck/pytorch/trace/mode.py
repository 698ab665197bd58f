"""A dispatch mode that sees each kernel call, those inside custom operators too."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch._C import DispatchKey
from torch._ops import OpOverload
from torch.utils._python_dispatch import TorchDispatchMode

from shardcheck.values import leaves, map_leaves

_BELOW_PYTHON = torch._C._dispatch_keyset_full_after(DispatchKey.Python)


@dataclass(frozen=True)
class OpCall:
    op: OpOverload
    args: Sequence[Any]
    kwargs: dict[str, Any]

    @property
    def name(self) -> str:
        """Without namespace, overload or in-place mark: "add" for `aten.add_.Tensor`."""
        return _short_name(self.op)

    def run(self) -> Any:
        return self.op(*self.args, **self.kwargs)

    def map(self, change: Callable[[Any], Any]) -> "OpCall":
        """The call with each argument changed, or each item if it is a list."""
        return OpCall(self.op, map_leaves(change, self.args), map_leaves(change, self.kwargs))

    def named(self) -> dict[str, Any]:
        """The arguments that were given. The dispatcher leaves out those at their defaults."""
        names = (argument.name for argument in self.op._schema.arguments)
        return dict(zip(names, self.args, strict=False)) | self.kwargs

    def tensors(self) -> list[torch.Tensor]:
        return tensors_in([*self.args, *self.kwargs.values()])

    def written(self) -> list[torch.Tensor]:
        names = _written_names(self.op)
        return tensors_in([self.named().get(name) for name in names]) if names else []

    def outputs(self, result: Any) -> list[torch.Tensor]:
        """The tensors that it made or wrote, if it returned `result`."""
        return list({id(t): t for t in [*tensors_in(result), *self.written()]}.values())


def tensors_in(value: Any) -> list[torch.Tensor]:
    return [leaf for leaf in leaves(value) if isinstance(leaf, torch.Tensor)]


def is_dense(tensor: torch.Tensor) -> bool:
    """Whether its elements lie in its storage, unlike a sparse, fake or wrapper tensor's."""
    return (
        type(tensor) in (torch.Tensor, torch.nn.Parameter)
        and tensor.layout is torch.strided
        and not (tensor.is_meta or tensor.is_nested or tensor.is_quantized)
        and not tensor._is_zerotensor()
    )


class EagerDispatchMode(TorchDispatchMode):
    """A dispatch mode for code that is not compiled."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """If True, PyTorch imports Dynamo at the first call to disable it, which takes seconds."""
        return False


class KernelMode(EagerDispatchMode):
    """Hands a subclass the calls on plain tensors. DTensor's come as those on its local tensors."""

    def on_kernel(self, call: OpCall) -> Any:
        """Runs a call of one of PyTorch's own kernels."""
        raise NotImplementedError

    def on_custom(self, call: OpCall) -> Any:
        """Runs a custom operator. `step_into` shows the calls that it makes, if it makes any."""
        raise NotImplementedError

    def step_into(self, call: OpCall) -> Any:
        tensors = call.tensors()
        keys = torch._C._dispatch_keys(tensors[0] if tensors else torch.empty(0))
        with self.active():
            return call.op.redispatch(keys & _BELOW_PYTHON, *call.args, **call.kwargs)

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        """Unlike `with self`, it sets no globals, which ranks would restore in the wrong order."""
        torch._C._push_on_torch_dispatch_stack(self)
        try:
            yield
        finally:
            torch._C._pop_torch_dispatch_stack(None)

    def __torch_dispatch__(
        self, func: Any, types: Sequence[type], args: Any = (), kwargs: Any = None
    ) -> Any:
        if any(kind not in (torch.Tensor, torch.nn.Parameter) for kind in types):
            return NotImplemented
        call = OpCall(func, args, kwargs or {})
        # DTensor infers shapes on fake tensors.
        if torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.FAKE) is not None:
            return call.run()
        if _is_composite(func) or _is_collective(func):
            return self.step_into(call)
        return self.on_kernel(call) if func.namespace in ("aten", "prim") else self.on_custom(call)


@contextlib.contextmanager
def eagerly() -> Iterator[None]:
    """Keeps `torch.compile` and oneDNN from fusing steps into kernels that have no float64 form."""
    with contextlib.ExitStack() as stack:
        if "torch._dynamo" in sys.modules:
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        stack.callback(torch._C._set_mkldnn_enabled, torch._C._get_mkldnn_enabled())
        torch._C._set_mkldnn_enabled(False)
        yield


@functools.cache
def _short_name(op: Any) -> str:
    name: str = op.overloadpacket.__name__
    return name.removesuffix("_")


@functools.cache
def _written_names(op: Any) -> list[str]:
    return [argument.name for argument in op._schema.arguments if argument.is_write]


@functools.cache
def _is_composite(op: Any) -> bool:
    """Like `linear`. Autograd decomposes these, but not in inference mode or a custom operator."""
    return torch._C._dispatch_has_kernel(op.name()) and bool(
        op.has_kernel_for_dispatch_key(DispatchKey.CompositeImplicitAutograd)
        and not op.has_kernel_for_dispatch_key(DispatchKey.CPU)
        and not op.has_kernel_for_dispatch_key(DispatchKey.CompositeExplicitAutograd)
    )


def _is_collective(op: Any) -> bool:
    """The simulated process group moves its data with ordinary calls."""
    return "c10d" in op.namespace or op.namespace == "_dtensor"
