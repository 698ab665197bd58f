"""Operators that misbehave."""

import ctypes
import os
from pathlib import Path

import torch
from torch import Tensor

print("loading")


@torch.library.custom_op("faulty::crash", mutates_args=())
def crash(x: Tensor, code: int) -> Tensor:
    if len(x) < 4:
        os.kill(os.getpid(), code)
    return x.clone()


@torch.library.custom_op("faulty::hang", mutates_args=())
def hang(x: Tensor) -> Tensor:
    Path("hanging").write_text(str(os.getpid()))
    # Unlike `time.sleep`, this holds the GIL.
    ctypes.PyDLL(None).sleep(600)
    return x.clone()


@torch.library.custom_op("faulty::chatter", mutates_args=())
def chatter(x: Tensor) -> Tensor:
    print("running")
    ctypes.CDLL(None).puts(b"running in C")
    return -x


@torch.library.custom_op("faulty::scribble", mutates_args=())
def scribble(x: Tensor, y: Tensor) -> Tensor:
    y.data.add_(1)
    return x + y


@torch.library.custom_op("faulty::leave", mutates_args=())
def leave(x: Tensor) -> Tensor:
    os._exit(0)
