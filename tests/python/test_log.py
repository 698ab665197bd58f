"""`--log-level` in worker processes."""

import re
import subprocess
import sys

import pytest

OPERATOR = """
import os, threading, time, torch
if {fresh}:
    threading.Thread(target=time.sleep, args=[600], daemon=True).start()

@torch.library.custom_op("logged::neg", mutates_args=())
def neg(x: torch.Tensor) -> torch.Tensor:
    if x.ndim == 3:
        os._exit(7)
    return -x
"""


def debug_log(*args, cwd=None):
    command = [sys.executable, "-m", "shardcheck", "check", *args, "--log-level", "debug"]
    command += ["--rule", "P(sum) -> P(sum)", "--samples", "8", "--trials", "16"]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=300).stderr


def test_a_worker_logs_while_pytorch_s_kernel_is_silenced():
    log = debug_log("--op", "neg.default", "--kernels", "torch")
    (worker,) = re.findall(r"started the worker process (\d+)", log)
    for event in ("started with seed", "ended after"):
        assert re.search(rf"process {worker}, thread \d+\] check aten.neg.default: {event}", log)


@pytest.mark.parametrize("fresh", [False, True])
def test_a_crash_and_the_next_attempt_are_logged(tmp_path, fresh):
    (tmp_path / "ops.py").write_text(OPERATOR.format(fresh=fresh))
    log = debug_log("--op", "logged.neg", "--import", "ops.py", cwd=tmp_path)
    assert "importing ops.py" in log
    assert re.search(r"exited with status 7 while running .*; trying again without 1 call\n", log)
    assert log.count("started with seed") == log.count("trying again") + 1
    assert log.count("ended after") == 1
