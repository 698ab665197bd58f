"""Functions that contain collectives are judged on all ranks at once."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as funcol
import torch.nn.functional as F
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard
from torch.distributed.tensor.parallel import loss_parallel

from shardcheck import InputError, NotJudged, Refuted, check, device_mesh, discover, within
from shardcheck.functions.ranks import Axes
from shardcheck.targets import resolve_target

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


@pytest.mark.parametrize(
    ("leave", "message"), [(lambda: 1 / 0, "ZeroDivision"), (int, "has returned")]
)
def test_a_rank_that_leaves_the_others_waiting_refutes(leave, message):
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


def pass_on(x):
    rank, ranks = dist.get_rank(), dist.get_world_size()
    received = torch.empty_like(x)
    sending = dist.isend(x, (rank + 1) % ranks)
    dist.recv(received, (rank - 1) % ranks)
    sending.wait()
    return received


def ring_attention(q, k, v, merge=torch.softmax):
    block, outputs, weights = torch.stack([k, v]), [], []
    for _ in range(dist.get_world_size()):
        scores = q @ block[0].T
        outputs.append(scores.softmax(-1) @ block[1])
        weights.append(scores.logsumexp(-1, keepdim=True))
        block = pass_on(block)
    return (merge(torch.stack(weights), 0) * torch.stack(outputs)).sum(0)


def test_ring_attention_is_judged():
    inputs = [within(W, -2, 2)] * 3
    options = {"rule": "S(0), S(0), S(0) -> S(0)", "mesh": 3}
    check(ring_attention, *inputs, **options)
    with pytest.raises(Refuted):
        check(ring_attention, *inputs, lambda w, _: torch.ones_like(w) / len(w), **options)


def test_the_one_rank_of_the_reference_is_its_own_neighbour():
    def swap_twice(x):
        rank = dist.get_rank()
        peer = (rank + 1) % dist.get_world_size()
        for _ in range(2):
            sent, x = x, torch.empty_like(x)
            steps = [(dist.send, sent), (dist.recv, x)]
            for step, tensor in reversed(steps) if rank else steps:
                step(tensor, peer)
        return x

    check(swap_twice, X, rule="S(0) -> S(0)", trials=16)


def test_a_function_that_needs_two_ranks_is_told_that_its_reference_failed():
    def hand_over(x):
        dist.send(x, 1) if dist.get_rank() == 0 else dist.recv(x, 0)
        return x

    with pytest.raises(NotJudged, match=r"(?s)reference run.*one rank.*no rank 1.*in hand_over"):
        check(hand_over, X, rule="R -> R")


def test_cross_entropy_under_loss_parallel_holds_with_its_gradient():
    def loss_and_gradient(logits, labels):
        logits = DTensor.from_local(logits, device_mesh(), [Shard(1)]).requires_grad_()
        with loss_parallel():
            loss = F.cross_entropy(logits, labels)
            loss.backward()
        return loss, logits.grad

    handlers = dict(DTensor._op_dispatcher._custom_op_handlers)
    labels = within(torch.zeros(4, dtype=torch.int64), 0, 5)
    check(loss_and_gradient, within(X, -4, 4), labels, rule="S(1), R -> R, S(1)", trials=16)
    assert DTensor._op_dispatcher._custom_op_handlers == handlers


@pytest.mark.parametrize("first", [device_mesh, dist.barrier, int])
def test_the_function_s_own_error_is_shown(first):
    def broken(x):
        first()
        raise KeyError("mine")

    with pytest.raises(NotJudged, match=r"(?s)KeyError: 'mine'.*in broken") as caught:
        check(broken, X, rule="R -> R")
    assert ("reference run" in str(caught.value)) == (first is not int)


def test_collectives_are_detected_behind_an_input_that_can_be_invalid():
    def counts(labels):
        total = torch.bincount(labels).sum()
        dist.all_reduce(total)
        return total

    subject = resolve_target(counts, [torch.zeros(4, dtype=torch.int8)], {}, Axes(1, None), None)
    assert subject.axes is not None


def test_a_dtensor_result_is_its_local_tensor():
    def layer(x, weight):
        x = DTensor.from_local(x, device_mesh()["tp"], [Shard(1)])
        y = x @ DTensor.from_local(weight, device_mesh()["tp"], [Shard(0)])
        return {"partial": y, "whole": [y.redistribute(placements=[Replicate()], async_op=True)]}

    rule = "[S(0), S(1)], [R, S(0)] -> [S(0), P(sum)], [S(0), R]"
    check(layer, X, W, rule=rule, mesh={"dp": 2, "tp": 2}, trials=16)


def test_a_masked_partial_result_is_a_sum():
    def lookup(table, rows):
        table = DTensor.from_local(table, device_mesh(), [Shard(0)])
        return [F.embedding(DTensor.from_local(rows, device_mesh()), table)] * 2

    rows = within(torch.zeros(5, dtype=torch.int64), 0, 5)
    check(lookup, W, rows, rule="S(0), R -> P(sum), P(sum)", trials=16)


def test_a_dtensor_that_contradicts_the_rule_refutes_it():
    def labelled(x, placement):
        return DTensor.from_local(x, device_mesh(), [placement])

    check(labelled, X, Replicate(), rule=["R -> R", "R -> P(max)", "R -> P(avg)"], trials=16)
    with pytest.raises(Refuted, match=r"DTensor that is P\(sum\).*the rule says R"):
        check(labelled, X, Partial(), rule="R -> R")
    with pytest.raises(Refuted, match=r"DTensor that is R.*the rule says P\(sum\)"):
        check(labelled, X, Replicate(), rule="P(sum) -> P(sum)")


def test_a_limit_of_the_simulation_never_refutes():
    def total(x):
        if dist.get_world_size() > 1:
            with contextlib.suppress(Exception):
                dist.all_reduce(x.to_sparse())
        return x

    with pytest.raises(NotJudged, match="sparse"):
        check(total, X, rule="P(sum) -> R")


def test_a_random_function_is_not_deterministic_unless_it_seeds():
    def noisy(x, seed):
        if seed:
            torch.manual_seed(0)
        dist.all_reduce(x)
        return x + torch.rand(x.shape)

    check(noisy, X, True, rule="P(sum) -> R", trials=16)
    with pytest.raises(NotJudged, match="not deterministic"):
        check(noisy, X, False, rule="P(sum) -> R")


def test_checks_on_several_threads_leave_each_other_alone():
    def judge(ranks):
        return check(sharded_softmax, X, rule="S(1) -> S(1)", mesh=ranks, trials=16).rules

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(judge, [2, 3] * 4)) == [["S(1) -> S(1)"]] * 8


@pytest.mark.parametrize("wrap", [lambda y: y, lambda y: DTensor.from_local(y, device_mesh())])
def test_the_shadow_follows_data_between_ranks(wrap):
    """The true result is zero, so only a float64 shadow can tell its rounding from an error."""

    def residual(x, weight):
        y = funcol.all_reduce(x @ weight, "sum", device_mesh())
        passed = x @ weight
        for _ in range(dist.get_world_size()):
            y, passed = y - passed, pass_on(passed)
        return wrap(funcol.all_reduce(y, "max", device_mesh()))

    options = {"rule": "S(1), S(0) -> R", "mesh": 3, "trials": 32}
    check(residual, X.bfloat16(), W.bfloat16(), **options)
    with pytest.raises(Refuted):
        check(lambda x, w: wrap(pass_on(x @ w)), X.bfloat16(), W.bfloat16(), **options)
