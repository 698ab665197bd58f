"""The steps of one run of a PyTorch function."""

from typing import Any

import torch
from torch.utils.weak import WeakIdKeyDictionary

from shardcheck._core import CLOSED_OVER, DType, InputError, Step, Tensor, TensorSpec, parse_dtype
from shardcheck.functions.ranks import Arrays, Body
from shardcheck.functions.tracing import SMALL_CONSTANT
from shardcheck.pytorch.arguments import torch_dtype
from shardcheck.pytorch.trace.frames import place_within
from shardcheck.pytorch.trace.mode import KernelMode, OpCall, is_dense
from shardcheck.pytorch.trace.value_reads import ValueReads
from shardcheck.values import Call, Value, map_leaves

# A larger constant than `SMALL_CONSTANT` is recorded with its range, if a sample of about this many
# elements has few distinct values.
_SAMPLE_SIZE = 1024
_FEW_VALUES = 8


def trace(body: Body, arrays: Arrays) -> list[Step]:
    tracer = _Tracer(arrays)
    with tracer.active(), ValueReads(tracer.on_read):
        body(arrays)
    return tracer.steps


class _Tracer(KernelMode):
    def __init__(self, inputs: Arrays) -> None:
        super().__init__()
        self.steps: list[Step] = []
        # By a tensor's number in the trace, whether it depends on an input.
        self._varies = [True] * len(inputs)
        self._numbers = WeakIdKeyDictionary({tensor: i for i, tensor in enumerate(inputs)})
        # A write through one view changes all views of the storage.
        self._last_writes = WeakIdKeyDictionary()
        self._module_names: dict[int, str] = {}

    def on_kernel(self, call: OpCall) -> Any:
        arguments, operands = self._describe(call)
        result = call.run()
        self._record(call, arguments, operands, result)
        return result

    def on_custom(self, call: OpCall) -> Any:
        arguments, operands = self._describe(call)
        first = len(self._varies)
        before = len(self.steps)
        result = self.step_into(call)
        made = map(self._number_of, call.outputs(result))
        if not any(number >= first and self._varies[number] for number in made):
            # A compiled kernel shows nothing but its allocations.
            del self.steps[before:], self._varies[first:]
            for table in self._numbers, self._last_writes:
                for key in [key for key, number in table.items() if number >= first]:
                    del table[key]
            self._record(call, arguments, operands, result)
        return result

    def on_read(self, tensor: torch.Tensor) -> None:
        call: Call = {"self": _spec_of(tensor, is_constant=False)}
        self.steps.append(Step("python.tolist", call, [self._number_of(tensor)], [], *self._site()))

    def _number_of(self, tensor: torch.Tensor) -> int:
        own: int = self._numbers.get(tensor, CLOSED_OVER)
        if not is_dense(tensor):
            return own
        return max(own, int(self._last_writes.get(tensor.untyped_storage(), CLOSED_OVER)))

    def _describe(self, call: OpCall) -> tuple[Call, list[int]]:
        operands: list[int] = []

        def value_of(argument: Any) -> Value:
            match argument:
                case torch.Tensor():
                    operands.append(number := self._number_of(argument))
                    return _spec_of(argument, number == CLOSED_OVER or not self._varies[number])
                case torch.dtype():
                    return _nearest_dtype(argument)
                case None | bool() | int() | float() | str():
                    return argument
            return str(argument)

        # A default may be the very constant that matters, as `ignore_index` is.
        given = call.named()
        named = {a.name: given.get(a.name, a.default_value) for a in call.op._schema.arguments}
        return map_leaves(value_of, named), operands

    def _record(self, call: OpCall, arguments: Call, operands: list[int], result: Any) -> None:
        results = call.outputs(result)
        # `empty_like(x)` takes only the shape from `x`.
        varies = "empty" not in call.name and not call.name.endswith("_like")
        varies = varies and any(n != CLOSED_OVER and self._varies[n] for n in operands)
        for tensor in results:
            self._numbers[tensor] = len(self._varies)
            self._varies.append(varies)
        for tensor in filter(is_dense, call.written()):
            self._last_writes[tensor.untyped_storage()] = self._numbers[tensor]
        specs = [_spec_of(tensor, is_constant=False) for tensor in results]
        self.steps.append(Step(str(call.op), arguments, operands, specs, *self._site()))

    def _site(self) -> tuple[str, str, int]:
        """The innermost module, and the innermost line that is neither PyTorch's nor ours."""
        modules, line = place_within(trace.__code__)
        if modules and id(modules[0]) not in self._module_names:
            self._module_names |= {id(m): name for name, m in modules[-1].named_modules()}
        return self._module_names.get(id(modules[0]), "") if modules else "", *line


def _nearest_dtype(dtype: torch.dtype) -> DType:
    try:
        return parse_dtype(str(dtype))
    except InputError:
        if dtype.is_complex:
            return DType.complex64
        return DType.bfloat16 if dtype.is_floating_point else DType.int64


def _spec_of(tensor: torch.Tensor, is_constant: bool) -> TensorSpec:
    dtype = _nearest_dtype(tensor.dtype)
    if not is_constant or not is_dense(tensor):
        return TensorSpec.unchecked(tensor.shape, dtype)
    plain = tensor.detach().to("cpu", torch_dtype(dtype))
    if plain.numel() <= SMALL_CONSTANT:
        return TensorSpec.fixed(Tensor.from_torch(plain))
    # Trials aim at the values of bounds and masks, which are few. A weight's are many, and no use.
    sample = plain.real.flatten()[:: plain.numel() // _SAMPLE_SIZE + 1].unique()
    bounds = (float(sample[0]), float(sample[-1])) if len(sample) <= _FEW_VALUES else None
    return TensorSpec.unchecked(tensor.shape, dtype, bounds)
