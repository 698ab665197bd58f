"""A call with gaps for its tensors, to be filled with specs, DTensors or source code."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import torch

from shardcheck._core import Schema, tensors_of
from shardcheck.pytorch.arguments import Arguments, inputs_as_outputs, torch_arguments, torch_dtype
from shardcheck.values import Call, leaves, map_leaves


@dataclasses.dataclass(frozen=True)
class Gap:
    """Stands for the tensor input at `position`."""

    position: int
    shape: tuple[int, ...]
    dtype: torch.dtype


@dataclasses.dataclass(frozen=True)
class Template:
    """Arguments as DTensor receives them: PyTorch's dispatcher drops trailing defaults too."""

    op: str
    args: list[Any]
    kwargs: dict[str, Any]
    # The inputs that count as the outputs of an operator that returns nothing.
    written: list[int]

    @staticmethod
    def of(schema: Schema, call: Call) -> "Template":
        gaps = (Gap(i, x.shape, torch_dtype(x.dtype)) for i, x in enumerate(tensors_of(call)))
        args, kwargs = torch_arguments(schema, call, gaps)
        return Template(schema.name, args, kwargs, inputs_as_outputs(schema, call))

    def operands(self) -> list[Any]:
        """The gaps, and the plain tensors that stand for numbers, which DTensor replicates."""
        return list(filter(_is_operand, leaves([self.args, self.kwargs])))

    def has_keyword_tensor(self) -> bool:
        return any(isinstance(leaf, Gap) for leaf in leaves(self.kwargs))

    def map(self, change: Callable[[Any], Any]) -> Arguments:
        """The arguments with each of the `operands` changed."""
        args, kwargs = map_leaves(
            lambda x: change(x) if _is_operand(x) else x, [self.args, self.kwargs]
        )
        return args, kwargs

    def fill(self, tensors: Sequence[Any]) -> Arguments:
        return self.map(lambda leaf: tensors[leaf.position] if isinstance(leaf, Gap) else leaf)


def _is_operand(leaf: object) -> bool:
    return isinstance(leaf, Gap | torch.Tensor)
