"""A second opinion on a mutant, before the CPU kernel gets it."""

from typing import NoReturn

from shardcheck._core import Kernel, Tensor, announce, tensors_of
from shardcheck.pytorch.meta import meta_objection
from shardcheck.pytorch.operators import TorchOperator
from shardcheck.values import Call

_Pattern = tuple[tuple[int, ...], ...]


def _pattern(call: Call) -> _Pattern:
    """Which sizes are 0, which are 1, and which are equal."""
    labels = {0: 0, 1: 1}
    return tuple(
        tuple(labels.setdefault(size, len(labels)) for size in spec.shape)
        for spec in tensors_of(call)
    )


class Vetted(TorchOperator):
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
        objection = meta_objection(self.overload, self.schema, call)
        if objection is None:
            self._approved.add(pattern)
            return super().bind(call)

        def refuse(inputs: list[Tensor]) -> NoReturn:
            raise ValueError(objection)

        return Kernel.of_function(refuse)
