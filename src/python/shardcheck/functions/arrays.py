"""The arrays of PyTorch, NumPy and JAX. A library is imported only once its arrays are met."""

import importlib
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, Literal, TypeAlias

from shardcheck._core import DType, InputError, Tensor, TensorSpec, parse_dtype
from shardcheck.values import leaves

Library: TypeAlias = Literal["torch", "numpy", "jax"]

# JAX has these only in its x64 mode.
JAX_X64_DTYPES = (DType.int64, DType.float64, DType.complex128)

_ARRAY_TYPES: tuple[tuple[Library, str], ...] = (
    ("torch", "Tensor"),
    ("numpy", "ndarray"),
    ("jax", "Array"),
)


def library_of(value: object) -> Library | None:
    for library, name in _ARRAY_TYPES:
        if isinstance(value, getattr(sys.modules.get(library), name, ())):
            return library
    return None


def arrays_in(result: object) -> Iterator[Any]:
    """The arrays that a function returned, however they are nested."""
    if library_of(result):
        yield result
    elif isinstance(result, getattr(sys.modules.get("numpy"), "generic", ())):
        yield sys.modules["numpy"].asarray(result)
    elif isinstance(result, Mapping):
        yield from arrays_in(list(result.values()))
    elif isinstance(result, list | tuple):
        for item in result:
            yield from arrays_in(item)
    elif is_dataclass(result):
        yield from arrays_in([getattr(result, field.name) for field in fields(result)])


def to_tensor(array: Any) -> Tensor:
    match library_of(array):
        case "torch":
            return Tensor.from_torch(array.cpu())
        case "jax":
            jax = sys.modules["jax"]
            return Tensor.from_array(jax.device_put(array, jax.devices("cpu")[0]))
    return Tensor.from_array(array)


@dataclass(frozen=True)
class ArrayKind:
    """What an example says of an input, besides its shape and dtype."""

    library: Library
    device: str = "cpu"
    requires_grad: bool = False

    @staticmethod
    def of(example: Any) -> "ArrayKind":
        library = library_of(example)
        if library is None:
            raise InputError(
                f"expected a PyTorch, NumPy or JAX array, not {type(example).__name__}"
            )
        if library != "torch":
            return ArrayKind(library)
        device = "cpu" if example.is_meta else str(example.device)
        return ArrayKind(library, device, example.requires_grad)

    def make(self, tensor: Tensor) -> Any:
        """A new array with these values."""
        if self.library == "torch":
            made = tensor.to_torch().to(self.device)
            return made.requires_grad_(self.requires_grad and made.is_floating_point())
        module = importlib.import_module("jax.numpy" if self.library == "jax" else "numpy")
        return module.from_dlpack(tensor.to_array())


@dataclass(frozen=True)
class Input:
    """An example array, and the values that trials may give it."""

    example: Any
    bounds: tuple[float, float] | None = None
    also: tuple[float, ...] = ()
    is_fixed: bool = False

    def spec(self) -> TensorSpec:
        if self.is_fixed:
            return TensorSpec.fixed(to_tensor(self.example))
        dtype = parse_dtype(str(self.example.dtype))
        return TensorSpec(self.example.shape, dtype, self.bounds, self.also)


def within(example: Any, low: float, high: float, also: float | Iterable[float] = ()) -> Input:
    """An input like `example` whose full value stays in `[low, high]`, as indices must.

    It takes the values of `also` too, such as the label -100 that a loss ignores.
    """
    ArrayKind.of(example)
    if not low <= high:
        raise InputError(f"the range [{low}, {high}] is empty")
    extras = tuple(map(float, also if isinstance(also, Iterable) else [also]))
    return Input(example, (float(low), float(high)), extras)


def fixed(example: Any) -> Input:
    """An input whose full value is `example` in every trial."""
    ArrayKind.of(example)
    return Input(example, is_fixed=True)


def wants_gradients(value: object) -> bool:
    """Whether an example in it, however it is nested, has `requires_grad`."""
    inputs = filter(None, map(as_input, leaves(value)))
    return any(ArrayKind.of(given.example).requires_grad for given in inputs)


def as_input(value: object) -> Input | None:
    if isinstance(value, Input):
        return value
    return Input(value) if library_of(value) else None
