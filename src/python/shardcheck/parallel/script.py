"""A program that shows a model's fault on gloo, with only the user's code and PyTorch."""

from shardcheck._core import Counterexample
from shardcheck.parallel.setup import Subject


def script_for(
    subject: Subject,
    mesh: tuple[int, ...],
    axes: tuple[str, ...] | None,
    example: Counterexample,
    notes: dict[str, str],
) -> str:
    return ""
