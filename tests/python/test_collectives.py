"""Functions that contain collectives are judged on all ranks at once."""

import pytest
import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as funcol

from shardcheck import InputError, Refuted, check, device_mesh, discover
from shardcheck.pytorch import threads

X, W = torch.zeros(4, 6), torch.zeros(6, 3)


def sharded_softmax(x, share_maximum=True):
    top = x.amax(1, keepdim=True)
    if share_maximum:
        dist.all_reduce(top, dist.ReduceOp.MAX)
    weights = (x - top).exp()
    total = weights.sum(1, keepdim=True)
    dist.all_reduce(total)
    return weights / total


def test_discovery_sees_through_collectives():
    assert discover(sharded_softmax, X, partials="sum").rules[-1] == "S(1) -> S(1)"
    assert not dist.is_initialized()


def test_a_forgotten_collective_is_refuted():
    with pytest.raises(Refuted):
        check(sharded_softmax, X, share_maximum=False, rule="S(1) -> S(1)", mesh=3)


def test_a_collective_on_the_wrong_mesh_dimension_is_refuted():
    def project(x, weight, axis):
        return funcol.all_reduce(x @ weight, "sum", device_mesh()[axis])

    options = {"mesh": {"dp": 2, "tp": 3}, "rule": "[S(0), S(1)], [R, S(0)] -> [S(0), R]"}
    check(project, X, W, "tp", trials=16, **options)
    with pytest.raises(Refuted):
        check(project, X, W, "dp", **options)


def test_guarded_collectives_run_on_request():
    def total(x):
        y = x.sum(0)
        if dist.is_initialized():
            dist.all_reduce(y)
        return y

    check(total, X, rule="S(0) -> R", collectives=True, trials=16)


@pytest.mark.parametrize(("leave", "message"), [(lambda: 1 / 0, "ZeroDivision"), (int, "waited")])
def test_a_rank_that_leaves_the_others_waiting_refutes(monkeypatch, leave, message):
    monkeypatch.setattr(threads, "DEADLOCK_SECONDS", 1.0)

    def diverge(x):
        if dist.get_rank() == 1:
            leave()
        else:
            dist.all_reduce(x)
        return x

    with pytest.raises(Refuted, match=message):
        check(diverge, torch.zeros(1), rule="P(sum) -> R")


def test_discovery_with_collectives_refuses_a_second_mesh_dimension():
    with pytest.raises(InputError, match="1-D"):
        discover(sharded_softmax, X, mesh=(2, 2))
