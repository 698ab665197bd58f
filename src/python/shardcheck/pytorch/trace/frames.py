"""Where in the user's code the calling thread is."""

import sys
from types import CodeType, FrameType

import torch

_NOT_THE_USERS = frozenset({"shardcheck", "torch", "optree", *sys.stdlib_module_names})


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
        elif line is None:
            if frame.f_globals.get("__name__", "").partition(".")[0] not in _NOT_THE_USERS:
                line = code.co_filename, frame.f_lineno
            elif code.co_name == "forward":
                forward = forward or (code.co_filename, frame.f_lineno)
        frame = frame.f_back
    return modules, line or (modules and forward) or ("", 0)
