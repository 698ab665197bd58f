"""What each `ReduceOp` computes: in the order of the ranks, and in the tensors' own dtype."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor


def _picking(pick: Callable[[Tensor, Tensor], Tensor]) -> Callable[[Tensor, Tensor], Tensor]:
    """Gloo compares with `<`, so that a NaN which comes second is passed over."""
    return lambda a, b: torch.where(b.isnan(), a, pick(a, b))


_COMBINE: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "sum": torch.add,
    "avg": torch.add,
    "premul_sum": torch.add,
    "product": torch.mul,
    "min": _picking(torch.minimum),
    "max": _picking(torch.maximum),
    "band": torch.bitwise_and,
    "bor": torch.bitwise_or,
    "bxor": torch.bitwise_xor,
}


@dataclass(frozen=True)
class Reducer:
    name: str
    # Each rank scales its own share by this.
    factor: Tensor | float | None

    @staticmethod
    def of(op: Any) -> "Reducer":
        name = op.op.name.lower()
        return Reducer(name, op.factor if name == "premul_sum" else None)

    def share(self, tensor: Tensor) -> Tensor:
        """A new tensor, with what the rank contributes."""
        if self.name in ("band", "bor", "bxor") and tensor.is_floating_point():
            raise TypeError(f"cannot use ReduceOp.{self.name.upper()} with {tensor.dtype}")
        if self.factor is None:
            return tensor.clone()
        factor = self.factor.reshape(()) if isinstance(self.factor, Tensor) else self.factor
        return (tensor * factor).to(tensor.dtype)

    def __call__(self, shares: Sequence[Tensor]) -> Tensor:
        total = functools.reduce(_COMBINE[self.name], shares)
        if self.name != "avg":
            return total
        # NCCL truncates the average of integers, and gloo refuses to take it.
        is_inexact = total.is_floating_point() or total.is_complex()
        return total.div(len(shares), rounding_mode=None if is_inexact else "trunc")
