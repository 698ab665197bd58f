"""`shardcheck.run` on kernels that crash, hang or always raise."""

import ctypes
import itertools
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from torch import Tensor
from torch.distributed.tensor import Partial, Replicate
from torch.distributed.tensor.experimental import register_sharding

import shardcheck

FAULTY = Path(__file__).with_name("faulty_ops.py")
NUMBERS = itertools.count()
COMMANDS = {
    "discover": lambda op: ["discover", op],
    "check": lambda op: ["check", "--op", op, "--rule", "P(sum) -> P(sum)"],
    "general": lambda op: ["check", "--op", op, "--rule", "S(d) -> S(d)"],
    "audit": lambda op: ["audit", op],
}
FEW = ["--samples", "8", "--trials", "16", "--kernels", "torch"]


def crash():
    os.kill(os.getpid(), signal.SIGKILL)


def hang():
    ctypes.PyDLL(None).sleep(600)


def negation(fails_on, failure=crash):
    """The name of a new operator of this process. Its rule for P(max) is wrong."""
    name, home = f"neg{next(NUMBERS)}", os.getpid()

    @torch.library.custom_op(f"fragile::{name}", mutates_args=())
    def neg(x: Tensor) -> Tensor:
        # The operator stays registered, and other tests sample it in this process.
        if os.getpid() != home and fails_on(x):
            failure()
        return -x

    neg.register_fake(lambda x: torch.empty_like(x))
    rules = [([p], [p]) for p in (Replicate(), Partial(), Partial("max"))]
    register_sharding(getattr(torch.ops.fragile, name).default)(lambda x: rules)
    return f"fragile.{name}"


@pytest.mark.parametrize("command", ["discover", "check", "audit"])
def test_a_job_goes_on_without_the_sampled_calls_that_crash(command):
    report = shardcheck.run(*COMMANDS[command](negation(lambda x: x.ndim == 3)), *FEW)
    assert "P(sum) -> P(sum)" in [rule["rule"] for rule in report.results[0]["rules"]]
    assert "calls were left out: the worker died of signal 9" in repr(report)


def test_calls_like_those_that_crashed_are_not_tried(tmp_path):
    def count_and_crash():
        (tmp_path / str(os.getpid())).touch()
        crash()

    op = negation(lambda x: x.numel() > 30, count_and_crash)
    shardcheck.run(*COMMANDS["check"](op), "--trials", "16", "--kernels", "torch").require()
    assert 3 <= len(list(tmp_path.iterdir())) < 30


def test_a_job_goes_on_without_a_sampled_call_that_hangs():
    op = negation(lambda x: x.dtype == torch.float64 and x.shape == (2, 6), hang)
    for example in (torch.empty(2, 6, dtype=torch.float64), torch.empty(4)):
        shardcheck.example(op, example)
    report = shardcheck.run(*COMMANDS["check"](op), *FEW, "--time-limit", "3").require()
    assert f"time limit of 3 s while running {op}.default(x=float64[2, 6])" in repr(report)


def test_by_default_a_job_may_take_long_while_its_calls_return(monkeypatch):
    monkeypatch.setattr("shardcheck.supervisor._STALL_SECONDS", 3)
    calls = itertools.count()
    op = negation(lambda x: next(calls) < 16, lambda: time.sleep(0.25))
    report = shardcheck.run(*COMMANDS["check"](op), *FEW).require()
    assert "left out" not in repr(report)


def test_by_default_a_job_goes_on_without_a_call_that_stalls(monkeypatch):
    monkeypatch.setattr("shardcheck.supervisor._STALL_SECONDS", 3)
    op = negation(lambda x: x.dtype == torch.float64 and x.shape == (2, 6), hang)
    for example in (torch.empty(2, 6, dtype=torch.float64), torch.empty(4)):
        shardcheck.example(op, example)
    report = shardcheck.run(*COMMANDS["check"](op), *FEW).require()
    assert f"stalled for 3 s while running {op}.default(x=float64[2, 6])" in repr(report)


def test_a_rule_whose_shards_crash_the_kernel_does_not_hold():
    op = negation(lambda x: x.numel() == 0)
    report = shardcheck.run("check", "--op", op, "--rule", "S(0) -> S(0)", *FEW)
    with pytest.raises(shardcheck.NotJudged, match="on a rank's shards, the worker died"):
        report.require()


def test_a_kernel_that_exits_is_reported_at_once(tmp_path):
    call = {"op": "faulty.leave", "args": {"x": {"shape": [4], "dtype": "float32"}}}
    (tmp_path / "calls.json").write_text(json.dumps([call]))
    start = time.monotonic()
    words = ["discover", "--calls", tmp_path / "calls.json", "--time-limit", "60"]
    (result,) = shardcheck.run(*words, "--import", FAULTY).results
    assert "exited with status 0 while running faulty.leave.default" in result["error"]
    assert time.monotonic() - start < 60


@pytest.mark.parametrize("command", COMMANDS)
def test_a_kernel_that_always_raises_shows_its_own_error(command):
    def fail():
        raise RuntimeError("cannot load lib\udc80.so")

    report = shardcheck.run(*COMMANDS[command](negation(lambda x: True, fail)), *FEW)
    with pytest.raises(shardcheck.NotJudged, match=r"RuntimeError: cannot load lib\\udc80.so"):
        report.require()


@pytest.mark.parametrize("collectives", [False, True])
def test_a_lone_surrogate_on_a_rank_is_shown(collectives):
    def picky(x):
        if len(x) < 4:
            raise ValueError("a \ud800 b")
        return x

    with pytest.raises(shardcheck.Refuted, match=r"a \\ud800 b"):
        shardcheck.check(picky, torch.empty(4), rule="S(0) -> S(0)", collectives=collectives)


def test_a_script_with_a_process_group_confirms_its_own_operator_and_runs_once(tmp_path):
    script = f"""
import sys, torch.distributed as dist
sys.path.append({str(FAULTY.parent)!r})
import audited_ops, shardcheck
print("begun")
dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
report = shardcheck.run("audit", "audited.shift", "--samples", "64", "--confirm")
print([r["counterexample"]["confirmed"] for r in report.results[0]["rules"] if "script" in r])
"""
    (tmp_path / "script.py").write_text(script)
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    done = subprocess.run(
        [sys.executable, tmp_path / "script.py"], env=os.environ | loopback, capture_output=True
    )
    assert done.stdout == b"begun\n[True]\n", done.stderr
