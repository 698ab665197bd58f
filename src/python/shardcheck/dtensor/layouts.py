"""DTensor's own functions that lay tensors out, as one operator that an audit can name."""

import itertools
import math
import random
from dataclasses import dataclass

import torch
import torch.distributed.tensor as dt

from shardcheck._core import (
    Abilities,
    Case,
    DType,
    InputError,
    Kernel,
    Offer,
    Operator,
    Placement,
    Prices,
    Program,
    Reduction,
    Rule,
    RuleAccess,
    Sampling,
    Schema,
    Tensor,
    TensorSpec,
    tensors_of,
)
from shardcheck.dtensor import deciders, provenance
from shardcheck.dtensor.programs.source import write_source
from shardcheck.dtensor.programs.subject import Operand, Subject
from shardcheck.dtensor.runner import Runner
from shardcheck.values import Call


@dataclass(frozen=True)
class _Way:
    # `{0}` is the tensor, and `{1}` one that has the placements to reach.
    code: str
    decider: str
    aliases: bool = False
    is_random: bool = False
    has_gradient: bool = True


_MOVING = "_redistribute:redistribute_local_tensor"
_FROM_LOCAL = "_api:_FromTorchTensor.backward"
_FACTORY = "_api:_dtensor_init_helper"
_CONVERSIONS = {
    "redistribute": _Way("redistributed({0}, {1})", _MOVING),
    "async_op": _Way("redistributed({0}, {1}, async_op=True)", _MOVING),
    "forward_dtype": _Way("redistributed({0}, {1}, torch.float64)", _MOVING),
    "full_tensor": _Way("whole({0})", _MOVING),
    "to_local": _Way("rewrapped({0})", "_api:_ToTorchTensor.backward", aliases=True),
    "from_local sum": _Way("reduced_locally({0}, 'sum')", _FROM_LOCAL),
    "from_local avg": _Way("reduced_locally({0}, 'avg')", _FROM_LOCAL),
    # No rank can know whether its own maximum is the one that gets the gradient.
    "from_local max": _Way("reduced_locally({0}, 'max')", _MOVING, has_gradient=False),
    "distribute_tensor": _Way("distributed({0}, {1}, source=0)", "_api:distribute_tensor"),
    "src_data_rank=None": _Way("distributed({0}, {1}, source=None)", "_api:distribute_tensor"),
}
_FACTORIES = {
    "ones": _Way("made('ones', {1}, {1}.shape)", _FACTORY),
    "zeros": _Way("made('zeros', {1}, {1}.shape)", _FACTORY),
    "full": _Way("made('full', {1}, {1}.shape, 3)", _FACTORY),
    "linspace": _Way("made('linspace', {1}, 1, 4 * len({1}) - 3, len({1}))", _FACTORY),
    "logspace": _Way("made('logspace', {1}, 0, len({1}) - 1, len({1}))", _FACTORY),
    "rand": _Way("made('rand', {1}, {1}.shape)", _FACTORY, is_random=True),
    "randn": _Way("made('randn', {1}, {1}.shape)", _FACTORY, is_random=True),
}
_WAYS = _CONVERSIONS | {name: way for name, way in _FACTORIES.items() if hasattr(dt, name)}

# By operator, the ways that it stands for. ATen's factories take no tensor, so DTensor has its own.
WAYS_OF = {"redistribute": list(_WAYS)} | {
    f"aten.{name}.default": [name] for name in _FACTORIES if name in _WAYS
}

# Every pair of layouts is run on the first two. All sizes are even on some mesh and not on another.
_SWEPT_SHAPES = [(4, 4), (5, 3)]
_SHAPES = [(6,), (8,), (5,), (12,), (3,), (4, 6), (8, 4), (7, 2), (6, 5), (1, 4), (4, 2, 6), ()]
_DTYPES = [*[DType.float32] * 9, DType.bfloat16, DType.int64, DType.bool]
_MESHES = [(2,), (2,), (3,), (4,), (2, 2), (2, 2), (2, 2), (2, 2), (2, 3)]
_PRICES = Prices(query=0.3, query_per_input=0, axis_factor=3, dispatch=0.5, trial=0.3)


def _way_of(call: Call) -> _Way:
    if call["via"] not in _WAYS:
        raise InputError(f"via must be one of {list(_WAYS)}, not {call['via']!r}")
    return _WAYS[str(call["via"])]


def _subject_of(call: Call) -> Subject:
    way = _way_of(call)
    tensor, like = tensors_of(call)
    return Subject(
        lambda names: way.code.format(*names),
        [
            Operand(tensor, takes_gradient=way.has_gradient, is_read="{0}" in way.code),
            Operand(like, takes_gradient=False, is_read=False),
        ],
        is_random=way.is_random,
        has_values=not way.is_random,
        has_definite_aliasing=way.aliases,
        has_definite_strides=way.aliases,
        lays_out=True,
    )


class LayoutOperator(Operator):
    """On plain tensors, each of its ways only copies, reduces or fills a tensor."""

    def __init__(self, name: str) -> None:
        self._ways = WAYS_OF[name]
        schema = Schema.parse(f'op(Tensor self, Tensor like, str via="{self._ways[0]}") -> Tensor')
        schema.name = name
        super().__init__(schema)

    def bind(self, call: Call) -> Kernel:
        def run(inputs: list[Tensor]) -> list[Tensor]:
            if call["via"] not in self._ways:
                raise ValueError(f"via must be one of {self._ways}")
            tensor, like = (x.to_torch() for x in inputs)
            if (tensor.shape, tensor.dtype) != (like.shape, like.dtype):
                raise ValueError("like must have the shape and dtype of self")
            shown = write_source(_subject_of(call), Program()).run([tensor, like])
            return list(map(Tensor.from_torch, shown.values()))

        return Kernel.of_function(run)

    def specifies_values(self, call: Call, output: int) -> bool:
        return call["via"] not in _WAYS or not _way_of(call).is_random

    def sample(self, sampling: Sampling) -> list[Call]:
        draw = random.Random(sampling.seed)
        # The first way is the one with most to get wrong.
        ways = self._ways + self._ways[:1] * (len(self._ways) // 2)
        dtypes = sampling.dtypes or _DTYPES
        drawn = [(shape, dtypes[0], ways[0]) for shape in _SWEPT_SHAPES] + [
            (draw.choice(_SHAPES), draw.choice(dtypes), way)
            for way in itertools.islice(itertools.cycle(ways), sampling.count)
        ]
        specs = [(TensorSpec.unchecked(shape, dtype), way) for shape, dtype, way in drawn]
        return [{"self": spec, "like": spec, "via": way} for spec, way in specs]


class LayoutSystem(Runner):
    def __init__(self, name: str) -> None:
        super().__init__(LayoutOperator(name))

    def abilities(self) -> Abilities:
        return Abilities(
            obstacle="",
            rules=RuleAccess.hidden,
            prices=_PRICES,
            mode="",
            digest=provenance.stock_digest(torch.ops.aten.alias.default),
            meshes=_MESHES,
            swept_calls=len(_SWEPT_SHAPES) if self._operator.name == "redistribute" else 0,
        )

    def table(self, call: Call) -> list[Rule]:
        """Each pair of placements, for the way to read those that it has a use for."""
        tensor, _ = tensors_of(call)
        code = _way_of(call).code
        kinds = [Reduction.sum, Reduction.avg, Reduction.max]
        replicated = [Placement.replicate()]
        shards = [Placement.shard(dim) for dim in range(len(tensor.shape))]
        sources = replicated + shards + [Placement.partial(kind) for kind in kinds]
        # `redistribute` refuses to make any other Partial.
        targets = sources[: -2 if code.startswith("redistributed") else None]
        pairs = itertools.product(
            sources if "{0}" in code else replicated, targets if "{1}" in code else replicated
        )
        return [Rule([(source,), (target,)], []) for source, target in pairs]

    def steps(self, placed: Case) -> list[Offer] | None:
        """None where the way is sure to be refused, since the budget would go on refusals."""
        source, target = placed.inputs
        is_mixed = any(len({p.reduction for p in one if p.is_partial}) > 1 for one in placed.inputs)
        makes_partial = _way_of(placed.call).code.startswith("redistributed") and any(
            new.is_partial and new != old and not old.is_shard
            for old, new in zip(source, target, strict=True)
        )
        shape = tensors_of(placed.call)[0].shape
        sharding = [(p.dim, n) for p, n in zip(source, placed.mesh, strict=True) if p.is_shard]
        is_even = all(
            p.is_replicate or (p.is_shard and p.split_factor == 1) for p in source
        ) and all(
            shape[dim] % math.prod(n for own, n in sharding if own == dim) == 0
            for dim, _ in sharding
        )
        reduces_unevenly = str(placed.call["via"]).startswith("from_local") and not is_even
        return None if is_mixed or makes_partial or reduces_unevenly else super().steps(placed)

    def subject(self, call: Call) -> Subject:
        return _subject_of(call)

    def decider(self, call: Call) -> str:
        return deciders.named(_way_of(call).decider)
