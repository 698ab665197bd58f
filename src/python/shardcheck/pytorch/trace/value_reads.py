"""Seeing Python read a tensor's values by a way that skips the dispatcher, as `tolist` does."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

_READS = frozenset({"tolist", "numpy", "__array__", "__dlpack__", "__reduce_ex__"})


class ValueReads(TorchFunctionMode):
    """Calls `on_read` with each tensor that is read so.

    Like any function mode, it also keeps `nn.Transformer` off its fused path, which is opaque.
    """

    def __init__(self, on_read: Callable[[torch.Tensor], None]) -> None:
        super().__init__()
        self._on_read = on_read

    def __torch_function__(
        self, func: Any, types: Sequence[type], args: Any = (), kwargs: Any = None
    ) -> Any:
        if getattr(func, "__name__", None) in _READS and args and isinstance(args[0], torch.Tensor):
            with torch._C._DisableTorchDispatch():
                self._on_read(args[0])
        return func(*args, **kwargs or {})
