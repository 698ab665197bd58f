"""The adapter: every private name of DTensor that shardcheck depends on."""

import dataclasses
import enum
import functools
import math
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any
from unittest import mock

import torch

from shardcheck._core import InputError
from shardcheck.values import map_leaves


class UnreadableDTensor(InputError, ImportError):
    """As an `ImportError` it lets a worker start, whose job then reports it."""


try:
    from torch._decomp import decomposition_table
    from torch._subclasses.fake_tensor import FakeTensorMode
    from torch.distributed.device_mesh import DeviceMesh
    from torch.distributed.tensor import DTensor, Replicate, Shard
    from torch.distributed.tensor._dtensor_spec import DTensorSpec, TensorMeta
    from torch.distributed.tensor._op_schema import OpSchema
    from torch.distributed.tensor._ops.single_dim_strategy import _ShardingPlaceholder
    from torch.distributed.tensor.debug import _clear_sharding_prop_cache
    from torch.distributed.tensor.parallel.loss import customized_loss_ops
    from torch.distributed.tensor.placement_types import _MaskPartial
    from torch.utils._pytree import tree_leaves, tree_map_only

    from shardcheck.pytorch.dtensors import local_part

    _PROPAGATOR: Any = DTensor._op_dispatcher.sharding_propagator
    _HANDLERS = DTensor._op_dispatcher._custom_op_handlers
    _TABLES = _PROPAGATOR.op_single_dim_strategy_funcs
    _FUNCTIONS = (_PROPAGATOR.op_strategy_funcs, _PROPAGATOR.op_to_rules)
    _CACHE_KEYS = (
        _PROPAGATOR.op_to_schema_info,
        _PROPAGATOR.op_to_schema_info_for_single_dim_strategy,
    )
    _DECOMPOSER = _PROPAGATOR.decomp_strategy
    _trace = _DECOMPOSER._propagate_through_decomp
    _propagate = _PROPAGATOR.propagate_op_sharding_non_cached
    _infer_shapes = _PROPAGATOR._propagate_tensor_meta_non_cached
except (ImportError, AttributeError) as error:
    raise UnreadableDTensor(
        f"cannot read the DTensor of PyTorch {torch.__version__} ({error}); "
        "audit is known to work on 2.14 to 2.16"
    ) from error

# Their tables describe one item of each list.
_LIST_OPERATORS = ("aten::_foreach_", "aten::_amp_foreach_", "aten::_fused_adam")

NORM_PARTIAL_IMPORT = "from torch.distributed.tensor._ops._math_ops import _NormPartial"
STRIDED_SHARD_IMPORT = "from torch.distributed.tensor.placement_types import _StridedShard"
# Views make strided shards with this off. On, `_StridedShard` spells an order of mesh dimensions.
STRIDED_SHARD_SETUP = (
    "tensor._spec = type(tensor._spec)(mesh, tuple(placements), tensor._spec.tensor_meta,"
    " use_strided_shard_as_shard_order=False)"
)


def is_composite(overload: Any) -> bool:
    return bool(overload._can_decompose())


class RuleSource(enum.Enum):
    """Where DTensor gets an operator's rules from."""

    none = enum.auto()
    # A table of rules for one mesh dimension.
    table = enum.auto()
    # Code that answers for the placements at hand.
    function = enum.auto()
    # Tracing the operator's decomposition.
    decomposition = enum.auto()
    # The operator bypasses the rules.
    handler = enum.auto()
    # A user has registered rules, but DTensor prefers its own.
    ignored = enum.auto()


def rule_source(overload: Any) -> RuleSource:
    if lists_shardings(overload) and (overload in _HANDLERS or overload in _TABLES):
        return RuleSource.ignored
    if overload in _HANDLERS:
        return RuleSource.handler
    if has_table(overload):
        return RuleSource.table
    if overload in _TABLES or any(overload in functions for functions in _FUNCTIONS):
        return RuleSource.function
    if overload in decomposition_table or is_composite(overload):
        return RuleSource.decomposition
    return RuleSource.none


def has_table(overload: Any) -> bool:
    return overload in _TABLES and not overload.name().startswith(_LIST_OPERATORS)


def table(overload: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> list[list[Any]]:
    """Rows of placements, the outputs' and then the inputs'. Tensors are given by `meta`."""
    rows = _TABLES[overload].func(overload, tuple(args), kwargs)
    return [
        [Shard(p.dim) if isinstance(p, _ShardingPlaceholder) else p for p in row if p is not None]
        for row in rows
    ]


def with_rules() -> set[Any]:
    return set().union(_TABLES, _HANDLERS, *_FUNCTIONS)


def registrations(overload: Any) -> list[Any]:
    """The functions that are registered for the operator, of every sort."""
    registries = (*_FUNCTIONS, _HANDLERS, decomposition_table)
    found = [registry[overload] for registry in registries if overload in registry]
    return [*found, _TABLES[overload].func] if overload in _TABLES else found


def deciding_registration(overload: Any) -> Any:
    """The one of `registrations` that DTensor follows. None if it traces a decomposition."""
    table = _TABLES[overload].func if overload in _TABLES else None
    found = [_HANDLERS.get(overload), table, *(functions.get(overload) for functions in _FUNCTIONS)]
    return next(filter(None, found), None)


def lists_shardings(overload: Any) -> bool:
    """Whether its rules come from `register_sharding`."""
    strategy = _PROPAGATOR.op_strategy_funcs.get(overload)
    return isinstance(strategy, functools.partial) and strategy.func.__qualname__.startswith(
        "register_sharding."
    )


def listed_shardings(question: Any) -> list[list[Any]]:
    """What the function that was given to `register_sharding` returns, in the rows of `table`."""
    (function,) = _PROPAGATOR.op_strategy_funcs[question.op].args
    pairs = function(*question.args_schema, **question.kwargs_schema)
    return [[p for p in (*outputs, *inputs) if p is not None] for outputs, inputs in pairs]


def meta(shape: Sequence[int], dtype: torch.dtype) -> Any:
    strides = [math.prod(max(size, 1) for size in shape[dim + 1 :]) for dim in range(len(shape))]
    return TensorMeta(torch.Size(shape), tuple(strides), dtype)


def spec(mesh: DeviceMesh, placements: Sequence[Any], tensor_meta: Any) -> Any:
    return DTensorSpec(mesh, tuple(placements), tensor_meta, use_strided_shard_as_shard_order=False)


def is_spec(value: object) -> bool:
    return isinstance(value, DTensorSpec)


@functools.cache
def mesh_seen_by(rank: int, sizes: tuple[int, ...]) -> DeviceMesh:
    """A mesh for queries, which needs no process group."""
    ranks = torch.arange(math.prod(sizes)).reshape(sizes)
    return DeviceMesh("cpu", ranks, _init_backend=False, _rank=rank)


def query(overload: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """What the propagator is asked, with tensors given by `spec`. It is also its cache's key."""
    info = next((keys[overload] for keys in _CACHE_KEYS if overload in keys), None)
    return OpSchema(overload, tuple(args), kwargs, schema_info=info)


@dataclasses.dataclass(frozen=True)
class Decision:
    """The call that one rank makes, with a spec for each tensor, and the specs of its results."""

    overload: Any
    args: Sequence[Any]
    rewrites_arguments: bool
    outputs: Any
    redistributes: bool

    def differs_from(self, other: "Decision") -> bool:
        """Whether a call could go wrong by following the decision for another."""
        return bool(
            self.outputs != other.outputs
            or self.redistributes != other.redistributes
            or (self.rewrites_arguments and self.args != other.args)
        )


def decide(question: Any) -> Decision:
    """Of the rules from a decomposition, it chooses only between R and the placements as given."""
    with short_traces(outermost_too=True), shapes_remembered():
        sharding = _propagate(question)
    local = sharding.redistribute_schema or question
    return Decision(
        local.op,
        local.args_schema,
        sharding.use_val_from_redistribute_schema,
        sharding.output_spec,
        sharding.needs_redistribute,
    )


def short_traces(outermost_too: bool) -> AbstractContextManager[object]:
    """Has DTensor trace a decomposition under just the placements that it is given.

    It would trace every combination, at every level, which takes minutes for attention. The others
    matter only if it redistributes: never within a decomposition, nor for inputs that it claims.
    """
    every_combination = _DECOMPOSER._get_candidate_placements

    def candidates(question: Any) -> Any:
        # Decompositions are traced on a mesh of one rank.
        if outermost_too or next(filter(is_spec, _leaves(question))).mesh.size() == 1:
            return _given_placements(question)
        return every_combination(question)

    return mock.patch.object(_DECOMPOSER, "_get_candidate_placements", candidates)


_failed_traces: set[tuple[str, tuple[Any, ...]]] = set()


def failures_remembered() -> AbstractContextManager[object]:
    """Has DTensor trace no more what it has found to need a redistribution.

    Each rank tries hundreds of combinations, nearly all in vain, and so does each run on the same
    shapes. What succeeds is traced again, since a masked placement has state.
    """

    def trace(question: Any, placements: tuple[Any, ...], mesh: DeviceMesh) -> Any:
        if (key := (_unplaced(question), placements)) in _failed_traces:
            raise RuntimeError("it failed before")
        try:
            return _trace(question, placements, mesh)
        except RuntimeError as error:
            # DTensor takes its subclasses to mean that it has no rule at all.
            if type(error) is RuntimeError:
                _failed_traces.add(key)
            raise

    return mock.patch.object(_DECOMPOSER, "_propagate_through_decomp", trace)


_inferred_shapes: dict[str, Any] = {}


def shapes_remembered() -> AbstractContextManager[object]:
    """Has DTensor run a call on fake tensors once, and not again for each placement and rank."""

    def infer(question: Any) -> Any:
        if (key := _unplaced(question)) not in _inferred_shapes:
            _inferred_shapes[key] = _infer_shapes(question)
        return _inferred_shapes[key]

    return mock.patch.object(_PROPAGATOR, "_propagate_tensor_meta_non_cached", infer)


def _unplaced(question: Any) -> str:
    """The whole call but for its placements. Unlike DTensor's own keys, it tells 1 from 1.0."""
    arguments = [question.args_schema, question.kwargs_schema]
    shapes = map_leaves(lambda value: value.tensor_meta if is_spec(value) else value, arguments)
    return repr((question.op, shapes, torch.is_inference_mode_enabled()))


def _leaves(question: Any) -> list[Any]:
    return list(tree_leaves([*question.args_schema, *question.kwargs_schema.values()]))


def _given_placements(question: Any) -> list[tuple[Any, ...]]:
    layouts = [leaf.placements if is_spec(leaf) else None for leaf in _leaves(question)]
    axes = range(max(len(layout or ()) for layout in layouts))
    candidates = [tuple(layout and Replicate() for layout in layouts)]
    candidates += [tuple(layout and layout[axis] for layout in layouts) for axis in axes]
    return list(dict.fromkeys(candidates))


def infers_shapes(question: Any) -> bool:
    try:
        _infer_shapes(question)
    except Exception:
        return False
    return True


def clear_caches() -> None:
    """Those of the calling thread."""
    _clear_sharding_prop_cache()


def release_memory() -> None:
    clear_caches()
    _failed_traces.clear()
    _inferred_shapes.clear()
    FakeTensorMode.cache_clear()


def distribute(
    local: torch.Tensor,
    mesh: DeviceMesh,
    placements: Sequence[Any],
    shape: Sequence[int],
    orders_shards: bool = False,
) -> DTensor:
    tensor_meta = meta(shape, local.dtype)
    described = DTensorSpec(
        mesh, tuple(placements), tensor_meta, use_strided_shard_as_shard_order=orders_shards
    )
    return DTensor(local, described, requires_grad=False)


def orders_shards(tensor: DTensor) -> bool:
    """Whether its strided shards spell an order of the mesh's dimensions."""
    return bool(tensor._spec.use_strided_shard_as_shard_order)


def copy_of(results: Any) -> Any:
    """New contiguous leaves with the same values and layouts, and nothing else in common."""

    def copy(x: torch.Tensor) -> torch.Tensor:
        local, placements = local_part(x) if isinstance(x, DTensor) else (x, [])
        local = local.detach().clone(memory_format=torch.contiguous_format)
        if isinstance(x, DTensor):
            local = distribute(local, x.device_mesh, placements, x.shape, orders_shards(x))
        return local.requires_grad_(x.requires_grad)

    return tree_map_only(torch.Tensor, copy, results)


def is_in_loss_parallel(overload: Any) -> bool:
    """Whether `loss_parallel()` is on, and handles the operator."""
    return (
        overload in customized_loss_ops and overload in DTensor._op_dispatcher._custom_op_handlers
    )


def is_masked(placement: Any) -> bool:
    return isinstance(placement, _MaskPartial)
