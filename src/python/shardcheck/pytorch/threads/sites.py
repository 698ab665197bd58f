"""Where in the user's code a rank is."""

import sys
from dataclasses import dataclass

from shardcheck.functions.ranks import describe
from shardcheck.pytorch.trace.frames import place_within


@dataclass(frozen=True)
class Site:
    file: str
    line: int
    # The exception in flight, which is often why a collective in a `finally` block has no partner.
    handled: BaseException | None

    @staticmethod
    def here() -> "Site":
        _, (file, line) = place_within()
        return Site(file, line, sys.exception())

    def __str__(self) -> str:
        place = f" at {self.file}:{self.line}" if self.file else ""
        if self.handled is None:
            return place
        return f"{place}, while it handles " + describe(self.handled).replace("\n", "\n  ")
