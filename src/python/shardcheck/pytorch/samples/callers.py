"""The calls of an operator that other operators make, as `gelu` calls `gelu_backward`.

PyTorch itself has made them, so they are valid even where the kernel checks nothing.
"""

from shardcheck._core import Kernel, Tensor, probe_values
from shardcheck.pytorch.overloads import OverloadOperator
from shardcheck.pytorch.samples.capture import callees, capture_into, run_with_backward
from shardcheck.pytorch.samples.meta_checked import MetaCheckedOperator
from shardcheck.values import Call

# One call in this many has an input without `requires_grad`, which changes `output_mask`.
_FREEZE_EVERY = 3


class CallerOperator(MetaCheckedOperator):
    """An operator that takes only the calls in which it runs `callee`, forward or backward."""

    def __init__(self, name: str, callee: str) -> None:
        super().__init__(name)
        self._callee = callee

    def bind(self, call: Call) -> Kernel:
        plain = super().bind(call)

        def run(inputs: list[Tensor]) -> list[Tensor]:
            outputs = plain.run(inputs)
            if self._callee not in callees(self, call, inputs):
                raise LookupError(f"the call does not reach {self._callee}")
            return outputs

        return Kernel.of_function(run)


def calls_made(caller: OverloadOperator, calls: list[Call], callee: str) -> list[Call]:
    """The calls of `callee` that running and differentiating these `calls` of `caller` makes."""
    made: dict[str, list[Call]] = {}
    mode = capture_into(made, only=callee)
    for number, call in enumerate(calls):
        inputs = probe_values(call)
        group, position = divmod(number, _FREEZE_EVERY)
        frozen = group % len(inputs) if position == _FREEZE_EVERY - 1 else None
        run_with_backward(caller, call, inputs, mode, frozen)
    return made.get(callee, [])
