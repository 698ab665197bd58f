"""What DTensor's sharding propagator says of a call."""

import math
from collections.abc import Iterable
from typing import Any

from shardcheck._core import (
    Answer,
    Case,
    Kernel,
    Placement,
    Rule,
    TensorPool,
    announce,
    tensors_of,
)
from shardcheck.dtensor import internals
from shardcheck.dtensor.calls import Gap, Template
from shardcheck.dtensor.internals import RuleSource
from shardcheck.messages import without_logging
from shardcheck.pytorch.dtensors import from_dtensor, to_dtensor
from shardcheck.pytorch.operators import TorchOperator
from shardcheck.values import Call, leaves

Layout = tuple[Placement, ...]


def layout_of(placements: Iterable[Any]) -> Layout | None:
    converted = [from_dtensor(placement) for placement in placements]
    layout = tuple(placement for placement in converted if placement is not None)
    return layout if len(layout) == len(converted) else None


def first_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".strip().splitlines()[0]


class Propagator:
    def __init__(self, op: TorchOperator) -> None:
        self._op = op
        self._pool = TensorPool()

    def source(self) -> RuleSource:
        return internals.rule_source(self._op.overload)

    def takes_as_written(self, call: Call) -> bool:
        # `item()` has checked the size before it calls this kernel.
        if self._op.name == "aten._local_scalar_dense.default":
            return math.prod(tensors_of(call)[0].shape) == 1
        return all(isinstance(leaf, Gap) for leaf in Template.of(self._op.schema, call).operands())

    def table(self, call: Call) -> list[Rule]:
        """A row with a masked placement comes without outputs, and with R for that input."""
        if not announce(self._op, call):
            return []
        template = Template.of(self._op.schema, call)
        try:
            rows = self._rows(template, call)
        except Exception:
            # Asking raises it again, and tells a refusal from a fault.
            return []
        operands = template.operands()
        rules = []
        for row in (row for row in rows if len(row) >= len(operands)):
            layouts = [layout_of([placement]) for placement in row]
            split = len(row) - len(operands)
            inputs = [
                layout or (Placement.replicate(),)
                for operand, layout in zip(operands, layouts[split:], strict=True)
                if isinstance(operand, Gap)
            ]
            rules.append(Rule(inputs, layouts[:split] if all(layouts) else []))
        return rules

    @without_logging()
    def ask(self, placed: Case) -> Answer:
        if self.source() is RuleSource.handler:
            return Answer.opaque()
        if not announce(self._op, placed.call):
            return Answer.refused("")
        template = Template.of(self._op.schema, placed.call)
        question = self._question(template, placed)
        try:
            decision = internals.decide(question)
        except Exception as error:
            if self._is_fault(error, question, placed):
                return Answer.broken(first_line(error))
            return Answer.refused(f"DTensor refuses: {first_line(error)}")
        # Keyword tensors are used as they lie.
        specs = _specs([decision.args, question.kwargs_schema])
        inputs = []
        for operand, spec in zip(template.operands(), specs, strict=True):
            layout = layout_of(spec.placements)
            if layout is None or not (isinstance(operand, Gap) or spec.is_replicated()):
                return Answer.opaque()
            if isinstance(operand, Gap):
                inputs.append(layout)
        outputs = [layout_of(spec.placements) for spec in _specs(decision.outputs)]
        outputs = outputs or [inputs[position] for position in template.written]
        if self.source() is RuleSource.decomposition and inputs != placed.inputs:
            return Answer.refused("")
        if not all(outputs):
            return Answer.opaque()
        return Answer.applying(Rule(inputs, outputs), decision.rewrites_arguments)

    def local_kernels(self, placed: Case) -> list[Kernel]:
        template = Template.of(self._op.schema, placed.call)
        kernels = []
        for rank in range(math.prod(placed.mesh)):
            try:
                decision = internals.decide(self._question(template, placed, rank))
            except Exception:
                return []
            args, kwargs = template.fill(tensors_of(placed.call))
            args = [
                args[position] if _specs(value) else value
                for position, value in enumerate(decision.args)
            ]
            kernels.append(
                Kernel.of_torch(decision.overload.op, args, kwargs, template.written, self._pool)
            )
        return kernels

    @without_logging()
    def shares_cache_key(self, placed: Case, other: Call) -> bool:
        first, second = (
            self._question(Template.of(self._op.schema, call), placed)
            for call in (other, placed.call)
        )
        try:
            return bool(first == second) and internals.decide(first).differs_from(
                internals.decide(second)
            )
        except Exception:
            return False

    def _rows(self, template: Template, call: Call) -> list[list[Any]]:
        overload = self._op.overload
        if internals.has_table(overload):
            args, kwargs = template.map(
                lambda operand: internals.meta(operand.shape, operand.dtype)
            )
            return internals.table(overload, args, kwargs)
        if internals.lists_shardings(overload):
            placed = Case(call, (2,), [(Placement.replicate(),) for _ in tensors_of(call)])
            return internals.listed_shardings(self._question(template, placed))
        return []

    def _question(self, template: Template, placed: Case, rank: int = 0) -> Any:
        mesh = internals.mesh_seen_by(rank, placed.mesh)
        inputs = placed.inputs

        def as_spec(operand: Any) -> Any:
            replicated = [Placement.replicate()] * mesh.ndim
            layout = inputs[operand.position] if isinstance(operand, Gap) else replicated
            meta = internals.meta(operand.shape, operand.dtype)
            return internals.spec(mesh, [to_dtensor(p) for p in layout], meta)

        return internals.query(self._op.overload, *template.map(as_spec))

    def _is_fault(self, error: Exception, question: Any, placed: Case) -> bool:
        """Whoever registers rules for an operator promises at least the all-R one."""
        return (
            all(placement.is_replicate for layout in placed.inputs for placement in layout)
            and self.source() in (RuleSource.table, RuleSource.function)
            and not isinstance(error, NotImplementedError)
            and internals.infers_shapes(question)
        )


def _specs(value: Any) -> list[Any]:
    return [leaf for leaf in leaves(value) if internals.is_spec(leaf)]
