"""The calls on which the two kernels of an operator are compared."""

import contextlib
import os
import random

import torch

from conformance.compare import FLOATS
from shardcheck._core import (
    Draw,
    DType,
    Operator,
    Registry,
    Sampling,
    TensorSpec,
    format_call,
    tensors_of,
)
from shardcheck.pytorch.operators import TorchOperator
from shardcheck.pytorch.samples import capture, opinfo
from shardcheck.pytorch.samples.programs import subsample

CALLS = int(os.environ.get("SHARDCHECK_CONFORMANCE_CALLS", "40"))
NAMES = [name for name in Registry.builtin().names() if name.startswith("aten.")]
REAL_DTYPES = [dtype for dtype in DType if not dtype.name.startswith("complex")]


def generated_calls(op: Operator, count: int):
    """The operator's own calls, from small to large."""
    drawn = (op.generate(Draw(seed, scale=seed * 13 % 101)) for seed in range(count))
    return [call for call in drawn if call is not None]


def spoiled_calls(op: Operator, count: int):
    """Its own calls with one thing changed, of which many must be rejected."""
    rng = random.Random(op.name)
    spoilers = [_retype_all, _retype_one, _resize_one, _change_number]
    return [
        op.schema.bind(rng.choice(spoilers)(call, rng))
        for call in generated_calls(op, count)
        if tensors_of(call)
    ]


def opinfo_calls(op: Operator, count: int):
    """What PyTorch's own samples call, directly or from other operators, with their values."""
    made = {op.name: []}
    for programs in opinfo.programs_named_like(op.name.split(".")[1]):
        made[op.name] += programs.direct_calls.get(op.name, [])
        for name in programs.callers.get(op.name, []):
            _trace(
                TorchOperator(name),
                programs.direct_calls[name],
                capture.capture_into(made, op.name),
            )
    return _real_calls(op, subsample(made[op.name], count))


def explored_calls(op: Operator, count: int):
    """The calls of `--kernels torch`, which owe nothing to the built-in generator."""
    # On integers, PyTorch's smooth_l1_loss_backward divides by 0 and ends the process.
    dtypes = FLOATS if "loss_backward" in op.name else REAL_DTYPES
    explored = _real_calls(op, TorchOperator(op.name).sample(Sampling(0, count, dtypes)))
    return [call for call in explored if _is_torch_call(op, call)]


def _is_torch_call(op, call):
    """False if a number stands in a tensor's place where PyTorch itself would take none."""
    names = [parameter.name for parameter in op.schema.parameters if parameter.type == "Tensor"]
    has_number = any(isinstance(call[name], int | float) for name in names)
    return not has_number or torch._C._should_allow_numbers_as_tensors(op.name.split(".")[1])


def _trace(caller, calls, tracer):
    with capture.reproducibly():
        for given in calls:
            call = caller.schema.bind(given)
            inputs = [spec.values for spec in tensors_of(call)]
            # Not every sample has a gradient.
            with contextlib.suppress(Exception):
                capture.run_with_backward(caller, call, inputs, tracer)


def _real_calls(op, calls):
    return [op.schema.bind(call) for call in calls if "complex" not in format_call(call)]


def _replace(call, change):
    def visit(value):
        return [visit(item) for item in value] if isinstance(value, list) else change(value)

    return {name: visit(value) for name, value in call.items()}


def _replace_one(call, rng, is_eligible, change):
    eligible = []
    _replace(call, lambda value: eligible.append(is_eligible(value)))
    positions = [position for position, flag in enumerate(eligible) if flag] or [-1]
    chosen = rng.choice(positions)
    counter = iter(range(len(eligible)))
    return _replace(call, lambda value: change(value) if next(counter) == chosen else value)


def _is_free(value):
    return isinstance(value, TensorSpec) and value.values is None


def _retyped(spec, dtype):
    keeps_range = spec.range is not None and any(
        spec.range[0] <= x <= spec.range[1] for x in (0, 1)
    )
    return TensorSpec(spec.shape, dtype, spec.range if keeps_range else None)


def _retype_all(call, rng):
    old, new = tensors_of(call)[0].dtype, rng.choice(REAL_DTYPES)
    return _replace(call, lambda v: _retyped(v, new) if _is_free(v) and v.dtype == old else v)


def _retype_one(call, rng):
    return _replace_one(call, rng, _is_free, lambda spec: _retyped(spec, rng.choice(REAL_DTYPES)))


def _resize_one(call, rng):
    def resized(spec):
        shape = list(spec.shape)
        dim = rng.randrange(len(shape) + 1)
        shape[dim : dim + rng.randrange(2)] = rng.choice([[], [0], [1], [2]])
        return TensorSpec(shape, spec.dtype, spec.range)

    return _replace_one(call, rng, _is_free, resized)


def _change_number(call, rng):
    def changed(number):
        if isinstance(number, float):
            return rng.choice([0.0, -number, 300.5, 70000.5])
        return rng.choice([0, -1, 300, min(number, 99) + 1, number - 3])

    return _replace_one(call, rng, lambda value: type(value) in (int, float), changed)
