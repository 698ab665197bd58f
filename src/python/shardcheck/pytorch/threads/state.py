"""The globals of which a real rank, being a process, has its own copy."""

import copy
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import torch
from torch.distributed import device_mesh, distributed_c10d
from torch.distributed.tensor import DTensor, _random, _redistribute
from torch.utils import _python_dispatch, checkpoint

# The value of each of `_GLOBALS`.
State: TypeAlias = Sequence[Any]


@dataclass(frozen=True)
class _Global:
    get: Callable[[], Any]
    set: Callable[[Any], object]
    # PyTorch changes it in place, so each rank starts with a copy.
    is_container: bool = False


def _attribute(owner: object, name: str, is_container: bool = False) -> _Global:
    """An attribute that this version of PyTorch lacks is kept as None, which is harmless."""
    return _Global(
        lambda: getattr(owner, name, None), lambda value: setattr(owner, name, value), is_container
    )


def _set_outside_compile(value: bool) -> None:
    _python_dispatch._is_in_any_mode_without_ignore_compile_internals = value
    _python_dispatch.set_is_in_mode_without_ignore_compile_internals(value)  # type: ignore[attr-defined]


_GENERATORS = (
    _Global(torch.default_generator.get_state, torch.default_generator.set_state),
    _Global(random.getstate, random.setstate),
    _Global(lambda: np.random.get_state(legacy=False), np.random.set_state),
)

_GLOBALS = (
    *_GENERATORS,
    # `World` gives each rank its own of these three.
    _attribute(distributed_c10d, "_world"),
    _attribute(distributed_c10d, "_check_not_self_rank"),
    _attribute(device_mesh, "threading"),
    # Context managers set the rest, and the first rank to leave one would reset it for all.
    _attribute(DTensor._op_dispatcher, "_custom_op_handlers", is_container=True),  # loss_parallel
    _attribute(_random, "_rng_tracker"),
    _attribute(_redistribute, "_FORCE_MIN_COST_REDISTRIBUTION_PLAN"),
    _attribute(_redistribute, "_DISABLE_REDISTRIBUTE_TRANSFORM_OPTIMIZATION"),
    _attribute(checkpoint, "_enable_checkpoint_early_stop"),
    _attribute(checkpoint, "_checkpoint_debug_enabled"),
    _attribute(_python_dispatch, "_is_in_torch_dispatch_mode"),
    _attribute(_python_dispatch, "_is_in_non_infra_torch_dispatch_mode"),
    _Global(_python_dispatch.is_in_any_mode_without_ignore_compile_internals, _set_outside_compile),
    _Global(torch._C._get_mkldnn_enabled, torch._C._set_mkldnn_enabled),
    _Global(torch.get_default_dtype, torch.set_default_dtype),
    _Global(
        lambda: (torch.is_anomaly_enabled(), torch.is_anomaly_check_nan_enabled()),
        lambda flags: torch.set_anomaly_enabled(*flags),
    ),
    *(
        _Global(
            getattr(torch._C, f"_get_{kernel}_sdp_enabled"),
            getattr(torch._C, f"_set_sdp_use_{kernel}"),
        )
        for kernel in ("math", "flash", "mem_efficient", "cudnn", "overrideable")
    ),
)


def capture() -> State:
    return [item.get() for item in _GLOBALS]


def install(state: State) -> None:
    for item, value in zip(_GLOBALS, state, strict=True):
        item.set(value)


def copy_for_rank(state: State) -> State:
    """The state that a rank starts with, as if it were a fork of this process."""
    pairs = zip(_GLOBALS, state, strict=True)
    return [copy.copy(value) if item.is_container else value for item, value in pairs]


def with_generators_of(other: State, state: State) -> State:
    return [*other[: len(_GENERATORS)], *state[len(_GENERATORS) :]]
