"""Any executor gives the results of a run in one process."""

import json
import multiprocessing
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from distributed import Client, LocalCluster

import shardcheck

CALLS = Path(__file__).parents[1] / "cases" / "discover.json"
AUDITED = Path(__file__).with_name("audited_ops.py")
FAULTY = Path(__file__).with_name("faulty_ops.py")


@pytest.fixture(scope="module", params=["threads", "processes", "dask"])
def executor(request):
    if request.param == "threads":
        with ThreadPoolExecutor(2) as threads:
            yield threads
        return
    if request.param == "processes":
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as processes:
            yield processes
        return
    options = {"n_workers": 1, "threads_per_worker": 3, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        yield client.get_executor()


@pytest.mark.parametrize("kernels", ["builtin", "torch"])
def test_a_command_gives_the_same_results(executor, kernels):
    words = ["discover", "--calls", CALLS, "--kernels", kernels, "--seed", "7"]
    spread = shardcheck.run(*words, executor=executor).require()
    assert spread.results == shardcheck.run(*words).results


@pytest.fixture(scope="module")
def audit(tmp_path_factory):
    """A command, and its results in a serial run. The aten operators have decompositions."""
    matrix = {"shape": [4, 4], "dtype": "float32"}
    entries = [{"op": "audited.shift", "args": {"x": matrix}, "placements": "P(sum)"}]
    entries += [{"op": f"aten.{op}", "args": {"self": matrix}} for op in ("mish", "hardswish")] * 2
    calls = tmp_path_factory.mktemp("audit") / "calls.json"
    calls.write_text(json.dumps(entries))
    words = ["audit", "--calls", calls, "--confirm", "--import", AUDITED]
    return words, shardcheck.run(*words).results


def test_an_audit_gives_the_same_confirmed_findings(executor, audit):
    words, serial = audit
    assert serial[0]["rules"][0]["counterexample"]["confirmed"]
    assert all(result["rules"] for result in serial)
    assert shardcheck.run(*words, executor=executor).results == serial


def test_a_crash_spares_the_executor(executor):
    words = ["discover", "faulty.leave", "aten.neg.default", "--samples", "2", "--import", FAULTY]
    left, negated, *_ = shardcheck.run(*words, executor=executor).results
    assert "the worker exited with status 0" in left["error"]
    assert negated["rules"]


def shifted_max(x, shift):
    return x.amax(0) + shift


def test_a_function_travels_with_its_job(executor):
    # Only Dask can pickle a lambda.
    is_plain = isinstance(executor, ProcessPoolExecutor)
    function = shifted_max if is_plain else lambda x, shift: x.amax(0) + shift
    arguments = (function, torch.zeros(5, 3), 1.5)
    spread = shardcheck.discover(*arguments, executor=executor)
    assert "S(0) -> P(max)" in spread
    assert spread.results == shardcheck.discover(*arguments).results


def test_bad_input_comes_back_from_the_executor(executor):
    with pytest.raises(shardcheck.InputError, match="dimension"):
        shardcheck.check(torch.neg, torch.zeros(4), rule="S(1) -> S(1)", executor=executor)


def test_a_lost_job_costs_only_its_own_result():
    class Lossy(ThreadPoolExecutor):
        def submit(self, work, job):
            if '"bmm"' not in job:
                return super().submit(work, job)
            lost = Future()
            lost.set_exception(ConnectionError("worker left"))
            return lost

    with Lossy(1) as lossy:
        report = shardcheck.run("discover", "--calls", CALLS, executor=lossy)
    (failed,) = [result for result in report.results if "error" in result]
    assert failed["id"] == "bmm"
    assert "worker left" in failed["error"]


POOLED = """
import concurrent.futures, torch
pool = concurrent.futures.ThreadPoolExecutor(1)
pool.submit(int).result()

@torch.library.custom_op("pooled::relu", mutates_args=())
def relu(x: torch.Tensor) -> torch.Tensor:
    return pool.submit(torch.relu, x).result()
"""


def test_an_imported_kernel_may_wait_for_its_own_thread(tmp_path):
    (tmp_path / "pooled_ops.py").write_text(POOLED)
    claim = ["--op", "pooled.relu", "--args", '{"x": {"shape": [4], "dtype": "float32"}}']
    flags = ["--import", tmp_path / "pooled_ops.py", "--time-limit", "20"]
    shardcheck.run("check", *claim, "--rule", "S(0) -> S(0)", *flags).require()


def test_ctrl_c_leaves_the_finished_results(monkeypatch):
    run_job = shardcheck.batch._run_builtin

    def interrupted_at_neg(text):
        if "aten.neg" in text:
            raise KeyboardInterrupt
        return run_job(text)

    monkeypatch.setattr(shardcheck.batch, "_run_builtin", interrupted_at_neg)
    with pytest.raises(KeyboardInterrupt) as caught:
        shardcheck.run("check", "--op", "abs.default,neg.default", "--rule", "S(0) -> S(0)")
    first, second = caught.value.report.results
    assert first["rules"][0]["verdict"] == "holds"
    assert "interrupted" in second["error"]
    assert json.loads(caught.value.report.to_json())["interrupted"]
