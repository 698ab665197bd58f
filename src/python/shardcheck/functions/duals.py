"""The placements of cotangents and gradients that follow from a forward rule."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from shardcheck._core import Placement, Reduction, Rule

Layout: TypeAlias = tuple[Placement, ...]

_R = Placement.replicate()
_SUM = Placement.partial(Reduction.sum)
_AVG = Placement.partial(Reduction.avg)


class CannotJudge(Exception):
    """Why a backward pass gets no verdict."""


@dataclass(frozen=True)
class Dual:
    """How a cotangent or a gradient is laid out. One without a layout is not judged."""

    layout: Layout | None
    # The dimensions of the mesh along which each rank has the value divided by the ranks.
    averaged: tuple[int, ...] = ()

    def text(self, mesh: Sequence[int]) -> str:
        if self.layout is None:
            return "_"
        items = [
            f"{placement}/{mesh[axis]}" if axis in self.averaged else str(placement)
            for axis, placement in enumerate(self.layout)
        ]
        return items[0] if len(items) == 1 else f"[{', '.join(items)}]"


def dual_of(layout: Layout, rule: Rule, has_collectives: bool) -> Dual:
    """For one of the rule's tensors. Raises `CannotJudge` if the rule does not settle it.

    Without collectives it is the transpose of the split, so a true derivative always satisfies it.
    """
    layouts = [each for each in [*rule.inputs, *rule.outputs] if each is not None]
    dual = []
    for axis, placement in enumerate(layout):
        if placement.is_replicate:
            stays = has_collectives or all(each[axis].is_replicate for each in layouts)
            dual.append(_R if stays else _SUM)
        elif placement.is_shard:
            dual.append(placement)
        elif placement == _SUM or (placement == _AVG and not has_collectives):
            dual.append(_R)
        else:
            # Under P(avg), DTensor and DDP pass the whole gradient where calculus passes 1/n of it.
            why = "has two conventions" if placement == _AVG else "depends on the shares' values"
            raise CannotJudge(
                f"the gradient of a {placement} tensor {why}; "
                'state the placements with grad="cotangents -> gradients"'
            )
    return Dual(tuple(dual), tuple(axis for axis, p in enumerate(layout) if p == _AVG))
