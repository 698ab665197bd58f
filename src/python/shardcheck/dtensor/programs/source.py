"""A program's steps, put together as a function of the call's tensors."""

import functools
import math
import re
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import torch

from shardcheck._core import ALL_THAT_IS_SEEN, InputError, Part, Program, StepStage
from shardcheck.dtensor import internals
from shardcheck.dtensor.programs import helpers
from shardcheck.dtensor.programs.steps import STEPS, Step
from shardcheck.dtensor.programs.subject import Subject

Runnable: TypeAlias = Callable[[Sequence[torch.Tensor]], dict[str, torch.Tensor]]

_NAMESPACE = vars(helpers) | {"inf": math.inf, "nan": math.nan, "copy_of": internals.copy_of}


@dataclass(frozen=True)
class Source:
    parameters: Sequence[str]
    body: str
    # The expressions whose tensors and numbers a caller can see, by name. That is the expression
    # itself, but an input keeps its name when a step has made it anew.
    seen: Mapping[str, str]
    # One of their items, `ALL_THAT_IS_SEEN`, or empty for a single call's tensors.
    shows: str
    # The names of the results that steps go on with.
    taken: Sequence[str]

    def run(self, inputs: Sequence[torch.Tensor]) -> dict[str, torch.Tensor]:
        """What it shows, by name."""
        values = _compiled(self.function(f"[{', '.join(self.seen.values())}]"))(*inputs)
        pairs = zip(self.seen, values, strict=True)
        items = dict(item for name, value in pairs for item in _items(name, value))
        # DTensor loops for ever on some views of an empty tensor.
        if any(name in items and _as_tensor(items[name]).numel() == 0 for name in self.taken):
            raise ValueError("a step would work on an empty tensor")
        if not self.shows:
            return {name: x for name, x in items.items() if isinstance(x, torch.Tensor)}
        names = items if self.shows == ALL_THAT_IS_SEEN else [self.shows]
        return {name: _as_tensor(items[name]) for name in names}

    def expression(self, name: str) -> str:
        return self.seen.get(name, name)

    def function(self, returned: str) -> str:
        body = textwrap.indent(f"{self.body}\nreturn {returned}", "    ")
        return f"def program({', '.join(self.parameters)}):\n{body}"


@functools.lru_cache(maxsize=64)
def _compiled(text: str) -> Callable[..., Sequence[Any]]:
    defined: dict[str, Callable[..., Sequence[Any]]] = {}
    exec(text, _NAMESPACE, defined)
    return defined["program"]


def _items(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, list | tuple):
        for position, item in enumerate(value):
            yield from _items(f"{name}[{position}]", item)
    elif isinstance(value, torch.Tensor | int | float | complex):
        yield name, value


def _as_tensor(value: Any) -> torch.Tensor:
    if isinstance(value, torch.Tensor):
        return value
    exact = {float: torch.float64, complex: torch.complex128}
    return torch.tensor(value, dtype=exact.get(type(value)))


def steps_of(program: Program) -> list[tuple[Step, int]]:
    """Each with the position of its tensor. Raises `InputError`."""
    for given in program.steps:
        if given.name not in STEPS:
            raise InputError(f"no program has the step '{given.name}'; there are {list(STEPS)}")
    return [(STEPS[given.name], given.tensor) for given in program.steps]


def write_reference(subject: Subject, program: Program, part: Part) -> Runnable:
    """The program for plain tensors, which raises where their strides change the kernel's results.

    A shard cannot have its tensor's strides, so no sharding rule could follow such a kernel.
    """
    source = write_source(subject, program, part)
    if not any(step.restrides for step, _ in steps_of(program)):
        return lambda inputs: source.run([x.clone() for x in inputs])
    packed = _Writer(subject, program, part, contiguous=True).source(None)

    def run(inputs: Sequence[torch.Tensor]) -> dict[str, torch.Tensor]:
        shown, same = (one.run([x.clone() for x in inputs]) for one in (source, packed))
        for name in (name for name in shown if not name.startswith("strides(")):
            torch.testing.assert_close(
                shown[name], same[name], rtol=1e-2, atol=1e-4, equal_nan=True
            )
        return shown

    return run


def write_source(
    subject: Subject, program: Program, part: Part = Part.whole, earlier: Subject | None = None
) -> Source:
    """Raises `InputError` if the steps do not suit the call, or `part` would tell nothing."""
    results = len(subject.results) or len(subject.written)
    for step, tensor in steps_of(program):
        if tensor >= (results if step.stage is StepStage.after else len(subject.operands)):
            raise InputError("a step of the program names a tensor that the call lacks")
    return _Writer(subject, program, part).source(earlier)


class _Writer:
    """The inputs are `x0`, `x1`...; the call gets `a0`, `a1`... and gives `y`; `z` comes after."""

    def __init__(
        self, subject: Subject, program: Program, part: Part, contiguous: bool = False
    ) -> None:
        self._contiguous = contiguous
        self._subject, self._program, self._part = subject, program, part
        self._steps = steps_of(program)
        self._inputs = [f"x{position}" for position in range(len(subject.operands))]
        self._trains = any(step.trains for step, _ in self._steps)
        pairs = zip(self._inputs, subject.operands, strict=True)
        self._trained = [name for name, operand in pairs if self._trains and operand.is_trained]
        self._operands = list(self._inputs)
        self._latest = ""

    def source(self, earlier: Subject | None) -> Source:
        self._require_sense()
        body = "\n".join([*self._call(), *self._after()])
        for step, tensor in self._of(StepStage.ending):
            body = self._enclose(step, tensor, body)
        start = [f"{name}.requires_grad_()" for name in self._trained]
        if re.search(r"\bb\d", body):
            start += [f"b{name[1:]} = other({name})" for name in self._inputs]
        if earlier is not None:
            start.append(earlier.code([f"{name}.clone()" for name in self._inputs]))
        body = "\n".join([*start, body])
        for step, tensor in self._of(StepStage.setting):
            body = self._enclose(step, tensor, body)
        names = dict(zip(self._operands, self._inputs, strict=True))
        seen = {names.get(expression, expression): expression for expression in self._seen(body)}
        picks = [f"y{self._pick(result)}" for _, result in self._of(StepStage.after)]
        taken = [*picks, "z"] if picks else []
        return Source(self._inputs, body, seen, self._program.shows, taken)

    def _of(self, *stages: StepStage) -> list[tuple[Step, int]]:
        return [pair for pair in self._steps if pair[0].stage in stages]

    def _require_sense(self) -> None:
        later = [step for step, _ in self._of(StepStage.after, StepStage.ending)]
        is_own = any(step.is_own for step in later)
        if is_own and len(later) > 1:
            raise InputError("a step that is part of the call cannot follow another")
        if self._part is Part.on_copies and (is_own or not later):
            raise InputError("no step follows that could go wrong on copies")
        makes_inputs = any(step.inputs for step in later)
        if self._part is Part.without_call and not (
            makes_inputs or self._of(StepStage.setting, StepStage.before)
        ):
            raise InputError("no step comes before the call")

    def _made_of(self, leaves: Sequence[str]) -> Iterator[str]:
        """The source of each operand."""
        writes = any(step.writes for step, _ in self._steps)
        for position, operand in enumerate(self._subject.operands):
            code = leaves[position]
            for step, tensor in self._steps:
                if step.stage is StepStage.before and tensor == position:
                    code = step.code.format(x=code, first=leaves[0])
                    code += ".contiguous()" * (self._contiguous and step.restrides)
                elif (
                    step.inputs and operand.is_float and (position == 0 or self._subject.is_random)
                ):
                    code = step.inputs.format(x=code)
            # Autograd forbids writing to a leaf.
            is_written = operand.is_written or (writes and position == 0)
            yield f"{code}.clone()" if self._trains and is_written else code

    def _code(self, operands: Sequence[str]) -> str:
        if self._part is Part.without_call:
            return f"[{', '.join(operands)}]"
        if any(step.follows_log_softmax for step, _ in self._steps):
            classes = min(1, len(self._subject.operands[0].spec.shape) - 1)
            operands = [f"{operands[0]}.log_softmax({classes})", *operands[1:]]
        return self._subject.code(operands)

    def _call(self) -> Iterator[str]:
        for position, code in enumerate(self._made_of(self._inputs)):
            if code != self._inputs[position]:
                self._operands[position] = f"a{position}"
                yield f"a{position} = {code}"
        code = self._code(self._operands)
        if self._subject.written and self._part is not Part.without_call:
            yield code
            code = f"[{', '.join(self._operands[position] for position in self._subject.written)}]"
        yield f"y = copy_of({code})" if self._part is Part.on_copies else f"y = {code}"

    def _pick(self, result: int) -> str:
        if self._part is Part.without_call:
            made = [tensor for _, tensor in self._of(StepStage.before)]
            return f"[{made[0] if made else 0}]"
        return self._subject.results[result] if self._subject.results else f"[{result}]"

    def _fields(self, result: int) -> dict[str, str]:
        """Those of a step's code that come after the call."""
        one = self._latest or f"y{self._pick(result)}"
        first, *rest = self._operands
        others = list(self._made_of([f"b{name[1:]}" for name in self._inputs]))
        pick = self._pick(result) if self._subject.results else ""
        return {
            "one": one,
            "first": first,
            "again": self._code(others) + pick,
            "fed": self._code([f"in_place_of({first}, {one})", *rest]) + pick,
        }

    def _after(self) -> Iterator[str]:
        for step, result in self._of(StepStage.after):
            fields = self._fields(result)
            code = step.code + step.if_trained * self._trains
            yield code.format(z=fields["one"], **fields)
            self._latest = "z" if "z = " in code else self._latest

    def _enclose(self, step: Step, tensor: int, body: str) -> str:
        nested = re.search(r"^ +\{body\}", step.code, re.MULTILINE)
        trained = self._trained[0] if self._trained else ""
        return step.code.format(
            body=body.replace("\n", "\n    ") if nested else body,
            x=self._inputs[tensor],
            z=self._latest or "y",
            trained=f"y{self._pick(0)}" if self._part is Part.on_copies else trained,
            **self._fields(0),
        )

    def _seen(self, body: str) -> list[str]:
        """In the order in which they come about, since the first that is wrong is reported."""
        if not self._program.shows:
            return ["y"]
        later = ["z"] if re.search(r"\bz = ", body) else []
        if any(step.is_own for step, _ in self._of(StepStage.ending)):
            return later
        if self._part is Part.on_copies:
            return ["y", *later, *(["gradients(y)"] if self._trains else [])]
        if not self._subject.has_values:
            pairs = zip(self._operands, self._subject.operands, strict=True)
            return [name for name, operand in pairs if not operand.is_written]
        gradients = [f"gradients({name})" for name in self._trained]
        strides = ["strides(y)"] if self._subject.has_definite_strides else []
        return ["y", *self._operands, *later, *gradients, *strides]
