"""Seeing a tensor's values leave PyTorch by the ways that the dispatcher knows nothing of."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

_EXITS = frozenset({"tolist", "numpy", "__array__", "__dlpack__", "__reduce_ex__"})


class Exits(TorchFunctionMode):
    """Any such mode also keeps `nn.Transformer`'s layers off their fused path, which is opaque."""

    def __init__(self, on_exit: Callable[[torch.Tensor], None]) -> None:
        super().__init__()
        self._on_exit = on_exit

    def __torch_function__(
        self, func: Any, types: Sequence[type], args: Any = (), kwargs: Any = None
    ) -> Any:
        if getattr(func, "__name__", None) in _EXITS and args and isinstance(args[0], torch.Tensor):
            with torch._C._DisableTorchDispatch():
                self._on_exit(args[0])
        return func(*args, **kwargs or {})
