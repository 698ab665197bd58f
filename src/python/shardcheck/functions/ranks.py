"""Running a function that contains collectives on all ranks of a mesh at once."""

import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

from shardcheck._core import Placement

Arrays: TypeAlias = Sequence[Any]
Body: TypeAlias = Callable[[Arrays], Arrays]
# The placement of each input along each dimension of the mesh.
Layouts: TypeAlias = Sequence[Sequence[Placement]]


@dataclass(frozen=True)
class Axes:
    """The number of a mesh's dimensions, and their names if they have any."""

    count: int
    names: tuple[str, ...] | None


# The second has two frames for each call of a module.
_PLUMBING = ("shardcheck.", "torch.nn.modules.module")


def describe(error: BaseException) -> str:
    """The error as the engine shows a kernel's, with a line for each frame that is not ours."""
    frames = (
        f"\n  at {frame.f_code.co_filename}:{line} in {frame.f_code.co_name}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not frame.f_globals.get("__name__", "").startswith(_PLUMBING)
    )
    return f"{type(error).__name__}: {error}{''.join(frames)}"


class RankError(Exception):
    """The function raised on a rank. `rank` is None for a deadlock or mismatched collectives."""

    def __init__(self, rank: int | None, cause: Exception) -> None:
        super().__init__(describe(cause) if rank is None else f"rank {rank}: {describe(cause)}")
        self.rank, self.cause = rank, cause

    def __reduce__(self) -> tuple[type["RankError"], tuple[int | None, Exception]]:
        return RankError, (self.rank, self.cause)


class Unsupported(Exception):
    """The simulated ranks cannot run this. It is a limit of ours, so it never refutes a rule."""


class Ranks(Protocol):
    """One library's collectives, on meshes with a fixed number of axes."""

    axes: Axes

    def run(
        self,
        mesh: tuple[int, ...],
        bodies: Sequence[Body],
        inputs: Sequence[Arrays],
        layouts: Layouts | None = None,
    ) -> Sequence[Arrays]:
        """What `bodies[rank](inputs[rank])` returns for each rank, in row-major order.

        The full call, on one rank, has no `layouts`. JAX compiles a body when it first meets it,
        so pass the same object for the same call.
        """

    def close(self) -> None: ...
