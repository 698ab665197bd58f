"""Where in the user's code the calling thread is."""

import sys
import threading
from types import CodeType, FrameType
from typing import NamedTuple

import torch

_NOT_THE_USERS = frozenset({"shardcheck", "torch", "optree", *sys.stdlib_module_names})


class Site(NamedTuple):
    module: str
    file: str
    line: int


def is_in_backward() -> bool:
    return torch._C._current_graph_task_id() >= 0


class ForwardSites:
    """Where each node of autograd's graph was made, since a backward pass has no frames to tell."""

    def __init__(self, by_thread: bool) -> None:
        """Each thread numbers its own nodes. An accelerator's backward pass runs on another."""
        self._by_thread = by_thread
        self._sites: dict[tuple[int, int], Site] = {}

    def note(self, site: Site) -> None:
        """Of a kernel in the forward pass. A node is made just before its first kernel runs."""
        self._sites.setdefault(self._key(torch._C._autograd._get_sequence_nr() - 1), site)

    def of_running_node(self) -> Site | None:
        node = torch._C._current_autograd_node()
        return self._sites.get(self._key(node._sequence_nr())) if node else None

    def _key(self, number: int) -> tuple[int, int]:
        return threading.get_ident() if self._by_thread else 0, number


def place_within(
    outermost: CodeType | None = None,
) -> tuple[list[torch.nn.Module], tuple[str, int]]:
    """The modules that are being called, innermost first, and the user's innermost file and line.

    Only frames inside `outermost` count. Without one of the user's, a module's `forward` does.
    """
    modules: list[torch.nn.Module] = []
    line = forward = None
    frame: FrameType | None = sys._getframe()
    while frame is not None and (code := frame.f_code) is not outermost:
        if code is torch.nn.Module._call_impl.__code__:
            modules.append(frame.f_locals["self"])
        # A graph that a compiler has written has no source that anybody would know.
        elif line is None and (code.co_name != "forward" or "__name__" in frame.f_globals):
            if frame.f_globals.get("__name__", "").partition(".")[0] not in _NOT_THE_USERS:
                line = code.co_filename, frame.f_lineno
            elif code.co_name == "forward":
                forward = forward or (code.co_filename, frame.f_lineno)
        frame = frame.f_back
    return modules, line or (modules and forward) or ("", 0)
