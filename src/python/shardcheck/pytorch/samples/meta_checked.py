"""Checking a mutated call with the meta kernel, before the CPU kernel gets it."""

from typing import NoReturn

from shardcheck._core import Kernel, Tensor, announce, tensors_of
from shardcheck.pytorch.meta import meta_error
from shardcheck.pytorch.overloads import OverloadOperator
from shardcheck.values import Call

_Pattern = tuple[tuple[int, ...], ...]


def _pattern(call: Call) -> _Pattern:
    """Which sizes are 0, 1 or equal: both [5, 7], [7, 1] and [9, 4], [4, 1] give (2, 3), (3, 1)."""
    labels = {0: 0, 1: 1}
    return tuple(
        tuple(labels.setdefault(size, len(labels)) for size in spec.shape)
        for spec in tensors_of(call)
    )


class MetaCheckedOperator(OverloadOperator):
    """An operator that takes only the calls that its meta kernel takes too.

    Some CPU kernels do not compare their operands' shapes, and read or write past the end of the
    shorter one.
    """

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._approved: set[_Pattern] = set()

    def bind(self, call: Call) -> Kernel:
        # Meta kernels are slow, so each pattern of shapes is put to them until it has passed once.
        pattern = _pattern(call)
        if pattern in self._approved or not announce(self, call):
            return super().bind(call)
        error = meta_error(self.overload, self.schema, call)
        if error is None:
            self._approved.add(pattern)
            return super().bind(call)

        def refuse(inputs: list[Tensor]) -> NoReturn:
            raise ValueError(error)

        return Kernel.of_function(refuse)
