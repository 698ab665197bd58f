"""PyTorch's collectives for a user's function."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TypeAlias

import torch
from torch.distributed import get_process_group_ranks, get_rank
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.tensor import DTensor

from shardcheck._core import Distribution, MeshRun, Placement, Reduction, Rule
from shardcheck.functions.operator import CollectiveOperator, Function
from shardcheck.functions.ranks import Arrays, Axes, Body, Layouts, RankError
from shardcheck.functions.tracing import Tracing
from shardcheck.pytorch.dtensors import from_dtensor, local_part
from shardcheck.pytorch.threads.world import World, current_mesh
from shardcheck.values import Call

# A DTensor output's own placements, by dimension of the mesh. A plain tensor has none.
OutputPlacements: TypeAlias = dict[int, Placement]

# Under these, a replicated tensor is also a valid Partial: the max of x and x is x.
_IDEMPOTENT = (Reduction.avg, Reduction.min, Reduction.max)


class ThreadRanks:
    def __init__(self, axes: Axes) -> None:
        self.axes = axes
        self._worlds: dict[tuple[int, ...], World] = {}

    def run(
        self,
        mesh: tuple[int, ...],
        bodies: Sequence[Body],
        inputs: Sequence[Arrays],
        layouts: Layouts | None = None,
    ) -> Sequence[Arrays]:
        if mesh not in self._worlds:
            self._worlds[mesh] = World(mesh, self.axes.names)
        tasks = [partial(body, arrays) for body, arrays in zip(bodies, inputs, strict=True)]
        try:
            return self._worlds[mesh].run(tasks)
        except RankError as error:
            if math.prod(mesh) > 1:
                raise
            cause = error.cause
            explained = RuntimeError(
                f"the reference run, on a mesh of one rank, raised {type(cause).__name__}: {cause}"
            )
            raise RankError(0, explained.with_traceback(cause.__traceback__)) from cause

    def close(self) -> None:
        for world in self._worlds.values():
            world.close()


@dataclass(frozen=True)
class _LocalOutputs(Function):
    """Returns each DTensor's local tensor. That is read inside the call, for a shadow to see."""

    # By rank, the placements of the outputs of its last run.
    placements: dict[int, list[OutputPlacements]] = field(default_factory=dict, compare=False)

    def apply(self, call: Call, arrays: Arrays) -> list[torch.Tensor]:
        outputs = super().apply(call, arrays)
        # Reading a masked Partial uses its mask up, so one that is returned twice is read once.
        read = {key: _read(output) for key, output in {id(o): o for o in outputs}.items()}
        self.placements[get_rank()] = [read[id(output)][1] for output in outputs]
        return [read[id(output)][0] for output in outputs]


class ThreadOperator(CollectiveOperator):
    """Also refutes a rule whose outputs are DTensors that claim another placement."""

    def __init__(self, function: Function, tracing: Tracing | None, ranks: ThreadRanks) -> None:
        local = _LocalOutputs(function.function, function.template)
        super().__init__(local, tracing, ranks)
        self._placements = local.placements

    def distribute(self, given: Distribution) -> Callable[[MeshRun], None]:
        run_ranks = super().distribute(given)

        def run_mesh(run: MeshRun) -> None:
            self._placements.clear()
            run_ranks(run)
            why = _contradiction(self._placements.values(), given.rule)
            # A run that failed or was declined has no outputs, and its own message.
            if why and any(run.outputs):
                run.fail(why)

        return run_mesh


def _read(output: torch.Tensor) -> tuple[torch.Tensor, OutputPlacements]:
    if not isinstance(output, DTensor):
        # A functional collective returns a wrapper, which gives its tensor to the first operator.
        return output.clone(), {}
    local, placements = local_part(output)
    placed = dict(zip(_peers(output.device_mesh), map(from_dtensor, placements), strict=True))
    by_axis = {
        axis: placement
        for axis, peers in enumerate(_peers(current_mesh()))
        if len(peers) > 1 and (placement := placed.get(peers)) is not None
    }
    return local.clone(), by_axis


def _peers(mesh: DeviceMesh) -> list[tuple[int, ...]]:
    """The ranks of this rank's process group along each dimension."""
    if mesh.get_coordinate() is None:
        return [()] * mesh.ndim
    return [tuple(get_process_group_ranks(group)) for group in mesh.get_all_groups()]


def _contradiction(placements: Iterable[Sequence[OutputPlacements]], rule: Rule) -> str | None:
    """Why the outputs' own placements contradict the rule, if they do: `S(1)` against `S(0)`."""
    for outputs in placements:
        for output, (by_axis, layout) in enumerate(zip(outputs, rule.outputs, strict=False)):
            for axis, placement in by_axis.items():
                if layout is not None and not _compatible(placement, layout[axis]):
                    return (
                        f"output {output} is a DTensor that is {placement} along dimension {axis}"
                        f" of the mesh, where the rule says {layout[axis]}"
                    )
    return None


def _compatible(one: Placement, other: Placement) -> bool:
    """Whether the same local tensors can be valid under both."""
    if one.is_shard and other.is_shard:
        # DTensor also uses a split factor to spell an order of the mesh's dimensions.
        return one.dim == other.dim
    return one == other or all(
        p.is_replicate or (p.is_partial and p.reduction in _IDEMPOTENT) for p in (one, other)
    )
