"""The shadow's float64 value of each real tensor: its twin.

Twins are kept by storage, so that views and writes act on them as on the real tensors.
"""

import weakref
from dataclasses import dataclass

import torch

from shardcheck._core import ShadowLog, parse_dtype

_WIDE = {
    torch.float16: torch.float64,
    torch.bfloat16: torch.float64,
    torch.float32: torch.float64,
    torch.complex64: torch.complex128,
}
_DTYPES = {dtype: parse_dtype(str(dtype)) for dtype in _WIDE}


def widen(dtype: torch.dtype) -> torch.dtype:
    """The twin's dtype. Float8 stays, as a cast to it is meant to quantise."""
    return _WIDE.get(dtype, dtype)


def note_rounding(log: ShadowLog, dtype: torch.dtype) -> None:
    if dtype in _WIDE:
        log.rounds_to(_DTYPES[dtype])


def note_leak(log: ShadowLog, dtype: torch.dtype) -> None:
    """Notes that a real value gets into the shadow, as by `item()`, with all rounding so far."""
    if dtype in _WIDE:
        note_rounding(log, dtype)
        for rounded in log.dtypes:
            log.leak(rounded)


@dataclass
class _Twin:
    dtype: torch.dtype
    elements: torch.Tensor
    # The real storage's bytes when the twin was last in step with it.
    seen: torch.Tensor
    # Whether it holds data, and not just what was made from sizes and scalars.
    has_data: bool


class Twins:
    def __init__(self, log: ShadowLog) -> None:
        self._log = log
        self._twins: weakref.WeakKeyDictionary[torch.UntypedStorage, _Twin] = (
            weakref.WeakKeyDictionary()
        )
        self._uninitialised: weakref.WeakSet[torch.UntypedStorage] = weakref.WeakSet()
        # Storages that no step was seen to make.
        self._untracked: list[tuple[weakref.ref[torch.UntypedStorage], torch.dtype]] = []

    def add_uninitialised(self, real: torch.Tensor) -> None:
        """Notes a result of `torch.empty` or its like, which needs no twin until it is used."""
        self._uninitialised.add(real.untyped_storage())

    def forget_if_covered(self, destination: torch.Tensor) -> None:
        """Notes a write that reads nothing. So FSDP refills what it has freed unseen."""
        storage = destination.untyped_storage()
        if destination.nbytes == storage.nbytes() and not self.is_current(destination):
            self._twins.pop(storage, None)
            self._uninitialised.add(storage)

    def end_run(self) -> None:
        """An untracked storage that is gone was no weight, but made unseen, as by a thread."""
        for storage, dtype in self._untracked:
            if storage() is None:
                note_leak(self._log, dtype)
        self._untracked = [pair for pair in self._untracked if pair[0]() is not None]

    def of(self, real: torch.Tensor) -> torch.Tensor:
        """A view of the twin. A storage that is new, such as a module's weight, is just widened."""
        storage = real.untyped_storage()
        twin = self._twins.get(storage)
        if twin is None and storage not in self._uninitialised:
            self._untracked.append((weakref.ref(storage), real.dtype))
        if twin is not None and not torch.equal(twin.seen, _flat(real, torch.uint8)):
            # It was written without a dispatch, by NumPy or a compiled kernel.
            note_leak(self._log, twin.dtype)
            twin = None
        if twin is None:
            twin = self._twins[storage] = _twin_of(real, has_data=True)
        if twin.dtype != real.dtype.to_real():
            # `view(dtype)` reads the real run's bits.
            note_leak(self._log, twin.dtype)
            return real.to(widen(real.dtype), copy=True)
        return _view(twin, real)

    def is_current(self, real: torch.Tensor) -> bool:
        twin = self._twins.get(real.untyped_storage())
        return twin is not None and torch.equal(twin.seen, _flat(real, torch.uint8))

    def has_data(self, real: torch.Tensor) -> bool:
        twin = self._twins.get(real.untyped_storage())
        return twin is None or twin.has_data

    def store(self, real: torch.Tensor, wide: torch.Tensor, has_data: bool) -> None:
        """Makes `wide` the twin of `real`, which has just been made or written."""
        storage = real.untyped_storage()
        twin = self._twins.get(storage)
        if twin and twin.dtype == real.dtype.to_real() and len(twin.seen) == storage.nbytes():
            twin.seen = _flat(real, torch.uint8).clone()
            twin.has_data |= has_data
        else:
            twin = self._twins[storage] = _twin_of(real, has_data)
        view = _view(twin, real)
        # An expanded tensor cannot be written, and all its copies of an element are equal.
        for dim, stride in enumerate(view.stride()):
            if stride == 0 and view.numel() > 0:
                view, wide = view.narrow(dim, 0, 1), wide.narrow(dim, 0, 1)
        view.copy_(wide)


def _flat(real: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    return torch.empty(0, dtype=dtype, device=real.device).set_(real.untyped_storage())


def _twin_of(real: torch.Tensor, has_data: bool) -> _Twin:
    dtype = real.dtype.to_real()
    # A twin may outlive the inference mode in which it was first asked for.
    with torch.inference_mode(False):
        elements = _flat(real, dtype).to(widen(dtype), copy=True)
    return _Twin(dtype, elements, _flat(real, torch.uint8).clone(), has_data)


def _view(twin: _Twin, real: torch.Tensor) -> torch.Tensor:
    elements = twin.elements
    if real.is_complex():
        elements = torch.view_as_complex(elements.view(-1, 2))
    view = elements.as_strided(real.shape, real.stride(), real.storage_offset())
    view = view.conj() if real.is_conj() else view
    return torch._neg_view(view) if real.is_neg() else view
