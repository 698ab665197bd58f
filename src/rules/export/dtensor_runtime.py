"""DTensor strategies written by `shardcheck export`. Importing this module registers them.

DTensor's own choice for a call stands, unless it refuses the call, or communicates where a rule
here needs no communication and leaves no new Partial. A strategy with `replace=True` comes first
instead. Only such a one applies to an operator for which DTensor has a handler, as for convolution.

The strategies are at the end. Above them is the vocabulary of their conditions.
"""

from __future__ import annotations

import copy
import dataclasses
import functools
import itertools
import math
import operator
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch.distributed.tensor import DTensor, Partial, Placement, Replicate, Shard
from torch.distributed.tensor._collective_utils import redistribute_cost
from torch.distributed.tensor._dtensor_spec import DTensorSpec, TensorMeta
from torch.distributed.tensor._op_schema import (
    OpSchema,
    OpSpec,
    OpStrategy,
    RuntimeSchemaInfo,
    TupleStrategy,
)
from torch.distributed.tensor.debug import _clear_sharding_prop_cache

DISPATCHER: Any = DTensor._op_dispatcher
PROPAGATOR = DISPATCHER.sharding_propagator
R = Replicate()


@dataclasses.dataclass(frozen=True)
class Tensor:
    """All that a strategy knows of a tensor."""

    shape: tuple[int, ...]
    dtype: torch.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)


def leaves(value: Any) -> list[Any]:
    if isinstance(value, list | tuple):
        return [leaf for item in value for leaf in leaves(item)]
    return [value]


def is_inexact(dtype: torch.dtype) -> bool:
    return dtype.is_floating_point or dtype.is_complex


def dtype_of(leaf: object) -> torch.dtype | None:
    of_number = {bool: torch.bool, int: torch.int64, float: torch.float64, complex: torch.cdouble}
    dtype = of_number.get(type(leaf), getattr(leaf, "dtype", leaf))
    return dtype if isinstance(dtype, torch.dtype) else None


def ordering(holds: Callable[[float, float], bool]) -> Any:
    def compare(a: Numbers, b: object) -> bool:
        pairs = list(itertools.product(a.items, numbers(b).items))
        return bool(pairs) and all(holds(x, y) for x, y in pairs)

    return compare


def arithmetic(apply: Callable[[float, float], float]) -> Any:
    def compute(a: Numbers, b: object) -> Numbers:
        ends = itertools.starmap(apply, itertools.product(a.reach, numbers(b).reach))
        return Numbers(apply(point(a), point(b)), reach=ends)

    return compute


def extremes(values: Iterable[float]) -> list[float]:
    known = [value for value in values if not math.isnan(value)]
    return [min(known), max(known)] if known else []


class Numbers:
    """No, one or several numbers. A comparison holds if there are some and it holds of all.

    `reach` bounds the integers that a kernel may meet in their place, on any rank.
    """

    def __init__(self, *items: float, reach: Iterable[float] = ()) -> None:
        self.items = extremes(items)
        self.reach = extremes([*items, *reach])

    __eq__, __lt__, __le__, __gt__, __ge__ = (
        ordering(holds)
        for holds in (operator.eq, operator.lt, operator.le, operator.gt, operator.ge)
    )
    __add__ = __radd__ = arithmetic(operator.add)
    __mul__ = __rmul__ = arithmetic(operator.mul)
    __sub__ = arithmetic(operator.sub)
    __rsub__ = arithmetic(lambda a, b: b - a)

    def __mod__(self, other: object) -> Numbers:
        return Numbers(point(self) % point(other)) if point(other) else Numbers()

    def __rmod__(self, other: object) -> Numbers:
        return numbers(other) % self

    def __ne__(self, other: object) -> bool:
        return bool(self < other or self > other)

    def __bool__(self) -> bool:
        return bool(self < 0 or self > 0)

    def __neg__(self) -> Numbers:
        return Numbers(-point(self), reach=(-end for end in self.reach))

    def __abs__(self) -> Numbers:
        return Numbers(abs(point(self)))


def numbers(value: object) -> Numbers:
    if isinstance(value, Numbers):
        return value
    return Numbers(value) if isinstance(value, int | float) else Numbers()


def point(value: object) -> float:
    distinct = set(numbers(value).items)
    return distinct.pop() if len(distinct) == 1 else math.nan


def whole(value: object) -> int | None:
    return int(point(value)) if point(value) % 1 == 0 else None


def wrap(dim: int, count: int) -> int:
    return dim + max(count, 1) if -max(count, 1) <= dim < 0 else dim


def rounded(number: float, beside: set[torch.dtype]) -> list[float]:
    """A kernel may take 1e-50 as it is or round it to 0, so a guard must hold of both."""
    code = "<e" if torch.float16 in beside else "<d" if beside == {torch.float64} else "<f"
    try:
        (held,) = struct.unpack(code, struct.pack(code, number))
    except OverflowError:
        return [number, math.copysign(math.inf, number)]
    return [number] if held else [number, 0]


def reach_of(dtype: torch.dtype, largest: float) -> list[float]:
    """The bounds of a tensor's shares, in a call with no number beyond `largest`."""
    if dtype == torch.bool or is_inexact(dtype):
        return [0, 1]
    limits = torch.iinfo(dtype)
    far = 16 * max(largest, {torch.int32: 2**18, torch.int64: 2**34}.get(dtype, limits.max))
    return [max(-far, limits.min), min(far, limits.max)]


class Argument(Numbers):
    """One argument of a call."""

    def __init__(self, call: Call, value: Any) -> None:
        self.call, self.value, self.leaves = call, value, leaves(value)
        self.listed: list[Any] = value if isinstance(value, list) else []
        self.tensors = [leaf for leaf in self.leaves if isinstance(leaf, Tensor)]
        self.scalars = [leaf for leaf in self.leaves if isinstance(leaf, int | float | complex)]
        self.dtypes = {dtype for leaf in self.leaves if (dtype := dtype_of(leaf))}
        self.rank = max((tensor.ndim for tensor in self.tensors), default=0)
        self.dims: set[int] | None = None
        bounds = {torch.bool: (0, 1), torch.uint8: (0, math.inf)}
        ends = [end for t in self.tensors for end in bounds.get(t.dtype, (-math.inf, math.inf))]
        super().__init__(*ends, *(x for x in self.scalars if not isinstance(x, complex)))

    def __eq__(self, other: object) -> bool:
        symbol = other.value if isinstance(other, Argument) else other
        if symbol is None or isinstance(symbol, str):
            return str(self.value).lower() == str(symbol).lower()
        return bool(super().__eq__(other))

    def __ne__(self, other: object) -> bool:
        return (
            not self == other if other is None or isinstance(other, str) else super().__ne__(other)
        )

    def __contains__(self, item: object) -> bool:
        return point(item) in (self.scalars if self.dims is None else self.dims)

    def __getitem__(self, index: object) -> Numbers:
        at, count = whole(index), len(self.listed)
        return numbers(self.listed[at]) if at is not None and -count <= at < count else Numbers()


class Call:
    """An operator's arguments by name, and the number of ranks along one mesh dimension."""

    def __init__(
        self, schema: torch.FunctionSchema, dims: Sequence[str], values: dict[str, Any], ranks: int
    ) -> None:
        self.schema, self.values, self.ranks = schema, values, ranks
        self.arguments = {name: Argument(self, value) for name, value in values.items()}
        self.tensors = [t for argument in self.arguments.values() for t in argument.tensors]
        read = [self.arguments[p.name] for p in schema.arguments if not p.is_out]
        self.inputs = Argument(self, tuple(t for argument in read for t in argument.tensors))
        first = next((a.tensors for a in self.arguments.values() if a.tensors), [])
        self.shape: list[int] = max((list(tensor.shape) for tensor in first), key=len, default=[])
        self.dims = [Numbers(d) for d in range(max(self.inputs.rank, len(self.sequence("size"))))]
        self.named: set[int] | None = None
        for name, argument in self.arguments.items():
            if name in dims:
                self.read_dims(argument)
            if isinstance(argument.value, float):
                argument.items = extremes(rounded(argument.value, self.inputs.dtypes))
        ends = [abs(end) for argument in self.arguments.values() for end in argument.items]
        largest = max(filter(math.isfinite, ends), default=0)
        for argument in (*self.arguments.values(), self.inputs):
            shares = [end for t in argument.tensors for end in reach_of(t.dtype, largest)]
            argument.reach = extremes(shares or argument.items)

    def read_dims(self, argument: Argument) -> None:
        argument.dims = {wrap(dim, len(self.shape)) for dim in argument.leaves if dim is not None}
        argument.items = extremes(argument.dims)
        # A reduction that is given no dimensions reduces them all.
        if not argument.dims and "keepdim" in self.values:
            argument.dims = set(range(len(self.shape)))
        self.named = (self.named or set()) | argument.dims

    def __getitem__(self, name: str) -> Argument:
        if name == "promoted" and name not in self.arguments:
            return self.promoted
        return self.arguments.get(name, self.inputs)

    @functools.cached_property
    def promoted(self) -> Argument:
        """`torch.result_type`: a tensor without dimensions, and then a number, counts only if its
        kind of dtype is higher."""

        def kind(dtype: torch.dtype) -> int:
            return (dtype != torch.bool) + is_inexact(dtype) + dtype.is_complex

        names = [p.name for p in self.schema.arguments if "Tensor" in str(p.type)]
        given = [self.values.get(name) for name in (*names, "self", "other", "exponent")]
        defaults = {bool: torch.bool, int: torch.int64, float: torch.float, complex: torch.cfloat}
        tiers = [
            [tensor.dtype for tensor in self.inputs.tensors if tensor.ndim > 0],
            [tensor.dtype for tensor in self.inputs.tensors if tensor.ndim == 0],
            [defaults[type(value)] for value in given if type(value) in defaults],
        ]
        # PyTorch promotes no 8-bit float, though an operator may take one beside other dtypes.
        try:
            found = [functools.reduce(torch.promote_types, tier) for tier in tiers if tier]
        except RuntimeError:
            found = [dtype for tier in tiers for dtype in tier]
        return Argument(self, max(found, key=kind, default=None))

    def sequence(self, name: str) -> list[Any]:
        return self.arguments[name].listed if name in self.arguments else []


def is_example(call: Call, ranks: int, values: dict[str, Any]) -> bool:
    return call.ranks == ranks and all(call.values[name] == values[name] for name in values)


def ndim(x: Argument) -> Numbers:
    return Numbers(x.rank)


def numel(x: Argument) -> Numbers:
    return Numbers(*(math.prod(tensor.shape) for tensor in x.tensors))


def length(x: Argument) -> Numbers:
    return Numbers() if x.value is None or isinstance(x.value, str) else Numbers(len(x.listed))


def finite(x: object) -> bool:
    return bool(numbers(x).items) and all(map(math.isfinite, numbers(x).items))


def pieces(total: object, step: object) -> Numbers:
    if point(step) == 0:
        return Numbers(math.inf if point(total) > 0 else 1)
    return Numbers(max(1, -(-point(total) // point(step))))


def size(x: Argument, dim: object) -> Numbers:
    if isinstance(dim, Argument) and (dims := dim.dims) is not None:
        return Numbers(*(math.prod(t.shape[d] for d in dims if d < t.ndim) for t in x.tensors))
    if (d := whole(dim)) is None or d >= x.rank:
        return Numbers()
    back = d if d < 0 else d - x.rank
    return Numbers(*(tensor.shape[back] for tensor in x.tensors if -back <= tensor.ndim))


def even(x: Argument, dim: object) -> bool:
    return point(size(x, dim)) % x.call.ranks == 0


def item_at(items: Sequence[int], index: object) -> float:
    return next((item for at, item in enumerate(items) if at == point(index)), math.nan)


def no_empty_shard(x: Argument | Call, dim: object) -> bool:
    """Of a call, it speaks of the first tensor."""
    if isinstance(x, Call):
        total, ranks = item_at(x.shape, dim), x.ranks
    else:
        total, ranks = point(size(x, dim)), x.call.ranks
    return -(-total // ranks) * (ranks - 1) < total


def same_shape(a: Argument, b: Argument) -> bool:
    return bool(a.tensors and b.tensors) and len({t.shape for t in a.tensors + b.tensors}) == 1


def batch_divides(a: Argument, b: Argument) -> bool:
    return bool(a.tensors and b.tensors) and all(
        x.ndim == y.ndim
        and all(n > 0 and m % n == 0 for n, m in zip(x.shape[:-2], y.shape[:-2], strict=True))
        for x, y in itertools.product(a.tensors, b.tensors)
    )


def same_dtype(*arguments: Argument) -> bool:
    return len({dtype for argument in arguments for dtype in argument.dtypes}) <= 1


def fits(x: object, target: Argument) -> bool:
    """Whether the target's dtype takes the value without wrapping around."""
    reach = numbers(x).reach
    return torch.bool not in target.dtypes and all(
        reach
        and max(torch.iinfo(dtype).min, -(2**62)) <= reach[0]
        and reach[1] <= min(torch.iinfo(dtype).max, 2**62)
        for dtype in target.dtypes
        if not is_inexact(dtype)
    )


def members(name: str) -> set[torch.dtype]:
    small_int, small_float = {torch.uint8, torch.int8, torch.int16}, {torch.half, torch.bfloat16}
    classes = {
        "small_int": small_int,
        "small_float": small_float,
        "int": small_int | {torch.int32, torch.int64},
        "integer": small_int | {torch.int32, torch.int64},
        "float": small_float | {torch.float32, torch.float64},
        "complex": {torch.complex64, torch.complex128},
    }
    return classes.get(name) or {getattr(torch, name)}


def is_a(x: Argument, name: str) -> bool:
    if name in ("None", "number"):
        return x.value is None if name == "None" else bool(x.scalars)
    return bool(x.dtypes) and x.dtypes <= members(name)


def is_no(x: Argument, name: str) -> bool:
    return not is_a(x, name) if name in ("None", "number") else not x.dtypes & members(name)


def along(x: Argument, dim: object) -> Numbers:
    at = point(dim) + len(x.listed) - len(x.call.shape)
    return x[0] if len(x.listed) == 1 and not math.isnan(at) else x[at] if at >= 0 else Numbers()


def tiled(x: Argument, dim: object) -> bool:
    """Whether no window of a convolution or a pooling crosses from one shard to the next."""
    call = x.call

    def setting(name: str, otherwise: float) -> float:
        return point(along(call[name], dim)) if call.sequence(name) else otherwise

    weight = call.values.get("weight")
    kernel = setting("kernel_size", item_at(getattr(weight, "shape", ()), dim))
    span, stride = setting("dilation", 1) * (kernel - 1) + 1, setting("stride", kernel)
    is_whole = stride == 1 or size(x, dim) % (stride * call.ranks) == 0
    is_apart = setting("padding", 0) == 0 and span <= stride
    return point(dim) >= 0 and is_apart and is_whole and no_empty_shard(x, dim)


def padded(call: Call, dim: object) -> bool:
    pad, first = call.sequence("pad") or call.sequence("padding"), len(call.shape) - 1 - point(dim)
    return any(amount for at, amount in enumerate(pad) if at // 2 == first)


def without(removed: set[int], dim: object) -> Numbers:
    d = point(dim)
    return Numbers() if d in removed or d < 0 else Numbers(d - sum(other < d for other in removed))


def kept(call: Call, dim: object) -> Numbers:
    if call.named is None:
        return Numbers()
    return without(set() if call.values.get("keepdim") else call.named, dim)


def squeezed(call: Call, dim: object) -> Numbers:
    ones = {d for d, extent in enumerate(call.shape) if extent == 1}
    return without(ones if call.named is None else ones & call.named, dim)


def inserted(call: Call, dim: object) -> Numbers:
    if not isinstance(at := call.values.get("dim"), int) or point(dim) < 0:
        return Numbers()
    return Numbers(point(dim) + (point(dim) >= wrap(at, len(call.shape) + 1)))


def permuted(call: Call, dim: object) -> Numbers:
    d, order = point(dim), [wrap(source, len(call.shape)) for source in call.sequence("dims")]
    if d in order or d < 0 or "dim0" not in call.values:
        return Numbers(*(at for at, source in enumerate(order) if source == d))
    a, b = point(call["dim0"]), point(call["dim1"])
    return Numbers(a + b - d if d in (a, b) else d)


def new_shape(call: Call) -> list[int]:
    sizes, total = call.sequence("size") or call.sequence("shape"), math.prod(call.shape)
    if math.prod(sizes) < 0:
        sizes = [total // -math.prod(sizes) if extent == -1 else extent for extent in sizes]
    return sizes if math.prod(sizes) == total else []


def new_size(call: Call, dim: object) -> Numbers:
    return Numbers(item_at(new_shape(call), dim))


def reshaped(call: Call, dim: object) -> Numbers:
    d, old, new = whole(dim), call.shape, new_shape(call)
    if d is None or not 0 <= d < len(old):
        return Numbers()
    starts = (at for at in range(len(new)) if math.prod(new[:at]) == math.prod(old[:d]))
    return Numbers(next((at for at in starts if (new[at] == 1) == (old[d] == 1)), math.nan))


def indexing(call: Call) -> tuple[set[int], float, float]:
    """The dimensions that indices select along, and the first and number of those they give."""
    given = {d: index for d, index in enumerate(call.sequence("indices")) if index is not None}
    if not given or any(index.dtype in (torch.bool, torch.uint8) for index in given.values()):
        return set(), math.nan, math.nan
    adjacent = max(given) - min(given) + 1 == len(given)
    return set(given), min(given) if adjacent else 0, max(index.ndim for index in given.values())


def indexed(call: Call, dim: object) -> Numbers:
    selected, first, count = indexing(call)
    rest = point(without(selected, dim))
    return Numbers(rest if rest < first else rest + count)


def gathered(x: Argument | Call, dim: object) -> Numbers:
    """Where a dimension of the indices lies in the call's result, or in a tensor that spans it."""
    call = x if isinstance(x, Call) else x.call
    selected, first, count = indexing(call)
    at = first + point(dim) if 0 <= point(dim) < count else math.nan
    if isinstance(x, Call):
        return Numbers(at)
    at += x.rank - (len(call.shape) - len(selected) + count)
    return Numbers(at) if at >= 0 and size(x, at) > 1 else Numbers()


def lined_up(x: Argument, dim: object) -> float:
    own = len(x.call.shape)
    if not 0 <= point(dim) < own:
        return math.nan
    if not x.call.sequence("indices"):
        return point(dim) + x.rank - own
    selected, _, count = indexing(x.call)
    return point(indexed(x.call, dim)) + x.rank - (own - len(selected) + count)


def aligned(x: Argument, dim: object) -> Numbers:
    return Numbers(lined_up(x, dim)) if lined_up(x, dim) >= 0 else Numbers()


def broadcasts(x: Argument, dim: object) -> bool:
    return lined_up(x, dim) < 0 or bool(size(x, lined_up(x, dim)) == 1)


# The placements that a rule allows an input tensor of an argument, or with None an output.
Item = Callable[[Argument, Tensor | None], list[Placement]]
Rules = Iterator[tuple[list[Item], list[Item]]]


@dataclasses.dataclass(frozen=True)
class Each:
    """An item with `...`."""

    item: Item

    def __call__(self, x: Argument, tensor: Tensor | None) -> list[Placement]:
        return self.item(x, tensor)


def either(*items: Item) -> Item:
    return lambda x, tensor: [placement for item in items for placement in item(x, tensor)]


def absent(_x: Argument, _tensor: Tensor | None) -> list[Placement]:
    return []


def replicate(_x: Argument, _tensor: Tensor | None) -> list[Placement]:
    return [R]


def shard(dim: object, *, from_back: bool = False) -> Item:
    def place(_x: Argument, tensor: Tensor | None) -> list[Placement]:
        if (d := whole(dim)) is None or (d < 0 and not from_back):
            return []
        if tensor is None:
            return [Shard(d)]
        return [Shard(d % tensor.ndim)] if -tensor.ndim <= d < tensor.ndim else []

    return place


def broadcast(dim: object, *, from_back: bool = False) -> Item:
    def place(x: Argument, tensor: Tensor | None) -> list[Placement]:
        if tensor is None:
            return [R]
        count, d = x.rank if x.listed else len(x.call.dims), whole(dim)
        if d is None or not (-count if from_back else 0) <= d < count:
            return []
        back = d if d < 0 else d - count
        if -back > tensor.ndim:
            return [R]
        shapes = [peer.shape for peer in (x if x.listed else x.call.inputs).tensors]
        extents = {s[back] for s in [*shapes, x.call.sequence("size")] if -back <= len(s)}
        if tensor.shape[back] != 1:
            return [Shard(tensor.ndim + back)]
        return [R] if extents - {1, -1} else [Shard(tensor.ndim + back), R]

    return place


def unit_shard(_x: Argument, tensor: Tensor | None) -> list[Placement]:
    shape = () if tensor is None else tensor.shape
    return [Shard(d) for d, extent in enumerate(shape) if extent == 1]


def opposite(kind: str) -> str:
    return {"min": "max", "max": "min"}.get(kind, kind)


def partial(kind: str) -> Item:
    def place(x: Argument, tensor: Tensor | None) -> list[Placement]:
        if tensor is None:
            return [Partial(kind)]
        if tensor.dtype == torch.bool or (kind == "avg" and not is_inexact(tensor.dtype)):
            return []
        # Beside a complex argument the result may be complex, and have no minimum or maximum.
        is_complex = any(d.is_complex for a in x.call.arguments.values() for d in a.dtypes)
        return [] if is_complex and kind in ("min", "max") else [Partial(kind)]

    return place


def any_partial(x: Argument, tensor: Tensor | None) -> list[Placement]:
    return either(*map(partial, ["sum", "avg", "min", "max"]))(x, tensor)


def anything(x: Argument, tensor: Tensor | None) -> list[Placement]:
    return either(replicate, any_partial, *map(shard, range(x.rank)))(x, tensor)


class Slot(NamedTuple):
    """A tensor parameter or result: what one item of a rule speaks of."""

    argument: Argument
    # A result's tensors are None.
    tensors: Sequence[Tensor | None]
    is_list: bool


def input_slots(call: Call) -> dict[str, Slot]:
    return {
        p.name: Slot(x, x.tensors, "List" in str(p.type))
        for p in call.schema.arguments
        if (x := call[p.name]).tensors or "Tensor" in str(p.type)
    }


def output_mask(call: Call) -> list[bool]:
    """Whether a backward operator is asked for each of its results."""
    count = len(call.schema.returns)
    masks = [call.sequence(name) for name in call.values if name.endswith("mask")]
    return next((mask for mask in masks if len(mask) == count), [True] * count)


def is_written(parameter: Any) -> bool:
    return parameter.alias_info is not None and bool(parameter.alias_info.is_write)


def output_slots(call: Call, count: int) -> list[Slot]:
    """For `count` tensors. An operator that returns nothing has the inputs that it writes."""
    results = zip(call.schema.returns, output_mask(call), strict=True)
    types = [(str(result.type), wanted) for result, wanted in results]
    sizes = [(wanted and "List" not in t, "List" in t) for t, wanted in types if "Tensor" in t]
    if not call.schema.returns:
        written = [input_slots(call)[p.name] for p in call.schema.arguments if is_written(p)]
        sizes = [(len(slot.tensors), slot.is_list) for slot in written]
    extra = count - sum(size for size, _ in sizes)
    lists = [at for at, (_, is_list) in enumerate(sizes) if is_list]
    if extra > 0 and lists:
        sizes[lists[0]] = (sizes[lists[0]][0] + extra, True)
    elif extra:
        sizes = [(1, False)] * count
    return [Slot(call.inputs, [None] * size, is_list) for size, is_list in sizes]


def options_of(items: list[Item], slots: list[Slot]) -> list[list[Placement]] | None:
    """The placements that one side of a rule allows each tensor. None if it does not apply."""
    if len(items) == len(slots) and all(
        isinstance(item, Each) or not slot.is_list for item, slot in zip(items, slots, strict=True)
    ):
        pairs = list(zip(items, slots, strict=True))
        # A plain number in a tensor's place counts as R.
        if any(x.scalars and R not in item(x, None) for item, (x, _, _) in pairs):
            return None
        options = [item(x, tensor) for item, (x, tensors, _) in pairs for tensor in tensors]
    else:
        flat = [(x, tensor) for x, tensors, _ in slots for tensor in tensors]
        if len(items) == 1 and isinstance(items[0], Each):
            items = items * len(flat)
        if len(items) != len(flat):
            return None
        options = [item(*place) for item, place in zip(items, flat, strict=True)]
    return options if all(options) else None


class Strategy(NamedTuple):
    """A placement for each tensor, along one mesh dimension."""

    inputs: tuple[Placement, ...]
    outputs: tuple[Placement, ...]


def nearest(options: list[Placement], given: Placement, tensor: Tensor) -> Placement | None:
    """Only a replica becomes a Partial, and only one that can be divided becomes a sum."""
    for target in sorted(options, key=lambda option: (option != given, option != R)):
        divides = is_inexact(tensor.dtype) or target != Partial("sum")
        if target == given or not target.is_partial() or (given == R and divides):
            return target
    return None


def combined(first: Strategy, second: Strategy) -> Strategy | None:
    """Two strategies give a third if each tensor is R in one of them."""
    sides = [list(zip(a, b, strict=True)) for a, b in zip(first, second, strict=True)]
    if not all(R in pair for side in sides for pair in side):
        return None
    return Strategy(*(tuple(b if a == R else a for a, b in side) for side in sides))


def strategies_of(
    call: Call, rules: Rules, outputs: int, given: Sequence[Placement]
) -> list[Strategy]:
    """For each rule, the strategy that is nearest to the `given` inputs. The first is all R."""
    found = {Strategy((R,) * len(given), (R,) * outputs): None}
    inputs, results = list(input_slots(call).values()), output_slots(call, outputs)
    for left, right in rules:
        taken, made = options_of(left, inputs), options_of(right, results)
        if taken is None or made is None:
            continue
        chosen = list(map(nearest, taken, given, call.tensors))
        placed = tuple(placement for placement in chosen if placement is not None)
        if len(placed) == len(chosen) and set(placed) != {R}:
            found[Strategy(placed, tuple(options[0] for options in made))] = None
    for second in list(found)[1:]:
        pairs = zip(second.inputs, given, strict=True)
        if all(taken == R or (taken.is_partial() and taken == own) for taken, own in pairs):
            found |= dict.fromkeys(filter(None, [combined(first, second) for first in found]))
    return list(found)


def local_tensor(tensor: Tensor, placement: Placement, ranks: int, rank: int) -> Tensor:
    if not isinstance(placement, Shard):
        return tensor
    shape = list(tensor.shape)
    step = -(-shape[placement.dim] // ranks)
    shape[placement.dim] = max(0, min(step, shape[placement.dim] - rank * step))
    return Tensor(tuple(shape), tensor.dtype)


def replaced(value: Any, kind: type, change: Callable[[Any], Any]) -> Any:
    items = value.children if isinstance(value, TupleStrategy) else value
    if isinstance(items, list | tuple):
        changed = [replaced(item, kind, change) for item in items]
        return changed if isinstance(items, list) else tuple(changed)
    return change(value) if isinstance(value, kind) else value


def specs_in(value: Any) -> list[Any]:
    return [leaf for leaf in leaves(value) if isinstance(leaf, DTensorSpec)]


def is_plain(spec: DTensorSpec) -> bool:
    """Whether rules can describe it: not so a strided shard, or a masked or a norm Partial."""
    return all(type(p) in (Replicate, Shard, Partial) for p in spec.placements) and bool(
        spec.shard_order == DTensorSpec.compute_default_shard_order(spec.placements)
    )


def arguments_of(question: OpSchema) -> dict[str, Any]:
    """By name, with the defaults. Symbolic numbers take their present values."""

    def plain(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        if isinstance(value, torch.SymInt):
            return int(value)
        return float(value) if isinstance(value, torch.SymFloat) else value

    parameters = question.op._schema.arguments
    given = dict(zip((p.name for p in parameters), question.args_schema, strict=False))
    given |= question.kwargs_schema
    for p in parameters:
        # A schema has a default dtype as its number.
        if p.name not in given and "ScalarType" in str(p.real_type) and p.default_value is not None:
            given[p.name] = torch.ops.aten.empty([], dtype=p.default_value, device="meta").dtype
    return {p.name: plain(given.get(p.name, p.default_value)) for p in parameters}


class Planner:
    """The ways in which an operator's rules can run one call on its mesh."""

    def __init__(self, question: OpSchema, rules: Callable[[Call], Rules], dims: Sequence[str]):
        self.rules, self.dims, self.schema = rules, dims, question.op._schema
        self.values = arguments_of(question)
        self.owners = [p for p in self.schema.arguments for _ in specs_in(self.values[p.name])]
        self.specs = specs_in(list(self.values.values()))
        self.mesh = self.specs[0].mesh
        self.tensors = tuple(
            Tensor(tuple(map(int, s.shape)), s.tensor_meta.dtype) for s in self.specs
        )
        self.plain = [is_plain(spec) for spec in self.specs]
        self.written = [at for at, owner in enumerate(self.owners) if is_written(owner)]

        metas = PROPAGATOR._propagate_tensor_meta_non_cached(question)
        self.is_single = isinstance(metas, TensorMeta)
        self.metas = [metas] if self.is_single else list(metas or ())
        mask = output_mask(self.call(self.tensors, 1))
        # The results that rules speak of.
        self.made = [at for at, meta in enumerate(self.metas) if meta and (all(mask) or mask[at])]
        self.known: dict[tuple[int, tuple[Tensor, ...]], list[tuple[Strategy, ...]]] = {}

    def call(self, tensors: Iterable[Tensor], ranks: int) -> Call:
        local = iter(tensors)
        values = {
            name: replaced(value, DTensorSpec, lambda _: next(local))
            for name, value in self.values.items()
        }
        return Call(self.schema, self.dims, values, ranks)

    def from_axis(self, axis: int, tensors: tuple[Tensor, ...]) -> list[tuple[Strategy, ...]]:
        """Each mesh dimension's rule must hold on the shards that the outer ones leave."""
        if axis == self.mesh.ndim:
            return [()]
        if (axis, tensors) in self.known:
            return self.known[axis, tensors]
        ranks = self.mesh.size(axis)
        call = self.call(tensors, ranks)
        given = [
            spec.placements[axis] if plain else R
            for spec, plain in zip(self.specs, self.plain, strict=True)
        ]
        outputs = len(self.made if self.schema.returns else self.written)
        found = self.known[axis, tensors] = []
        for outer in strategies_of(call, self.rules(call), outputs, given):
            if not self.allows(outer, given):
                continue
            pairs = list(zip(tensors, outer.inputs, strict=True))
            shares = dict.fromkeys(
                tuple(local_tensor(*pair, ranks, rank) for pair in pairs) for rank in range(ranks)
            )
            first, *others = (self.from_axis(axis + 1, share) for share in shares)
            common = set(first).intersection(*others)
            found += [(outer, *inner) for inner in first if inner in common]
        return found

    def allows(self, strategy: Strategy, given: Sequence[Placement]) -> bool:
        for at, (owner, taken) in enumerate(zip(self.owners, strategy.inputs, strict=True)):
            # DTensor moves no keyword tensor, and a write or a view must reach the tensor itself.
            stays = owner.kwarg_only or owner.alias_info is not None
            if stays and not (self.plain[at] and taken == given[at]):
                return False
            if not self.plain[at] and taken != R:
                return False
        # A tensor that is written keeps its placement. If it is not among the results, no rule says
        # what becomes of it, so the ranks must write their own shards of it or all do the same.
        returned = {
            name: placement
            for result, placement in zip(self.schema.returns, strategy.outputs, strict=False)
            if is_written(result)
            for name in result.alias_info.before_set
        }
        if not self.schema.returns:
            return strategy.outputs == tuple(given[at] for at in self.written)
        for at in self.written:
            name = next(iter(self.owners[at].alias_info.before_set), None)
            if name in returned and returned[name] != given[at]:
                return False
            if name not in returned and not given[at].is_shard() and set(strategy.inputs) != {R}:
                return False
        return True

    def output_spec(self, at: int, layouts: Sequence[tuple[Placement, ...]]) -> DTensorSpec | None:
        if (meta := self.metas[at]) is None:
            return None
        layout = layouts[self.made.index(at)] if at in self.made else (R,) * self.mesh.ndim
        wrapped = [
            Shard(wrap(p.dim, len(meta.shape))) if isinstance(p, Shard) else p for p in layout
        ]
        return DTensorSpec(self.mesh, tuple(wrapped), meta)

    def best(self) -> tuple[float, OpSpec] | None:
        """The cheapest way and its cost. Of equals, it moves the fewest inputs."""

        @functools.cache
        def move(at: int, layout: tuple[Placement, ...]) -> tuple[DTensorSpec, float]:
            target = DTensorSpec(self.mesh, layout, self.specs[at].tensor_meta)
            return target, redistribute_cost(self.specs[at], target)

        ways = []
        for strategies in self.from_axis(0, self.tensors):
            inputs = list(zip(*(each.inputs for each in strategies), strict=True))
            outputs = list(zip(*(each.outputs for each in strategies), strict=True))
            # Reductions of different kinds do not commute, except for sums and averages.
            kinds = [{p.reduce_op for p in x if isinstance(p, Partial)} for x in inputs + outputs]
            if all(len(each) < 2 or each == {"sum", "avg"} for each in kinds):
                targets, costs = zip(*itertools.starmap(move, enumerate(inputs)), strict=True)
                moved = sum(map(operator.ne, inputs, (spec.placements for spec in self.specs)))
                partials = sum(map(len, kinds[len(inputs) :]))
                ways.append(((sum(costs), moved, partials), targets, outputs))
        if not ways:
            return None
        (cost, _, _), targets, outputs = min(ways, key=operator.itemgetter(0))
        results = tuple(self.output_spec(at, outputs) for at in range(len(self.metas)))
        return cost, OpSpec(results[0] if self.is_single else results or None, targets)


def may_be_refused_later(ours: OpSpec, theirs: OpSpec) -> bool:
    """An in-place call may refuse a new Partial, and a view a new uneven shard."""

    def is_awkward(spec: DTensorSpec, placement: Placement, shape: Sequence[int]) -> bool:
        cuts = zip(spec.mesh.shape, spec.placements, strict=True)
        ranks = math.prod(count for count, other in cuts if other == placement)
        if isinstance(placement, Shard):
            return bool(shape[placement.dim] % ranks)
        return placement.is_partial()

    for mine, other in zip(leaves(ours.output_specs), leaves(theirs.output_specs), strict=False):
        if mine and other:
            pairs = zip(mine.placements, other.placements, strict=True)
            if any(a != b and is_awkward(mine, a, other.shape) for a, b in pairs):
                return True
    return False


def is_symbolic(question: OpSchema) -> bool:
    values = leaves([question.args_schema, *question.kwargs_schema.values()])
    values += [extent for spec in specs_in(values) for extent in spec.shape]
    return any(isinstance(value, torch.SymInt | torch.SymFloat) for value in values)


def choose(
    stock: Any, rules: Callable[[Call], Rules], dims: Sequence[str], replace: bool, question: Any
) -> OpSpec:
    """`stock` is DTensor's propagator as it was without these rules."""
    given = specs_in(question.args_schema)
    specs = given + specs_in(list(question.kwargs_schema.values()))
    # DTensor traces decompositions on a mesh of one rank, where any guard on the ranks would hold.
    is_traced = any(specs[0].mesh is m for m in PROPAGATOR.decomp_strategy._fake_meshes.values())
    applies = not is_traced and all(spec.mesh == specs[0].mesh for spec in specs)
    if replace and applies and (best := Planner(question, rules, dims).best()):
        return best[1]
    try:
        sharding = stock.propagate_op_sharding_non_cached(question)
    except Exception as refusal:
        # On this error DTensor takes a composite operator apart.
        decomposes = isinstance(refusal, NotImplementedError) and question.op._can_decompose()
        if applies and not decomposes and (best := Planner(question, rules, dims).best()):
            return best[1]
        raise
    targets = specs_in((sharding.redistribute_schema or question).args_schema)
    theirs = OpSpec(sharding.output_spec, [copy.copy(target) for target in targets])
    if not applies or is_symbolic(question) or not all(map(is_plain, specs)):
        return theirs
    if not any(map(redistribute_cost, given, targets)):
        return theirs
    cost, ours = Planner(question, rules, dims).best() or (math.inf, theirs)
    return ours if cost == 0 and not may_be_refused_later(ours, theirs) else theirs


def plan(chooser: Callable[[OpSchema], OpSpec], request: OpSchema) -> OpStrategy:
    def given(value: Any) -> Any:
        return replaced(value, OpStrategy, lambda each: each.strategies[0].output_spec)

    keywords = {name: given(value) for name, value in request.kwargs_schema.items()}
    question = OpSchema(request.op, given(request.args_schema), keywords, request.schema_info)
    return OpStrategy([chooser(question)])


def strategy(
    name: str, dims: Sequence[str] = (), *, replace: bool = False, optional: bool = False
) -> Any:
    """Registers rules for an operator. `dims` are the parameters that name dimensions.

    An `optional` operator is passed over if its library has not been imported.
    """

    def register(rules: Callable[[Call], Rules]) -> Callable[[Call], Rules]:
        try:
            op = operator.attrgetter(name)(torch.ops)
        except AttributeError:
            if optional:
                return rules
            raise
        if replace:
            DISPATCHER._custom_op_handlers.pop(op, None)
        elif op in DISPATCHER._custom_op_handlers:
            # A handler does not move its inputs as a strategy asks.
            return rules
        stock = copy.copy(PROPAGATOR)
        for table in ("op_single_dim_strategy_funcs", "op_strategy_funcs"):
            setattr(stock, table, {op: getattr(PROPAGATOR, table).pop(op, None)})
        # Guards read floats and flags, so every argument is part of the cache key.
        parameters = op._schema.arguments
        keywords = [p.name for p in parameters if p.kwarg_only]
        has_lists = any("List" in str(p.type) and "Tensor" in str(p.type) for p in parameters)
        key = RuntimeSchemaInfo(0, keywords or None, needs_pytree=has_lists)
        chooser = functools.partial(choose, stock, rules, dims, replace)
        PROPAGATOR.register_op_strategy(op, functools.partial(plan, chooser), key)
        _clear_sharding_prop_cache()
        return rules

    return register
