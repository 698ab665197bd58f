"""DTensor strategies written by `shardcheck export`. Importing this module registers them.

The strategies are at the end. Above them is the vocabulary of their conditions.
"""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch._prims_common import ELEMENTWISE_TYPE_PROMOTION_KIND, elementwise_dtypes
from torch.distributed.tensor import DTensor, Partial, Placement, Replicate, Shard
from torch.distributed.tensor._op_schema import (
    OpSchema,
    OpStrategy,
    RuntimeSchemaInfo,
    TupleStrategy,
)
from torch.distributed.tensor._ops.utils import expand_to_full_mesh_op_strategy
from torch.utils._pytree import tree_leaves, tree_map_only


def ordering(holds: Callable[[float, float], bool]) -> Any:
    def compare(a: Numbers, b: object) -> bool:
        pairs = list(itertools.product(a.items, numbers(b)))
        return bool(pairs) and all(holds(x, y) for x, y in pairs)

    return compare


def arithmetic(apply: Callable[[float, float], float]) -> Any:
    return lambda a, b: Numbers(apply(point(a), point(b)))


class Numbers:
    """No, one or several numbers. A comparison holds if there are some and it holds of all."""

    def __init__(self, *items: float) -> None:
        self.items = [item for item in items if not math.isnan(item)]

    __eq__, __lt__, __le__, __gt__, __ge__ = (
        ordering(holds)
        for holds in (operator.eq, operator.lt, operator.le, operator.gt, operator.ge)
    )
    __add__ = __radd__ = arithmetic(operator.add)
    __mul__ = __rmul__ = arithmetic(operator.mul)
    __sub__ = arithmetic(operator.sub)
    __rsub__ = arithmetic(lambda a, b: b - a)
    __mod__ = arithmetic(lambda a, b: a % b if b else math.nan)
    __rmod__ = arithmetic(lambda a, b: b % a if a else math.nan)

    def __ne__(self, other: object) -> bool:
        return bool(self < other or self > other)

    def __bool__(self) -> bool:
        return self != 0

    def __neg__(self) -> Numbers:
        return Numbers(-point(self))

    def __abs__(self) -> Numbers:
        return Numbers(abs(point(self)))


def numbers(value: object) -> list[float]:
    if isinstance(value, Numbers):
        return value.items
    return [value] if isinstance(value, int | float) else []


def point(value: object) -> float:
    distinct = set(numbers(value))
    return distinct.pop() if len(distinct) == 1 else math.nan


def whole(value: object) -> int | None:
    return int(point(value)) if point(value) % 1 == 0 else None


def wrap(dim: int, count: int) -> int:
    return dim + max(count, 1) if -max(count, 1) <= dim < 0 else dim


class Argument(Numbers):
    """One argument of a call. Its tensors are on the meta device."""

    def __init__(self, call: Call, value: Any) -> None:
        self.call, self.value = call, value
        self.leaves = tree_leaves(value)
        self.tensors = [leaf for leaf in self.leaves if isinstance(leaf, torch.Tensor)]
        self.rank = max((tensor.ndim for tensor in self.tensors), default=0)
        self.dims: set[int] | None = None
        super().__init__(*(leaf for leaf in self.leaves if isinstance(leaf, int | float)))
        for tensor in self.tensors:
            bounds = {torch.bool: (0, 1), torch.uint8: (0, math.inf)}
            self.items += bounds.get(tensor.dtype, (-math.inf, math.inf))

    def __eq__(self, other: object) -> bool:
        if other is None or isinstance(other, str):
            return (self.value.lower() if isinstance(self.value, str) else self.value) == other
        return bool(super().__eq__(other))

    def __ne__(self, other: object) -> bool:
        return (
            not self == other if other is None or isinstance(other, str) else super().__ne__(other)
        )

    def __contains__(self, item: object) -> bool:
        return point(item) in (self.items if self.dims is None else self.dims)

    def __getitem__(self, index: object) -> Numbers:
        at = whole(index)
        in_range = at is not None and -len(self.items) <= at < len(self.items)
        return Numbers(self.value[at]) if in_range and isinstance(self.value, list) else Numbers()


class Call:
    """An operator's arguments by name, and the number of ranks along one mesh dimension."""

    def __init__(
        self, schema: torch.FunctionSchema, dims: Sequence[str], values: dict[str, Any], ranks: int
    ) -> None:
        self.schema, self.values, self.ranks = schema, values, ranks
        self.arguments = {name: Argument(self, value) for name, value in values.items()}
        self.tensors = [t for argument in self.arguments.values() for t in argument.tensors]
        read = [self.arguments[p.name] for p in schema.arguments if not p.is_out]
        self.inputs = Argument(self, [tensor for argument in read for tensor in argument.tensors])
        first = next((a.tensors for a in self.arguments.values() if a.tensors), [])
        self.shape: list[int] = max((list(tensor.shape) for tensor in first), key=len, default=[])
        self.dims = range(max(self.inputs.rank, len(self.sequence("size"))))
        self.named: set[int] | None = None
        for name, argument in self.arguments.items():
            if name in dims:
                argument.items = [wrap(int(dim), len(self.shape)) for dim in argument.items]
                argument.dims = {int(dim) for dim in argument.items}
                # A reduction that is given no dimensions reduces them all.
                if not argument.dims and "keepdim" in values:
                    argument.dims = set(range(len(self.shape)))
                self.named = (self.named or set()) | argument.dims

    def __getitem__(self, name: str) -> Argument:
        if name != "promoted" or name in self.arguments:
            return self.arguments.get(name, self.inputs)
        names = [p.name for p in self.schema.arguments if "Tensor" in str(p.type)]
        given = [self.values.get(name) for name in (*names, "self", "other", "exponent")]
        scalars = [value for value in given if isinstance(value, int | float)]
        _, dtype = elementwise_dtypes(
            *self.inputs.tensors,
            *scalars,
            type_promotion_kind=ELEMENTWISE_TYPE_PROMOTION_KIND.DEFAULT,
        )
        return Argument(self, dtype)

    def sequence(self, name: str) -> list[Any]:
        value = self.values.get(name)
        return value if isinstance(value, list) else []


def ndim(x: Argument) -> Numbers:
    return Numbers(x.rank)


def numel(x: Argument) -> Numbers:
    return Numbers(*(tensor.numel() for tensor in x.tensors))


def length(x: Argument) -> Numbers:
    if x.value is None or isinstance(x.value, str):
        return Numbers()
    return Numbers(len(x.value) if isinstance(x.value, list) else 0)


def finite(x: object) -> bool:
    return bool(numbers(x)) and all(map(math.isfinite, numbers(x)))


def pieces(total: object, step: object) -> Numbers:
    return Numbers(max(1, -(-point(total) // point(step)))) if point(step) > 0 else Numbers()


def size(x: Argument, dim: object) -> Numbers:
    if isinstance(dim, Argument) and (dims := dim.dims) is not None:
        return Numbers(*(math.prod(t.shape[d] for d in dims if d < t.ndim) for t in x.tensors))
    if (d := whole(dim)) is None or d >= x.rank:
        return Numbers()
    back = d if d < 0 else d - x.rank
    return Numbers(*(tensor.shape[back] for tensor in x.tensors if -back <= tensor.ndim))


def even(x: Argument, dim: object) -> bool:
    return point(size(x, dim)) % x.call.ranks == 0


def no_empty_shard(x: Argument, dim: object) -> bool:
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


def dtypes(*arguments: Argument) -> set[torch.dtype]:
    of_number = {bool: torch.bool, int: torch.int64, float: torch.float64}
    leaves = [leaf for argument in arguments for leaf in argument.leaves]
    found = {of_number.get(type(leaf), getattr(leaf, "dtype", leaf)) for leaf in leaves}
    return {dtype for dtype in found if isinstance(dtype, torch.dtype)}


def same_dtype(*arguments: Argument) -> bool:
    return len(dtypes(*arguments)) <= 1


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
        return x.value is None if name == "None" else bool(x.items) and not x.tensors
    return bool(dtypes(x)) and dtypes(x) <= members(name)


def is_no(x: Argument, name: str) -> bool:
    return not is_a(x, name) if name in ("None", "number") else not dtypes(x) & members(name)


def along(x: Argument, dim: object) -> Numbers:
    at = 0 if len(x.items) == 1 else point(dim) + len(x.items) - len(x.call.shape)
    return x[at] if at >= 0 else Numbers()


def padded(call: Call, dim: object) -> bool:
    pad, first = call.sequence("pad") or call.sequence("padding"), len(call.shape) - 1 - point(dim)
    return any(amount for at, amount in enumerate(pad) if at // 2 == first)


def without(removed: set[int], dim: object) -> Numbers:
    d = point(dim)
    return Numbers() if d in removed else Numbers(d - sum(other < d for other in removed))


def kept(call: Call, dim: object) -> Numbers:
    if call.named is None:
        return Numbers()
    return without(set() if call.values.get("keepdim") else call.named, dim)


def squeezed(call: Call, dim: object) -> Numbers:
    ones = {d for d, extent in enumerate(call.shape) if extent == 1}
    return without(ones if call.named is None else ones & call.named, dim)


def inserted(call: Call, dim: object) -> Numbers:
    if not isinstance(at := call.values.get("dim"), int):
        return Numbers()
    return Numbers(point(dim) + (point(dim) >= wrap(at, len(call.shape) + 1)))


def permuted(call: Call, dim: object) -> Numbers:
    d, order = point(dim), call["dims"].items if call.sequence("dims") else []
    if d in order or "dim0" not in call.values:
        return Numbers(*(at for at, source in enumerate(order) if source == d))
    a, b = point(call["dim0"]), point(call["dim1"])
    return Numbers(a + b - d if d in (a, b) else d)


def new_shape(call: Call) -> list[int]:
    sizes, total = call.sequence("size") or call.sequence("shape"), math.prod(call.shape)
    if math.prod(sizes) < 0:
        sizes = [total // -math.prod(sizes) if extent == -1 else extent for extent in sizes]
    return sizes if math.prod(sizes) == total else []


def new_size(call: Call, dim: object) -> Numbers:
    return Numbers(*(extent for d, extent in enumerate(new_shape(call)) if d == point(dim)))


def reshaped(call: Call, dim: object) -> Numbers:
    d, old, new = whole(dim), call.shape, new_shape(call)
    if d is None or d >= len(old):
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


def gathered(call: Call, dim: object) -> Numbers:
    _, first, count = indexing(call)
    return Numbers(first + point(dim)) if point(dim) < count else Numbers()


def lined_up(x: Argument, dim: object) -> float:
    own = len(x.call.shape)
    if not point(dim) < own:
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
Item = Callable[[Argument, torch.Tensor | None], list[Placement]]
Rules = Iterator[tuple[list[Item], list[Item]]]
Strategy = tuple[Placement | None, ...]


def either(*items: Item) -> Item:
    return lambda x, tensor: [placement for item in items for placement in item(x, tensor)]


def absent(_x: Argument, _tensor: torch.Tensor | None) -> list[Placement]:
    return []


def replicate(_x: Argument, _tensor: torch.Tensor | None) -> list[Placement]:
    return [Replicate()]


def shard(dim: object, *, from_back: bool = False) -> Item:
    def place(_x: Argument, tensor: torch.Tensor | None) -> list[Placement]:
        if (d := whole(dim)) is not None and from_back and tensor is not None:
            d += tensor.ndim
        exists = d is not None and d >= 0 and (tensor is None or d < tensor.ndim)
        return [Shard(d)] if exists and d is not None else []

    return place


def broadcast(dim: object) -> Item:
    def place(x: Argument, tensor: torch.Tensor | None) -> list[Placement]:
        listed = isinstance(x.value, list)
        count, d = x.rank if listed else len(x.call.dims), whole(dim)
        if d is None or not -count <= d < count:
            return []
        back = d if d < 0 else d - count
        if tensor is None or -back > tensor.ndim:
            return [Replicate()]
        shapes = [peer.shape for peer in (x if listed else x.call.inputs).tensors]
        extents = {s[back] for s in [*shapes, x.call.sequence("size")] if -back <= len(s)}
        if tensor.shape[back] != 1:
            return [Shard(tensor.ndim + back)]
        return [Replicate()] if extents - {1, -1} else [Shard(tensor.ndim + back), Replicate()]

    return place


def unit_shard(_x: Argument, tensor: torch.Tensor | None) -> list[Placement]:
    shape = () if tensor is None else tensor.shape
    return [Shard(d) for d, extent in enumerate(shape) if extent == 1]


def opposite(kind: str) -> str:
    return {"min": "max", "max": "min"}.get(kind, kind)


def partial(kind: str) -> Item:
    def place(_x: Argument, tensor: torch.Tensor | None) -> list[Placement]:
        if tensor is None or tensor.is_floating_point():
            return [Partial(kind)]
        takes = kind in ("sum", "avg") if tensor.is_complex() else kind != "avg"
        return [Partial(kind)] if takes and tensor.dtype != torch.bool else []

    return place


def any_partial(x: Argument, tensor: torch.Tensor | None) -> list[Placement]:
    return either(*map(partial, ["sum", "avg", "min", "max"]))(x, tensor)


def anything(x: Argument, tensor: torch.Tensor | None) -> list[Placement]:
    return either(replicate, any_partial, *map(shard, range(x.rank)))(x, tensor)


def outputs_of(call: Call, count: Callable[[Call], object] | None) -> list[list[bool]]:
    """For each result in the schema, whether each of its tensors is computed."""
    returns = call.schema.returns
    masks = [call.sequence(name) for name in call.values if name.endswith("mask")]
    mask = next((mask for mask in masks if len(mask) == len(returns)), [True] * len(returns))
    return [
        [True] * (whole(count(call)) or 0)
        if count and isinstance(result.type, torch.ListType)
        else [wanted]
        for result, wanted in zip(returns, mask, strict=True)
    ]


def strategies_of(call: Call, rules: Rules, outputs: list[list[bool]]) -> list[Strategy]:
    """The placements, outputs first, that the rules allow along one mesh dimension."""
    slots = [call[a.name] for a in call.schema.arguments if "Tensor" in str(a.type)]
    is_complex = any(tensor.is_complex() for tensor in call.inputs.tensors)
    found: dict[Strategy, None] = {}
    for given, made in [([replicate] * len(slots), [replicate] * len(outputs)), *rules]:
        if (len(given), len(made)) != (len(slots), len(outputs)):
            continue
        pairs = list(zip(given, slots, strict=True))
        lacking = [x for item, x in pairs if not x.tensors and Replicate() not in item(x, None)]
        if any(x.items for x in lacking):
            continue
        inputs = [item(x, tensor) for item, x in pairs for tensor in x.tensors]
        results: list[Sequence[Placement | None]] = [
            item(call.inputs, None) if wanted else [None]
            for item, output in zip(made, outputs, strict=True)
            for wanted in output
        ]
        for taken in itertools.product(*inputs):
            # A complex result has no minimum or maximum.
            if is_complex and {Partial("min"), Partial("max")} & set(taken):
                continue
            # With every input replicated, only the plain strategy is of use.
            if not found or any(not placement.is_replicate() for placement in taken):
                found |= dict.fromkeys((*left, *taken) for left in itertools.product(*results))
    return list(found)


def local_shapes(shapes: tuple[torch.Size, ...], taken: Strategy, ranks: int) -> set[Any]:
    def piece(shape: torch.Size, placement: Placement | None, rank: int) -> torch.Size:
        if not isinstance(placement, Shard):
            return shape
        total = shape[placement.dim]
        step = -(-total // ranks)
        extent = max(0, min(step, total - rank * step))
        return torch.Size([*shape[: placement.dim], extent, *shape[placement.dim + 1 :]])

    pairs = list(zip(shapes, taken[-len(shapes) :], strict=True))
    return {tuple(piece(*pair, rank) for pair in pairs) for rank in range(ranks)}


def arguments_of(request: OpSchema) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        if isinstance(value, OpStrategy):
            meta = value.strategies[0].output_spec.tensor_meta
            assert meta is not None
            return torch.empty(meta.shape, dtype=meta.dtype, device="meta")
        items = value.children if isinstance(value, TupleStrategy) else value
        return [plain(item) for item in items] if isinstance(items, list | tuple) else value

    parameters = request.op._schema.arguments
    given = dict(zip((p.name for p in parameters), request.args_schema, strict=False))
    given |= request.kwargs_schema
    return {p.name: plain(given.get(p.name, p.default_value)) for p in parameters}


def plan(
    rules: Callable[[Call], Rules],
    dims: Sequence[str],
    count: Callable[[Call], object] | None,
    request: OpSchema,
) -> OpStrategy:
    mesh, values = request.get_mesh_from_args(validate=False), arguments_of(request)
    full = Call(request.op._schema, dims, values, mesh.size())
    shapes, outputs = tuple(tensor.shape for tensor in full.tensors), outputs_of(full, count)

    @functools.cache
    def allowed(local: tuple[torch.Size, ...], ranks: int) -> list[Strategy]:
        sizes = iter(local)
        cut = tree_map_only(torch.Tensor, lambda tensor: tensor.new_empty(next(sizes)), values)
        call = Call(request.op._schema, dims, cut, ranks)
        same_outputs = outputs_of(call, count) == outputs
        return strategies_of(call, rules(call), outputs) if same_outputs else []

    def composes(inputs: Any, results: Any) -> bool:
        """Each mesh dimension's rule must hold on the shards that the outer ones leave."""
        specs, shares = [*(results if isinstance(results, tuple) else [results]), *inputs], {shapes}
        for axis, ranks in enumerate(mesh.shape):
            taken = tuple(spec and spec.placements[axis] for spec in specs)
            if any(taken not in allowed(piece, ranks) for piece in shares):
                return False
            shares = {local for piece in shares for local in local_shapes(piece, taken, ranks)}
        return True

    options = dict.fromkeys(option for ranks in mesh.shape for option in allowed(shapes, ranks))
    return expand_to_full_mesh_op_strategy(
        mesh,
        request,
        [list(option) for option in options],
        input_index=sum(map(len, outputs)),
        inplace_op=request.is_inplace_op(),
        full_mesh_strategy_filter=composes,
    )


def strategy(
    name: str, dims: Sequence[str] = (), outputs: Callable[[Call], object] | None = None
) -> Any:
    """Registers rules for an operator, in the place of any that DTensor has.

    `dims` are the parameters that name dimensions.
    """

    def register(rules: Callable[[Call], Rules]) -> Callable[[Call], Rules]:
        op = operator.attrgetter(name)(torch.ops)
        # `register_sharding` leaves floats and flags out of the cache key, and guards read them.
        keywords = [a.name for a in op._schema.arguments if a.kwarg_only and not a.is_out]
        key = RuntimeSchemaInfo(0, keywords or None, needs_pytree=True)
        propagator = DTensor._op_dispatcher.sharding_propagator
        propagator.op_single_dim_strategy_funcs.pop(op, None)
        propagator.register_op_strategy(op, functools.partial(plan, rules, dims, outputs), key)
        return rules

    return register
