"""Where in the user's code a rank is."""

import sys
from dataclasses import dataclass
from types import FrameType

from shardcheck.functions.ranks import describe

_NOT_THE_USERS = frozenset({"shardcheck", "torch", "optree", *sys.stdlib_module_names})


@dataclass(frozen=True)
class Site:
    place: str
    # The exception in flight, which is often why a collective in a `finally` block has no partner.
    handled: BaseException | None

    @staticmethod
    def here() -> "Site":
        frame: FrameType | None = sys._getframe()
        while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _NOT_THE_USERS:
            frame = frame.f_back
        place = f" at {frame.f_code.co_filename}:{frame.f_lineno}" if frame else ""
        return Site(place, sys.exception())

    def __str__(self) -> str:
        if self.handled is None:
            return self.place
        return f"{self.place}, while it handles " + describe(self.handled).replace("\n", "\n  ")
