"""`grad=True`: each rule that holds is put to the engine again, with its backward pass."""

import json
import math
import random
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from shardcheck import _core
from shardcheck._core import DType, InputError, Placement, Rejected, Rule, TensorSpec
from shardcheck.functions.backward import (
    Averaging,
    BackwardTemplate,
    Cotangent,
    ProbeTemplate,
    Reach,
)
from shardcheck.functions.duals import CannotJudge, Dual, dual_of
from shardcheck.functions.operator import Function
from shardcheck.functions.template import ArgumentTemplate
from shardcheck.targets import Target
from shardcheck.values import Call, leaves

Json: TypeAlias = dict[str, Any]
# The result of a `check` job on a target's example, given its rule and mesh.
Check: TypeAlias = Callable[[Target, Rule, Sequence[int]], Json]

_EPSILONS = {
    DType.bfloat16: 2.0**-7,
    DType.float16: 2.0**-10,
    DType.float32: 2.0**-23,
    DType.float64: 2.0**-52,
    DType.complex64: 2.0**-23,
    DType.complex128: 2.0**-52,
}
# A wrong gradient must show at one of this many points near its counterexample.
_NEARBY_POINTS = 6
# Those points move an element by up to this share of itself, or by more if 16 bits need it.
_NEARBY = 1 / 16


class Gradients:
    """The backward pass of one example. `stated` is its rule: cotangents -> gradients."""

    def __init__(self, target: Target, function: Function, stated: Rule | None) -> None:
        libraries = {kind.library for kind in function.template.kinds}
        if libraries not in ({"torch"}, {"jax"}):
            raise InputError("grad needs arrays that are all PyTorch's or all JAX's")
        self.target, self._function, self._stated = target, function, stated
        self._call = function.schema.bind(_core.parse_args(target.args or "{}", "the example"))
        self._names = list(_tensor_names(self._call))
        self._specs = _core.tensors_of(self._call)
        floats = [i for i, spec in enumerate(self._specs) if spec.dtype in _EPSILONS]
        self._inputs = [i for i in floats if function.template.kinds[i].requires_grad] or floats
        if not self._inputs:
            raise InputError("grad needs a floating-point input to differentiate")

    def probe(self) -> Target:
        """Runs both passes, and returns the outputs and then the `Reach` of each."""
        return self._with(ProbeTemplate(self._function.template, self._inputs), self._call)

    def judge(self, result: Json, check: Check) -> None:
        """Gives each rule that holds in the forward pass's `result` its backward's verdict."""
        holding = [judged for judged in result.get("rules", []) if judged["verdict"] == "holds"]
        if not holding:
            return
        try:
            *outputs, flags = self.probe().example_outputs()
        except Rejected as rejection:
            for judged in holding:
                judged |= _inconclusive(f"the backward pass fails on the full input: {rejection}")
            return
        specs = [TensorSpec(output.shape, output.dtype) for output in outputs]
        reach = _as_json({"flags": TensorSpec.fixed(flags)})["flags"]["values"]
        for judged in holding:
            rule = Rule.parse(judged["rule"])
            try:
                verdict = self._verdict(rule, result["mesh"], specs, reach, check)
            except CannotJudge as why:
                verdict = _inconclusive(str(why))
            judged.pop("set_aside", None)
            judged |= verdict | {"rule": judged["rule"]}
        names = ", ".join(self._names[i] for i in self._inputs)
        result["notes"] = {"backward": f"the gradients are those of {names}"}

    def _verdict(
        self,
        rule: Rule,
        mesh: Sequence[int],
        outputs: Sequence[TensorSpec],
        reach: Sequence[int],
        check: Check,
    ) -> Json:
        if rule != Rule(rule.inputs, rule.outputs):
            raise CannotJudge("the backward pass of a named rewrite is not judged")
        placed = {i: out for i, out in enumerate(rule.outputs) if out and reach[i] != Reach.NONE}
        if not placed:
            raise CannotJudge("no output that the rule places is differentiable in the inputs")
        given, wanted = self._duals(rule, placed, reach)

        call = dict(self._call)
        cotangents = []
        for i, layout in placed.items():
            name = _add(call, f"grad_output_{i}" if len(outputs) > 1 else "grad_output", outputs[i])
            replicated = tuple(axis for axis, p in enumerate(layout) if p.is_replicate)
            cotangents.append(Cotangent(name, i, replicated))
        layouts = [*rule.inputs, *(dual.layout or () for dual in given)]
        averaging = None
        if any(dual.averaged for dual in [*given, *wanted]):
            name = _add(call, "ranks", TensorSpec(mesh, DType.bool, (1, 1)))
            layouts.append(tuple(map(Placement.shard, range(len(mesh)))))
            scaled = ([dual.averaged for dual in duals] for duals in (given, wanted))
            averaging = Averaging(name, tuple(mesh), *scaled)
        template = BackwardTemplate(self._function.template, self._inputs, cotangents, averaging)
        extended = Rule(layouts, [*rule.outputs, *(dual.layout for dual in wanted)])

        target = self._with(template, call)
        result = check(target, extended, mesh)
        if "error" in result:
            raise CannotJudge(f"the backward pass cannot be judged: {result['error']}")
        (judged,) = result["rules"]
        example = judged.get("counterexample")
        self._name_gradients(judged, len(outputs))
        if example and self._only_at_a_kink(example, len(outputs), target, check):
            judged = _inconclusive(
                f"{example['message']}, but only at ties, zeros or other single points, where the"
                " ranks may rightly take another subgradient than the full call"
            )
        sides = (", ".join(dual.text(mesh) for dual in duals) for duals in (given, wanted))
        return dict(judged, notes={"gradients": " -> ".join(sides)})

    def _duals(
        self, rule: Rule, placed: dict[int, tuple[Placement, ...]], reach: Sequence[int]
    ) -> tuple[list[Dual], list[Dual]]:
        """Those of the cotangents, and those of the gradients."""
        stated = self._stated
        if stated is None:
            has_collectives = self.target.axes is not None
            return (
                [dual_of(layout, rule, has_collectives) for layout in placed.values()],
                [dual_of(rule.inputs[i], rule, has_collectives) for i in self._inputs],
            )
        counts = len(stated.inputs), len(stated.outputs), stated.axes
        if counts != (len(placed), len(self._inputs), rule.axes):
            raise InputError(
                f"grad='{stated}' must place the cotangents of the outputs {list(placed)}, and then"
                f" the gradients of {', '.join(self._names[i] for i in self._inputs)},"
                f" on a {rule.axes}-D mesh"
            )
        if not any(stated.outputs):
            raise InputError(f"grad='{stated}' places no gradient")
        for (i, layout), cotangent in zip(placed.items(), stated.inputs, strict=True):
            own = tuple(Placement.replicate() if p.is_partial else p for p in layout)
            if reach[i] == Reach.DTENSOR and cotangent != own:
                raise InputError(
                    f"output {i} is a DTensor, so its cotangent is {Dual(own).text([])}; "
                    "return its local tensor to give it another"
                )
        return list(map(Dual, stated.inputs)), list(map(Dual, stated.outputs))

    def _with(self, template: ArgumentTemplate, call: Call) -> Target:
        function = replace(self._function, template=template)
        return replace(self.target, function=function, args=_core.args_to_json(call))

    def _name_gradients(self, judged: Json, outputs: int) -> None:
        """The engine knows the gradients as the outputs after the function's own."""

        def name(match: re.Match[str]) -> str:
            index = int(match[1]) - outputs
            if index not in range(len(self._inputs)):
                return match[0]
            return f"the gradient of `{self._names[self._inputs[index]]}`"

        for part in judged, judged.get("counterexample", {}):
            if part.get("reason") == "error":
                part["message"] = f"the backward pass fails: {part['message']}"
            elif "message" in part:
                part["message"] = re.sub(r"\boutput (\d+)", name, part["message"])

    def _only_at_a_kink(self, example: Json, outputs: int, target: Target, check: Check) -> bool:
        """Whether the gradients agree once the counterexample's ties and zeros are moved apart."""
        if example["reason"] != "values" or example["output"] < outputs:
            return False
        actual = example["actual"][example["output"]]
        # A NaN is no subgradient.
        if actual is None or not all(map(_is_finite, leaves(actual["values"]))):
            return False
        rng = random.Random(0)
        for _ in range(_NEARBY_POINTS):
            args = json.loads(json.dumps(example["args"]))
            tensors = [x for v in args.values() for x in _as_list(v) if isinstance(x, dict)]
            for i in self._inputs:
                _move_apart(tensors[i], self._specs[i], rng)
            # Shrinking leaves cotangents that suit the counterexample alone.
            for tensor in tensors[len(self._specs) :]:
                del tensor["values"]
            nearby = replace(target, args=json.dumps(args))
            result = check(nearby, Rule.parse(example["rule"]), example["mesh"])
            if any(judged["verdict"] == "refuted" for judged in result["rules"]):
                return False
        return True


def _move_apart(tensor: Json, spec: TensorSpec, rng: random.Random) -> None:
    """Moves each element by a step of its own, within its range."""
    count = len(tensor["values"])
    size = min(max(_NEARBY, count * _EPSILONS[spec.dtype]), 1)
    phase = rng.uniform(0.25, 0.75)
    low, high = spec.range or (-math.inf, math.inf)

    def moved(value: Any, place: int) -> Any:
        if isinstance(value, list):
            return [moved(part, place) for part in value]
        if not _is_finite(value):
            return value
        step = min(abs(value) or 1, high - low) * size * (2 * (place + phase) / count - 1)
        return next((x for x in (value + step, value - step) if low <= x <= high), value)

    tensor["values"] = list(map(moved, tensor["values"], rng.sample(range(count), count)))


def _is_finite(value: float | str) -> bool:
    """JSON spells the other numbers as strings."""
    return not isinstance(value, str)


def _inconclusive(why: str) -> Json:
    return {"verdict": "inconclusive", "trials": 0, "message": why}


def _as_json(call: Call) -> Any:
    return json.loads(_core.args_to_json(call))


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _add(call: Call, name: str, spec: TensorSpec) -> str:
    while name in call:
        name += "_"
    call[name] = spec
    return name


def _tensor_names(call: Call) -> Iterator[str]:
    for name, value in call.items():
        for position, item in enumerate(_as_list(value)):
            if isinstance(item, TensorSpec):
                yield f"{name}[{position}]" if isinstance(value, list) else name
