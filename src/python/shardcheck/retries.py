"""What a job leaves out after it has crashed or hung its worker."""

import json
from dataclasses import dataclass, field

from shardcheck._core import Stage

# Similar calls are left out together, so a kernel that needs more crashes at random.
_MOST_CRASHES = 100


@dataclass
class Attempt:
    """A job as its next worker is to run it."""

    text: str
    # The calls to leave out, as the witness names them, and what happened on each.
    crashes: dict[str, str] = field(default_factory=dict)
    # The crash for which no rank gets an empty shard.
    empty_shards: str | None = None
    # The first crash on the shards of a call that ran in full.
    on_ranks: str | None = None

    def learn(self, why: str, call: str, stage: Stage, hung: bool) -> bool:
        """Takes in a failure. False if another attempt would do no better."""
        job = json.loads(self.text)
        is_audit, is_open = job["kind"] == "audit", "args" not in job
        if is_audit:
            # DTensor's ranks are not witnessed, and a damaged heap shows in some later call.
            blames_empty_shards = stage is not Stage.sampling and not hung
        else:
            blames_empty_shards = is_open and stage is Stage.empty_shard
        if stage in (Stage.ranks, Stage.empty_shard):
            self.on_ranks = self.on_ranks or why
        if blames_empty_shards and self.empty_shards is None:
            self.empty_shards = why
            return True
        if not is_open or not call or call in self.crashes or len(self.crashes) == _MOST_CRASHES:
            return False
        self.crashes[call] = why
        return True

    @property
    def is_first(self) -> bool:
        return not self.crashes and self.empty_shards is None

    @property
    def label(self) -> str:
        """The job's kind and operator, for the log."""
        job = json.loads(self.text)
        return f"{job['kind']} {job['op']}"

    @property
    def left_out(self) -> str:
        """For the log: "2 calls and empty shards"."""
        count = len(self.crashes)
        parts = [f"{count} call{'s' * (count > 1)}"] if count else []
        if self.empty_shards is not None:
            parts.append("empty shards")
        return " and ".join(parts)

    def job(self) -> str:
        """With notes for the report on what is left out."""
        if self.is_first:
            return self.text
        job = json.loads(self.text)
        options, notes = job.setdefault("options", {}), job.setdefault("notes", {})
        if self.empty_shards is not None:
            options["no empty shards"] = "yes"
            notes["empty shards were left out"] = self.empty_shards
        if self.crashes:
            first, *others = self.crashes.values()
            more = f"; so were {len(others)} more on which it failed, and any like them"
            notes["calls were left out"] = first + (more if others else "")
        if self.on_ranks is not None and job["kind"] == "check":
            options["crashed on ranks"] = self.on_ranks
        return json.dumps(job)
