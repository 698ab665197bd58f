"""A PyTorch function's float64 shadow.

The function runs on its real dtypes, and Python sees only that run, so every branch goes the real
way. Each kernel call is repeated on float64 twins of its operands.
"""

from collections.abc import Sequence
from typing import Any

import torch

from shardcheck._core import DType, ShadowLog, parse_dtype
from shardcheck.functions.ranks import Arrays, Body
from shardcheck.pytorch.arguments import torch_dtype
from shardcheck.pytorch.trace import decisions
from shardcheck.pytorch.trace.mode import KernelMode, OpCall, is_dense, tensors_in
from shardcheck.pytorch.trace.nudges import is_rounded, nudged
from shardcheck.pytorch.trace.twins import Twins, note_leak, note_rounding, widen
from shardcheck.pytorch.trace.value_reads import ValueReads

# A real decision differs from the shadow's if their results are further apart than this. It is more
# than any dtype's rounding, and less than a step of `floor`.
_STRAY_TOLERANCE = 2.0**-5


class Shadow(KernelMode):
    """All ranks share one `Shadow`, so that twins follow their tensors through collectives."""

    def __init__(self, log: ShadowLog, steers: bool = False) -> None:
        """If it `steers`, the real run takes the shadow's decisions, and so no other branch.

        In half precision, some router of a deep model nearly always decides otherwise.
        """
        super().__init__()
        self._log = log
        self._steers = steers
        self._twins = Twins(log)
        self._has_float_inputs = True

    def of(self, body: Body, dtypes: Sequence[DType]) -> Body:
        """The shadow of `body` for real inputs of `dtypes`. It takes and returns their twins."""

        def run(inputs: Arrays) -> Arrays:
            reals = list(map(self._real_input, inputs, dtypes))
            self._has_float_inputs = any(real.is_floating_point() for real in reals)
            with self.active(), ValueReads(self._on_read):
                results = body(reals)
            self.on_results(results)
            with torch.no_grad():
                results = [self._twins.of(out).clone() if is_dense(out) else out for out in results]
            self._twins.end_run()
            return results

        return run

    def on_results(self, results: Arrays) -> None:
        """Sees a run's real results."""

    def _real_input(self, wide: torch.Tensor, dtype: DType) -> torch.Tensor:
        real = wide.detach().to(torch_dtype(dtype), copy=True)
        self._twins.store(real, wide.detach(), has_data=True)
        return real.requires_grad_(wide.requires_grad)

    def on_kernel(self, call: OpCall) -> Any:
        if call.op is torch.ops.aten.lift_fresh.default:
            return self._adopt_literal(call.run())
        if call.op.is_view or torch.Tag.inplace_view in call.op.tags:
            return call.run()
        if "empty" in call.name:
            empty = call.run()
            if is_dense(empty):
                self._twins.add_uninitialised(empty)
            return empty
        if not all(map(is_dense, call.tensors())):
            return self._copy_real_results(call, call.run())

        wide = self._widened(call)
        is_random = torch.Tag.nondeterministic_seeded in call.op.tags
        state = torch.get_rng_state() if is_random else None
        result = call.run()
        if state is not None:
            drew = call.named().get("generator") or not torch.equal(state, torch.get_rng_state())
            if drew:
                return self._copy_real_results(call, result)
        if decisions.is_decision(call, result):
            return self._decide(call, result, wide)
        return self._repeat(call, result, wide)

    def on_custom(self, call: OpCall) -> Any:
        if not all(map(is_dense, call.tensors())):
            return self._copy_real_results(call, call.run())
        wide = self._widened(call)
        result = self.step_into(call)
        outputs = filter(is_dense, call.outputs(result))
        # A compiled kernel writes its results unseen, and has to be run again as a whole.
        return (
            result
            if all(map(self._twins.is_current, outputs))
            else self._repeat(call, result, wide)
        )

    def _widened(self, call: OpCall) -> OpCall:
        def widened(value: Any) -> Any:
            if isinstance(value, torch.Tensor):
                return self._twins.of(value)
            return widen(value) if isinstance(value, torch.dtype) else value

        read = {id(tensor) for tensor in tensors_in(call.args[call.name == "copy" :])}
        for tensor in call.written():
            if id(tensor) not in read:
                self._twins.forget_if_covered(tensor)
        return call.map(widened)

    def _has_data(self, call: OpCall) -> bool:
        return any(is_dense(tensor) and self._twins.has_data(tensor) for tensor in call.tensors())

    def _decide(self, call: OpCall, result: Any, wide: OpCall) -> Any:
        log = self._log
        log.undefined |= decisions.is_undefined_cast(call, result)
        # A decision on sizes and scalars alone, such as which element an upsampling picks, rounds
        # alike in every trial. If that goes wrong it is a fault, so the shadow must not mend it.
        if not self._has_data(call):
            return self._copy_real_results(call, result)
        # Integers that pass through floats must come out whole.
        if not self._has_float_inputs and decisions.restores_integers(wide, result):
            return self._copy_real_results(call, result)
        if decisions.looks_for_overflow(call):
            return self._copy_real_results(call, result)
        wide = decisions.with_real_scalars(wide, call)
        if not (log.close_call or log.nudge):
            try:
                log.close_call = decisions.is_close_call(wide)
            except RuntimeError:
                log.close_call = True
        return self._repeat(call, result, wide, is_decision=True)

    def _repeat(self, call: OpCall, result: Any, wide: OpCall, is_decision: bool = False) -> Any:
        """Runs the wide call, and makes its results the twins of the real ones."""
        log = self._log
        operands = [tensor.clone() for tensor in wide.tensors()] if log.nudge else []
        try:
            twin = _run_in_float64(wide, result)
        except Exception:
            # Either the kernel has no float64 form, or the shadow's own indices do not fit.
            log.diverted |= log.strayed
            return self._copy_real_results(call, result)
        if isinstance(result, bool | int | float | complex):
            return self._hand_to_python(call, result, twin)

        reals, twins = call.outputs(result), wide.outputs(twin)
        if is_decision and not log.strayed:
            log.strayed = decisions.differ(reals, twins, _STRAY_TOLERANCE)
        has_data = self._has_data(call)
        unwritten = {tensor.untyped_storage() for tensor in call.tensors()}
        unwritten -= {tensor.untyped_storage() for tensor in call.written()}
        for real, twin in zip(reals, twins, strict=True):
            if not is_dense(real) or real.untyped_storage() in unwritten:
                continue
            if real.shape != twin.shape:
                log.diverted |= log.strayed or torch.Tag.dynamic_output_shape in call.op.tags
                twin = real
            if is_decision and self._steers:
                real.copy_(twin)
            note_leak(log, twin.dtype)
            note_rounding(log, real.dtype)
            if real.dtype == torch.float16 and not log.strayed:
                log.strayed = _underflows(twin)
            if log.nudge and twin.dtype == torch.float64:
                twin = nudged(twin, real, operands, log)
            self._twins.store(real, twin, has_data)
        return result

    def _hand_to_python(self, call: OpCall, real: Any, twin: Any) -> Any:
        """Python goes on with the real number, so the shadow has to as well."""
        if real == twin:
            return real
        if isinstance(real, float | complex):
            note_leak(self._log, call.tensors()[0].dtype)
        else:
            self._log.diverted = True
        return real

    def _on_read(self, real: torch.Tensor) -> None:
        if not is_dense(real):
            return note_leak(self._log, real.dtype)
        twin = self._twins.of(real.detach())
        if not real.is_floating_point() and not real.is_complex():
            self._log.diverted |= not torch.equal(real, twin)
        else:
            note_leak(self._log, real.dtype)
        return None

    def _copy_real_results(self, call: OpCall, result: Any) -> Any:
        """Takes the real results as twins, where a step such as `rand` is not run in float64."""
        has_data = self._has_data(call) or not all(map(is_dense, call.tensors()))
        for real in filter(is_dense, call.outputs(result)):
            twin = real.to(widen(real.dtype))
            if has_data:
                note_leak(self._log, real.dtype)
                if self._log.nudge and twin.dtype == torch.float64:
                    twin = nudged(twin, real, [], self._log, is_opaque=True)
            self._twins.store(real, twin, has_data)
        return result

    def _adopt_literal(self, tensor: torch.Tensor) -> torch.Tensor:
        """`torch.tensor(1 / n)` and `from_numpy` have rounded before the dispatcher sees them."""
        if is_dense(tensor):
            self._twins.store(tensor, tensor, has_data=False)
            if tensor.is_floating_point() and tensor.itemsize > 1 and is_rounded(tensor).any():
                self._log.leak(parse_dtype(str(tensor.dtype)))
        return tensor


def _run_in_float64(wide: OpCall, real_result: Any) -> Any:
    """A step without float operands would give its floats the default dtype."""
    makes_floats = isinstance(real_result, torch.Tensor) and real_result.is_floating_point()
    if not makes_floats or any(t.is_floating_point() and t.ndim > 0 for t in wide.tensors()):
        return wide.run()
    if any(
        argument.name == "dtype" and argument.kwarg_only for argument in wide.op._schema.arguments
    ):
        return wide.op(*wide.args, **wide.kwargs | {"dtype": widen(real_result.dtype)})
    if torch.Tag.pointwise in wide.op.tags and wide.name not in ("where", "masked_fill"):
        wide = wide.map(lambda x: x.double() if isinstance(x, torch.Tensor) else x)
    return wide.run()


def _underflows(twin: torch.Tensor) -> bool:
    return bool(((twin != 0) & (twin.abs() < torch.finfo(torch.float16).smallest_normal)).any())
