"""Operators that misbehave on a rank's half of a four-element input."""

import os
import time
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
    time.sleep(600)
    return x.clone()


@torch.library.custom_op("faulty::chatter", mutates_args=())
def chatter(x: Tensor) -> Tensor:
    print("running", flush=True)
    return -x


@torch.library.custom_op("faulty::scribble", mutates_args=())
def scribble(x: Tensor, y: Tensor) -> Tensor:
    y.data.add_(1)
    return x + y
