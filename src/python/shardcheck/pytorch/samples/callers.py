"""The calls of an operator that other operators make. However odd, a model can make them too."""

from shardcheck._core import Kernel, Tensor, probe_values
from shardcheck.pytorch.operators import TorchOperator
from shardcheck.pytorch.samples.tracing import callees, collector, run_with_backward
from shardcheck.pytorch.samples.vetting import Vetted
from shardcheck.values import Call


class Caller(Vetted):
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


def calls_made(caller: TorchOperator, calls: list[Call], callee: str) -> list[Call]:
    made: dict[str, list[Call]] = {}
    tracer = collector(made, only=callee)
    for number, call in enumerate(calls):
        inputs = probe_values(call)
        # A frozen input changes `output_mask`.
        frozen = number // 3 % len(inputs) if number % 3 == 2 else -1
        run_with_backward(caller, call, inputs, tracer, frozen)
    return made.get(callee, [])
