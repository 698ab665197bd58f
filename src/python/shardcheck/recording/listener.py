"""Hears each operator call of a model, with where it is made and what surrounds it."""

import os
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any

import torch
from torch._ops import HigherOrderOperator
from torch.distributed.tensor import DTensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.weak import WeakIdKeyDictionary

from shardcheck._core import InputError
from shardcheck.dtensor import internals
from shardcheck.pytorch.trace.frames import ForwardSites, Site, is_in_backward, place_within
from shardcheck.pytorch.trace.mode import OpCall, tensors_in
from shardcheck.recording.seen import SeenCall

# Collectives and bookkeeping, which have no sharding rules.
_IGNORED_NAMESPACES = ("c10d", "_c10d", "_dtensor", "prim.", "profiler", "device_mesh")
# Their functions are run on ordinary tensors, whose calls can be heard too.
_CONTROL_FLOW = ("cond", "while_loop")
# They hand their input's values on, so that the two halves of a cross entropy still meet.
_COPIES = ("_to_copy", "clone", "view", "_unsafe_view", "alias", "detach")
# A rule may be wrong for negative values alone, which their results do not have.
_NEVER_NEGATIVE = ("linalg_vector_norm", "_foreach_norm", "norm", "abs", "exp", "sqrt", "_softmax")


class Listener(TorchDispatchMode):
    supports_higher_order_operators = True

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        # The distinct calls in the order of their first use, and how often each was made.
        self.calls: dict[Hashable, SeenCall] = {}
        self.counts: Counter[Hashable] = Counter()
        # By operator and reason, the calls that a calls file cannot hold.
        self.unfit: Counter[tuple[str, str]] = Counter()
        self._forward = ForwardSites(by_thread=False)
        self._names: WeakIdKeyDictionary = WeakIdKeyDictionary()
        # For a DTensor that is a view, the calls that led to it from its base.
        self._views = WeakIdKeyDictionary()
        # What `loss_parallel` has left half done: log-probabilities, and their gradients.
        self._halves = WeakIdKeyDictionary()
        self._nonnegative = WeakIdKeyDictionary()

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        """`flex_attention` and `cond` trace their functions with Dynamo even in an eager model."""
        return True

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if isinstance(func, HigherOrderOperator):
            return self._run_higher_order(func, args, kwargs or {})
        call = OpCall(func, args, kwargs or {})
        if not call.tensors() or str(func).startswith(_IGNORED_NAMESPACES):
            return call.run()
        seen = self._hear(call)
        result = call.run()
        self._follow(call, seen, tensors_in(result))
        return result

    def _run_higher_order(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        def heard(function: Callable[..., Any]) -> Callable[..., Any]:
            def run(*operands: Any) -> Any:
                with self:
                    return function(*operands)

            return run

        if func.name() in _CONTROL_FLOW:
            args = [heard(arg) if callable(arg) else arg for arg in args]
        else:
            self.unfit[f"higher_order.{func.name()}", "it takes functions"] += 1
        return func(*args, **kwargs)

    def _hear(self, call: OpCall) -> SeenCall | None:
        made_in = self._place()
        try:
            seen = replace(SeenCall.of(call, self._nonnegative), made_in=made_in)
        except InputError as error:
            self.unfit[str(call.op), str(error)] += 1
            return None
        if seen.is_distributed() and internals.is_in_loss_parallel(call.op):
            steps = self._steps_of_loss(call)
            if steps is None:
                return None
            seen = seen.with_steps(*steps)
        self._keep(seen)
        for written in call.written():
            for view in self._views.get(written, ()):
                self._keep(view.with_steps("write"))
        return seen

    def _steps_of_loss(self, call: OpCall) -> list[str] | None:
        """None for a backward call that the program around its forward call will make.

        `nll_loss` does the backward pass of `log_softmax` too, so the two are right only together.
        """
        first = call.args[0]
        if call.name == "_log_softmax":
            return ["loss_parallel"]
        if call.name.endswith("_forward"):
            setting = "parallel_cross_entropy" if first in self._halves else "loss_parallel"
            return [setting, *["backward"] * first.requires_grad]
        is_paired = call.name.startswith("nll_loss") or first in self._halves
        return None if is_paired else ["loss_parallel"]

    def _follow(self, call: OpCall, seen: SeenCall | None, results: list[torch.Tensor]) -> None:
        first = call.tensors()[0]
        for written in call.written():
            self._nonnegative.pop(written, None)
        if call.name in _NEVER_NEGATIVE or (call.name in _COPIES and first in self._nonnegative):
            for result in results:
                self._nonnegative[result] = True
        if not isinstance(first, DTensor):
            return
        is_half = call.name in ("_log_softmax", "nll_loss_backward", "nll_loss2d_backward")
        for result in results:
            if is_half or (call.name in _COPIES and first in self._halves):
                self._halves[result] = True
            if seen is not None and call.op.is_view and call.name != "detach":
                self._views[result] = (*self._views.get(first, ()), seen)

    def _keep(self, seen: SeenCall) -> None:
        for part in seen.itemized():
            key = part.key()
            self.calls.setdefault(key, part)
            self.counts[key] += 1

    def _place(self) -> str:
        """Such as "backward of layers.0.mlp, models/llama.py:151"."""
        modules, (file, line) = place_within()
        if modules and modules[0] not in self._names:
            self._names.update({module: name for name, module in modules[-1].named_modules()})
        site = Site(next((self._names[m] for m in modules if m in self._names), ""), file, line)
        prefix = ""
        if not is_in_backward():
            self._forward.note(site)
        elif not modules:  # Activation checkpointing runs them again.
            site, prefix = self._forward.of_running_node() or site, "backward of "
        short = os.path.relpath(site.file) if site.file.startswith(os.getcwd()) else site.file
        source = f"{short.rpartition('site-packages/')[2]}:{site.line}" if site.file else ""
        return prefix + ", ".join(filter(None, [site.module, source]))
