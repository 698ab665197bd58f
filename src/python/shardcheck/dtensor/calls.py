"""A call with gaps for its tensors, to be filled with specs, DTensors or source code."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from shardcheck._core import Schema, tensors_of
from shardcheck.pytorch.arguments import Arguments, mutated_inputs, torch_arguments
from shardcheck.values import Call


@dataclasses.dataclass(frozen=True)
class Gap:
    """Stands for the tensor input at `position`."""

    position: int


def flatten(value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple):
        for item in value:
            yield from flatten(item)
    else:
        yield value


@dataclasses.dataclass(frozen=True)
class Template:
    """Arguments as DTensor receives them: PyTorch's dispatcher drops trailing defaults too."""

    op: str
    args: list[Any]
    kwargs: dict[str, Any]
    # The inputs that count as the outputs of an operator that returns nothing.
    written: list[int]
    returns_one_tensor: bool

    @staticmethod
    def of(schema: Schema, call: Call) -> "Template":
        args, kwargs = torch_arguments(schema, call, map(Gap, range(len(tensors_of(call)))))
        written = [] if schema.returns else mutated_inputs(schema, call)
        one = [(result.type, result.is_list) for result in schema.returns] == [("Tensor", False)]
        return Template(schema.name, args, kwargs, written, one)

    def leaves(self) -> list[Any]:
        return list(flatten([self.args, list(self.kwargs.values())]))

    def has_keyword_tensor(self) -> bool:
        return any(isinstance(leaf, Gap) for leaf in flatten(list(self.kwargs.values())))

    def map(self, change: Callable[[Any], Any]) -> Arguments:
        def changed(value: Any) -> Any:
            return [change(item) for item in value] if isinstance(value, list) else change(value)

        args = [changed(value) for value in self.args]
        return args, {name: changed(value) for name, value in self.kwargs.items()}

    def fill(self, tensors: Sequence[Any]) -> Arguments:
        return self.map(lambda leaf: tensors[leaf.position] if isinstance(leaf, Gap) else leaf)
