"""A model's finding on gloo: its script, and `confirm=True`."""

import datetime
import functools
import os
import runpy
import subprocess
import sys
import threading

import pytest
import torch
import torch.distributed as dist
from torch import nn

import shardcheck
from shardcheck.parallel import comparison


def finding(model, parallelize, *inputs, **options):
    """The rule's result, and the notes on it."""
    with pytest.raises(shardcheck.Refuted) as raised:
        shardcheck.check_parallel(model, parallelize, *inputs, mesh={"tp": 2}, **options)
    (result,) = raised.value.report.results
    return result["rules"][0], result["notes"]


def run(script, folder):
    path = folder / "script.py"
    path.write_text(script, encoding="utf-8")
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return subprocess.run(
        [sys.executable, path], capture_output=True, text=True, env=environment, timeout=100
    )


def linear(dtype=torch.float32):
    torch.manual_seed(0)
    return nn.Linear(8, 8, dtype=dtype), torch.randn(4, 8, dtype=dtype)


def scale_gradient(module, mesh, factor):
    module.bias.register_hook(lambda gradient: gradient * factor)


def is_real():
    return dist.get_backend() == "gloo"


# The fault is smaller than bfloat16's rounding, and the mended plan rounds in another way.
USER_FILE = """
import pathlib
import shardcheck
import torch
from torch import nn

class Net(nn.Linear):
    def forward(self, x):
        return super().forward(x).tanh()

def plan(module, mesh):
    module.bias.register_hook(lambda gradient: gradient * FACTOR)
    module.register_forward_pre_hook(lambda _, inputs: inputs[0] * 3 / 3)

FACTOR = 1.01
torch.manual_seed(0)
net, x = Net(8, 8).bfloat16(), torch.randn(4, 8).bfloat16()
try:
    shardcheck.check_parallel(net, lambda module, mesh: plan(module, mesh), x)
except shardcheck.Refuted as error:
    report = error.report
script = report.results[0]["rules"][0]["script"]
"""


def test_a_script_fails_until_the_user_s_main_file_is_mended(tmp_path):
    path = tmp_path / 'it\'s "my" {plan} é.py'
    path.write_text(USER_FILE)
    script = runpy.run_path(str(path), run_name="__main__")["script"]
    assert "import shardcheck" not in script
    assert "from shardcheck" not in script
    faulty = run(script, tmp_path)
    assert faulty.returncode == 1
    assert faulty.stdout.startswith("gradient `bias` is wrong by "), faulty.stderr
    assert len(faulty.stdout.splitlines()) == 1

    path.write_text("# The lines move.\n" + USER_FILE.replace("1.01", "1"))
    mended = run(script, tmp_path)
    assert mended.returncode == 0, mended.stdout + mended.stderr


DATA_PARALLEL = """
import shardcheck
import torch

def plan(module, mesh):
    return module

try:
    shardcheck.check_parallel(torch.nn.Linear(3, 2), plan, torch.randn(4, 3), rule="S(0) -> S(0)")
except shardcheck.Refuted as error:
    report = error.report
"""


def test_a_script_accepts_a_mend_that_averages(tmp_path):
    path = tmp_path / "plan.py"
    path.write_text(DATA_PARALLEL)
    script = runpy.run_path(str(path), run_name="__main__")["report"].results[0]["rules"][0][
        "script"
    ]
    path.write_text(
        DATA_PARALLEL.replace(
            "return module", "return torch.nn.parallel.DistributedDataParallel(module)"
        )
    )
    mended = run(script, tmp_path)
    assert mended.returncode == 0, mended.stdout + mended.stderr


def test_a_test_s_local_classes_closures_and_partials_travel(tmp_path):
    shift = torch.ones(8)

    class Net(nn.Linear):
        def forward(self, x):
            return super().forward(x) + shift

    def plan(module, mesh, factor, depth=1):
        assert factor
        return plan(module, mesh, factor, 0) if depth else scale_gradient(module, mesh, factor)

    rule, _ = finding(
        Net(8, 8),
        functools.partial(plan, factor=2),
        torch.randn(4, 8),
        step=True,
        context=lambda: torch.enable_grad(),
    )
    ran = run(rule["script"], tmp_path)
    assert ran.returncode == 1
    assert "gradient `bias` is wrong by 100%" in ran.stdout, ran.stderr
    assert "update `bias`" in ran.stdout


def raise_on_rank_1(module, mesh):
    def hook(*_):
        if mesh.get_rank() == 1:
            raise KeyError("no such expert")
        dist.all_reduce(torch.ones(1))

    module.register_forward_hook(hook)


def wait_for_each_other(module, mesh):
    def hook(*_):
        dist.recv(torch.ones(1), 1 - mesh.get_rank())

    module.register_forward_hook(hook)


def test_a_rank_that_raises_is_confirmed_and_fails_the_script(tmp_path):
    model, x = linear()
    rule, _ = finding(model, raise_on_rank_1, x, confirm=True)
    assert rule["counterexample"]["confirmed"] is True
    ran = run(rule["script"], tmp_path)
    assert ran.returncode == 1
    assert "no such expert" in ran.stderr


def test_a_deadlock_is_confirmed_and_fails_the_script(tmp_path, monkeypatch):
    monkeypatch.setattr(comparison, "PATIENCE", datetime.timedelta(seconds=3))
    model, x = linear()
    rule, _ = finding(model, wait_for_each_other, x, confirm=True)
    assert rule["counterexample"]["confirmed"] is True
    ran = run(rule["script"].replace("seconds=10", "seconds=3"), tmp_path)
    assert ran.returncode == 1
    assert "Timed out" in ran.stderr


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("on_gloo", [1.01, 1])
def test_a_small_fault_is_confirmed_only_if_gloo_has_it(dtype, on_gloo):
    def plan(module, mesh):
        scale_gradient(module, mesh, on_gloo if is_real() else 1.01)

    model, x = linear(dtype)
    rule, _ = finding(model, plan, x, confirm=True)
    assert rule["counterexample"]["confirmed"] is (on_gloo != 1)


def test_another_error_on_gloo_confirms_nothing():
    def plan(module, mesh):
        module.register_forward_hook(lambda *_: {}["key"] if is_real() else 1 / 0)

    model, x = linear()
    rule, notes = finding(model, plan, x, confirm=True)
    assert rule["counterexample"].get("confirmed") is None
    assert "KeyError" in notes["gloo"]


def test_a_fault_in_one_dtype_alone_is_confirmed():
    def plan(module, mesh):
        scale_gradient(module, mesh, 2 if module.bias.dtype == torch.float32 else 1)

    model, x = linear()
    rule, _ = finding(model, plan, x, confirm=True)
    assert rule["counterexample"]["confirmed"] is True


def test_a_finding_that_can_have_no_script_says_why():
    lock = threading.Lock()

    def plan(module, mesh):
        with lock:
            scale_gradient(module, mesh, 2)

    model, x = linear()
    rule, notes = finding(model, plan, x)
    assert not rule.get("script")
    assert "lock" in notes["script"]

    doubled = functools.partial(scale_gradient, factor=2)
    rule, notes = finding(nn.Linear(8, 70_000), doubled, x[:1], accumulate=1)
    assert not rule.get("script")
    assert "larger than 2 MB" in notes["script"]
