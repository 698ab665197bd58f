"""Where in the user's code a rank is."""

import sys
from dataclasses import dataclass

from shardcheck.functions.ranks import describe
from shardcheck.pytorch.trace.frames import place_within


@dataclass(frozen=True)
class Site:
    place: str
    # The exception in flight, which is often why a collective in a `finally` block has no partner.
    handled: BaseException | None

    @staticmethod
    def here() -> "Site":
        _, (file, line) = place_within()
        place = f" at {file}:{line}" if file else ""
        return Site(place, sys.exception())

    def __str__(self) -> str:
        if self.handled is None:
            return self.place
        return f"{self.place}, while it handles " + describe(self.handled).replace("\n", "\n  ")
