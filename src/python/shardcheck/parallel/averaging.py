"""The factors by which right gradients may differ from the plain model's under data parallelism.

A finding's script has this too, since mending a plan may change them.
"""

import contextlib
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence

from torch import Tensor, nn
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.fsdp import FSDPModule
from torch.nn.modules.module import register_module_module_registration_hook

from shardcheck.parallel.training import Key, Piece, Training, cut

# A gradient that is further off than this share is wrong whatever the factor.
_MOST_ROUNDING = 0.25


@contextlib.contextmanager
def noting_wrappers(modules: list[nn.Module]) -> Iterator[None]:
    """A plan may keep its DDP wrapper to itself, but that takes the module as a child."""
    with register_module_module_registration_hook(lambda parent, *_: modules.append(parent)):
        yield


def replicas_in(roots: Iterable[nn.Module]) -> set[int]:
    """The numbers of replicas that DDP or FSDP averages gradients over."""
    counts = set()
    for module in {module for root in set(roots) for module in root.modules()}:
        if isinstance(module, nn.parallel.DistributedDataParallel):
            counts.add(module.process_group.size())
        if isinstance(module, FSDPModule):
            groups = module._get_fsdp_state()._fsdp_param_groups
            counts.update(group.mesh_info.mesh.size() for group in groups)
    return counts - {1}


def factors_for(
    training: Training,
    plain: Mapping[Key, Tensor],
    pieces: Mapping[Key, Piece],
    mesh: DeviceMesh,
    replicas: Iterable[int],
) -> tuple[float, float]:
    """Those of the weights' and the data's gradients, from a rank's run in which both were 1."""

    def best(candidates: Sequence[float], names: Sequence[str]) -> float:
        keys = [key for name in names if (key := ("gradient", name)) in pieces and key in plain]
        pairs = [(pieces[key].value, cut(plain[key], pieces[key].layout, mesh)) for key in keys]

        def misfit(factor: float) -> tuple[float, float]:
            errors = [_error(got / factor, want) for got, want in pairs if got.shape == want.shape]
            return sum(min(error, _MOST_ROUNDING) for error in errors), sum(errors)

        return min(candidates, key=misfit)

    # A loss that is P(avg) has a gradient that is so many times too large, until it is averaged.
    shares = max(
        (_averaged_over(training.layouts.get(n, ()), mesh) for n in training.seeded), default=1
    )
    counts = sorted(replicas)
    weight_factor = best([*(shares / n for n in counts if n > shares), 1], training.weights)
    # A loss that is scaled to undo the average scales the inputs' gradients too.
    scales = [shares, 1, *(counts if weight_factor == 1 else ())]
    return weight_factor, best(scales, training.differentiable)


def _averaged_over(layout: Sequence[object], mesh: DeviceMesh) -> int:
    return math.prod(
        mesh.size(axis) for axis, p in enumerate(layout) if getattr(p, "reduce_op", "") == "avg"
    )


def _error(got: Tensor, want: Tensor) -> float:
    """From 0 to 1."""
    error = float((got - want).norm() / (got.norm() + want.norm())) * 2
    return min(error, 1) if math.isfinite(error) else 0
