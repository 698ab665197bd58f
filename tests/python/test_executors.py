"""Any executor gives the results of a run in one process."""

from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from distributed import Client, LocalCluster

import shardcheck

CALLS = Path(__file__).parents[1] / "cases" / "discover.json"


@pytest.fixture(scope="module", params=["threads", "dask"])
def executor(request):
    if request.param == "threads":
        with ThreadPoolExecutor(2) as threads:
            yield threads
        return
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        yield client.get_executor()


@pytest.mark.parametrize("kernels", ["builtin", "torch"])
def test_a_command_gives_the_same_results(executor, kernels):
    words = ["discover", "--calls", CALLS, "--kernels", kernels, "--seed", "7"]
    spread = shardcheck.run(*words, executor=executor).require()
    assert spread.results == shardcheck.run(*words).results


def test_a_function_travels_with_its_job(executor):
    arguments = (lambda x, shift: x.amax(0) + shift, torch.zeros(5, 3), 1.5)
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
