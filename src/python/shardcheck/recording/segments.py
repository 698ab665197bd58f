"""Integer tensors that cut another tensor into segments, and so must keep fitting its size."""

import contextlib
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

import torch

from shardcheck._core import InputError, Tensor, TensorSpec, names_positions
from shardcheck.recording.seen import SeenCall, SeenTensor
from shardcheck.recording.sizes import SizeMap

_OFFSETS = re.compile(r"(offsets|offs|indptr)$|^(cu_seqlens|cum_seq)")
_LENGTHS = re.compile(r"(lengths|batch_sizes)$")
# ATen's names for operands that are plain data, whatever their values happen to be.
_DATA = ("self", "input", "other", "src", "source", "values", "tensors")


@dataclass(frozen=True)
class Segments:
    name: str
    tensor: SeenTensor
    # Otherwise it holds offsets, which are the lengths' running sums.
    are_lengths: bool
    starts_at_zero: bool
    # The real sizes that it may cut, the likeliest first.
    totals: list[int]

    def resized(self, small: SizeMap, total: int) -> TensorSpec:
        """Segments of unequal lengths that cover all of `total`, so that no row goes unwritten."""
        (count,) = (small[size] for size in self.tensor.shape)
        parts = count - 1 if self.starts_at_zero else count
        ends = [small[total] * i * (i + 1) // (parts * (parts + 1)) for i in range(1, parts + 1)]
        values = [0, *ends] if self.starts_at_zero else ends
        if self.are_lengths:
            values = [end - start for start, end in itertools.pairwise([0, *ends])]
        return TensorSpec.fixed(Tensor.of(self.tensor.dtype, [count], values))


def find_segments(seen: SeenCall) -> Segments | None:
    """Known by name or by value. Raises `InputError` if no small form is sure to be valid."""
    integers = {
        name: value
        for name, value in seen.args.items()
        if isinstance(value, SeenTensor) and value.dtype.name in ("int32", "int64")
        if not names_positions(name) and name not in _DATA
    }
    found = [one for name, t in integers.items() if (one := _segments(seen, name, t))]
    is_named = any(
        _OFFSETS.search(name) or _LENGTHS.search(name) or name.endswith("pivots")
        for name, value in seen.args.items()
        if value
    )
    # Several such tensors depend on each other, in ways that only the kernel knows.
    if len(found) == len(integers) == 1 and len(found[0].tensor.shape) == 1 and found[0].totals:
        return found[0]
    if found or is_named:
        raise InputError("its offsets, lengths or pivots fit only its real sizes")
    return None


def _segments(seen: SeenCall, name: str, tensor: SeenTensor) -> Segments | None:
    others = [other for other in seen.tensors() if other is not tensor]
    sizes = sorted({size for other in others for size in other.shape})
    run = tensor.run
    # Without a telling name, they must stand beside floats and fit one of the sizes exactly.
    is_beside_floats = any("float" in other.dtype.name for other in others)
    ascends_to_a_size = run is not None and run.ascends and tensor.largest in sizes
    if _OFFSETS.search(name) or (is_beside_floats and ascends_to_a_size):
        # A grouped product's `offs` are the groups' ends, although the first group may be empty.
        starts_at_zero = name != "offs" and (run is None or run.first == 0)
        totals = [size for size in sizes if size >= (tensor.largest or 0)]
        return Segments(name, tensor, False, starts_at_zero, totals)
    if run and run.total in sizes and (is_beside_floats or _LENGTHS.search(name)):
        return Segments(name, tensor, True, False, [run.total])
    return None


@contextlib.contextmanager
def poisoned_memory() -> Iterator[None]:
    """Makes NaN of each float that a kernel allocates and never writes."""
    enabled = torch.are_deterministic_algorithms_enabled()
    warn_only = torch.is_deterministic_algorithms_warn_only_enabled()
    torch._C._set_deterministic_algorithms(True, warn_only=True)
    try:
        yield
    finally:
        torch._C._set_deterministic_algorithms(enabled, warn_only=warn_only)
