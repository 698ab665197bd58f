"""Random numbers that both sides share. It needs only PyTorch, for a finding's script."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

from shardcheck.parallel.errors import Incomparable

# `rand > p` and `rand < 1 - p` are two ways to write dropout, and here `F.dropout` is a third.
USUAL_LEVEL = 0.75
# A branch such as `rand < 0.15` is taken at one end.
_LEVELS = (0.01, USUAL_LEVEL, 0.99)
# Noise of 0 would hide the gradient of whatever scales it.
_DEVIATION = 0.7


def level_for(cotangents: Iterable[Tensor]) -> float:
    """One that differs between trials. All ranks have the cotangents whole, so they agree on it."""
    with _disable_current_modes():
        first = next((abs(x.flatten()[0].item()) for x in cotangents if x.numel()), None)
    return USUAL_LEVEL if first is None else _LEVELS[int(1000 * first) % len(_LEVELS)]


class Steady(TorchDispatchMode):
    """Gives every element of a random tensor one value, so that no layout changes it.

    Dropout then keeps everything. A uniform number lies at `level` of its range. The names of the
    operators that drew are added to `drawn`.
    """

    def __init__(self, level: float, drawn: set[str]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._level, self._drawn = level, drawn

    def __torch_dispatch__(
        self, func: Any, types: Sequence[type], args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        # DTensor infers shapes on fake tensors.
        if torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.FAKE) is not None:
            return func(*args, **kwargs)
        if any(kind not in (Tensor, nn.Parameter) for kind in types):
            return NotImplemented
        if torch.Tag.nondeterministic_seeded not in func.tags:
            return func(*args, **kwargs)
        names = (argument.name for argument in func._schema.arguments)
        given = dict(zip(names, args, strict=False)) | kwargs
        name = func.overloadpacket.__name__.removesuffix("_").removesuffix("_like")
        if name == "native_dropout":
            self._drawn.add("bernoulli")
            return args[0].clone(), torch.ones_like(args[0], dtype=torch.bool)
        if name == "multinomial":
            self._drawn.add(name)
            return args[0].topk(args[1]).indices
        low, high = given.get("from", given.get("low", 0)), given.get("to") or 1
        uniform = low + self._level * (high - low)
        normal = given.get("mean", 0) + _DEVIATION * given.get("std", 1)
        value = {
            **dict.fromkeys(("bernoulli", "exponential"), 1),
            **dict.fromkeys(("rand", "uniform"), uniform),
            **dict.fromkeys(("randint", "random"), low),
            **dict.fromkeys(("randn", "normal"), normal),
        }.get(name)
        if value is None and name != "randperm":
            state, result = torch.get_rng_state(), func(*args, **kwargs)
            if torch.equal(state, torch.get_rng_state()):
                return result
            raise Incomparable(
                f"{func} draws random numbers that cannot be made equal on all ranks"
            )
        self._drawn.add(name)
        if func._schema.is_mutable:
            result = given.get("out", args[0])
        else:
            with torch._C._DisableTorchDispatch():
                like = func(*args, **kwargs)
            result = torch.empty(like.shape, dtype=like.dtype, device=like.device)
        return result.copy_(
            torch.arange(len(result))
            if value is None
            else torch.as_tensor(value, dtype=torch.float64)
        )
