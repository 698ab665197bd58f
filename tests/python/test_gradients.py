"""`grad=True`: the backward pass of functions and operators."""

import pickle
from concurrent.futures import Executor, Future

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
import torch.distributed as dist
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard

import shardcheck
from shardcheck import InputError, NotJudged, Refuted, Report, discover, within

X, W = torch.empty(4, 3), torch.empty(3, 2)
ROWS = "S(0) -> S(0)"


def check(*args, grad=True, trials=24, **kwargs):
    return shardcheck.check(*args, grad=grad, trials=trials, **kwargs)


def gradients(report):
    return {r["rule"]: r["notes"]["gradients"] for r in report.results[0]["rules"]}


def with_backward(forward, backward):
    class Custom(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return forward(x)

        @staticmethod
        def backward(ctx, grad):
            return backward(grad, *ctx.saved_tensors)

    return lambda x: Custom.apply(x)


def all_reduce(x, *_):
    x = x.clone()
    dist.all_reduce(x)
    return x


def matmul(x, weight):
    return x @ weight


def test_discover_gives_the_gradients_placements():
    assert gradients(discover(matmul, X, W, grad=True, trials=24)) == {
        "S(0), R -> S(0)": "S(0) -> S(0), P(sum)",
        "R, S(1) -> S(1)": "S(1) -> P(sum), S(1)",
        "S(1), S(0) -> P(sum)": "R -> S(1), S(0)",
        "P(sum), R -> P(sum)": "R -> R, P(sum)",
        "R, P(sum) -> P(sum)": "R -> P(sum), R",
        "P(avg), R -> P(avg)": "R/2 -> R/2, P(sum)",
        "R, P(avg) -> P(avg)": "R/2 -> P(sum), R/2",
    }


@pytest.mark.parametrize(
    ("target", "args", "rule", "expected"),
    [
        (matmul, (X, W), "[S(0), R], [R, R] -> [S(0), R]", "[S(0), R] -> [S(0), R], [P(sum), R]"),
        (matmul, (X, W.clone().requires_grad_()), "S(0), R -> S(0)", "S(0) -> P(sum)"),
        (matmul, (X.bfloat16(), W.bfloat16()), "R, S(1) -> S(1)", "S(1) -> P(sum), S(1)"),
        (lambda x: x.mean(), (X,), "S(0) -> P(avg)", "R/2 -> S(0)"),
        (lambda x: x.relu_(), (X,), ROWS, ROWS),
        (lambda x: x.max(1), (X,), "S(0) -> S(0), S(0)", ROWS),
        (lambda x: (x.exp(), x.std()), (X,), "S(0) -> S(0), _", ROWS),
        (lambda x: (x * 2, x.detach().max()), (X,), "S(0) -> S(0), P(max)", ROWS),
        (lambda x, w: w * 2, (X, W), "S(0), R -> R", "P(sum) -> S(0), P(sum)"),
        (torch.nn.LayerNorm(3), (X,), ROWS, ROWS),
        (torch.embedding, (X, within(W.long(), 0, 3)), "R, S(0) -> S(0)", "S(0) -> P(sum)"),
        (torch.ops.aten.mm, (X, W), "R, S(1) -> S(1)", "S(1) -> P(sum), S(1)"),
        ("aten.view", (X, [12]), ROWS, ROWS),
        ("aten.cat", ([X, X], 1), "S(0), S(0) -> S(0)", "S(0) -> S(0), S(0)"),
        ("aten.mean.dim", (X, [0]), "S(0) -> P(avg)", "R/2 -> S(0)"),
    ],
)
def test_a_right_backward_holds(target, args, rule, expected):
    report = check(target, *args, rule=rule)
    assert rule in report
    assert gradients(report) == {rule: expected}


def test_a_backward_that_divides_by_a_local_size_is_refuted(tmp_path):
    scale = with_backward(lambda x: x / 4, lambda grad, x: grad / len(x))
    shardcheck.check(scale, X, rule=ROWS)
    with pytest.raises(Refuted, match="the gradient of `x`") as caught:
        check(scale, X, rule=ROWS)
    report = caught.value.report
    assert gradients(report) == {ROWS: ROWS}
    for suffix in "json", "html", "md", "xml":
        report.save(tmp_path / f"report.{suffix}")
    assert Report.load(tmp_path / "report.json").results == report.results
    assert discover(scale, X, grad=True, partials=[], trials=24).rules == ["S(1) -> S(1)"]


def test_a_false_forward_rule_is_refuted_as_such():
    with pytest.raises(Refuted, match="the output recombined"):
        check(torch.relu, X, rule="P(sum) -> P(sum)")


def test_a_backward_that_raises_on_a_rank_is_refuted():
    with pytest.raises(Refuted, match="the backward pass fails"):
        check(with_backward(torch.clone, lambda grad, x: grad.view(4, 3)), X, rule=ROWS)


def test_stated_placements_are_judged():
    rule = "S(0), R -> S(0)"
    check(matmul, X, W, rule=rule, grad="S(0) -> S(0), P(sum)")
    check(matmul, X, W, rule=rule, grad="S(0) -> S(0), _")
    with pytest.raises(Refuted, match="the gradient of `weight`"):
        check(matmul, X, W, rule=rule, grad="S(0) -> S(0), R")


def test_a_custom_operator_s_registered_backward_is_judged():
    @torch.library.custom_op("gradients::quarter", mutates_args=())
    def quarter(x: torch.Tensor) -> torch.Tensor:
        return x / 4

    with pytest.raises(NotJudged, match="no autograd formula"):
        check(quarter, X, rule=ROWS)
    quarter.register_autograd(lambda ctx, grad: grad / len(grad))
    check(quarter, X, rule="S(1) -> S(1)")
    with pytest.raises(Refuted, match="the gradient of `x`") as caught:
        check(quarter, X, rule=ROWS)
    assert "replay" not in str(caught.value)


def test_with_collectives_a_replicated_input_needs_its_gradient_summed():
    enter = with_backward(torch.clone, all_reduce)
    leave = with_backward(all_reduce, lambda grad, x: grad)
    weights, rule = (W, W.T), "R, S(1), S(0) -> R"
    report = check(lambda x, a, b: leave(enter(x) @ a @ b), X, *weights, rule=rule)
    assert gradients(report) == {rule: "R -> R, S(1), S(0)"}
    with pytest.raises(Refuted, match="the gradient of `x`"):
        check(lambda x, a, b: leave(x @ a @ b), X, *weights, rule=rule)


def test_a_collective_in_the_backward_pass_alone_is_detected():
    enter, rule = with_backward(torch.clone, all_reduce), "R, S(1) -> S(1)"
    assert gradients(check(lambda x, w: enter(x) @ w, X, W, rule=rule)) == {rule: "S(1) -> R, S(1)"}
    with pytest.raises(Refuted, match="the gradient of `x`"):
        check(matmul, X, W, rule=rule, collectives=True)

    column = jax.custom_vjp(matmul)
    column.defvjp(
        lambda x, w: (x @ w, (x, w)),
        lambda saved, grad: (jax.lax.psum(grad @ saved[1].T, "tp"), saved[0].T @ grad),
    )
    check(lambda x, w: column(x, w), jnp.ones((4, 3)), jnp.ones((3, 2)), rule=rule, mesh={"tp": 2})


def test_dtensor_outputs_get_dtensor_cotangents():
    def project(x, weight, placement):
        mesh = shardcheck.device_mesh()
        weight = DTensor.from_local(weight, mesh, [Replicate()])
        local = x @ weight.to_local(grad_placements=[placement])
        return DTensor.from_local(local, mesh, [Shard(0)])

    rule = "S(0), R -> S(0)"
    check(project, X, W, Partial(), rule=rule)
    with pytest.raises(Refuted, match="the gradient of `weight`"):
        check(project, X, W, Replicate(), rule=rule)
    with pytest.raises(InputError, match="is a DTensor"):
        check(project, X, W, Partial(), rule=rule, grad="R -> S(0), R")


def test_with_collectives_an_average_needs_stated_placements():
    def mean(x):
        return DTensor.from_local(x, shardcheck.device_mesh(), [Shard(0)]).mean()

    with pytest.raises(NotJudged, match="two conventions"):
        check(mean, X, rule="S(0) -> P(avg)")
    check(mean, X, rule="S(0) -> P(avg)", grad="R -> S(0)")


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_another_subgradient_at_a_tie_refutes_nothing(dtype):
    def largest(x):
        local = DTensor.from_local(x.amax()[None], shardcheck.device_mesh(), [Shard(0)])
        return local.full_tensor().amax()

    with pytest.raises(NotJudged, match="subgradient"):
        check(largest, X.to(dtype), rule="S(0) -> R")


def test_a_fault_behind_a_kink_is_still_refuted():
    relu = with_backward(torch.relu, lambda grad, x: grad * (x >= 0) * 4 / len(x))
    with pytest.raises(Refuted, match="the gradient of `x`"):
        check(relu, X, rule=ROWS)


@pytest.mark.parametrize(
    ("target", "rule", "why"),
    [
        (lambda x: x.amax(), "S(0) -> P(max)", "depends on the shares"),
        (lambda x: x.argmax(1), ROWS, "is differentiable"),
        (lambda x: x.detach() * torch.ones(3, requires_grad=True), ROWS, "is differentiable"),
        (lambda x: (x * 2, x > 0), "S(0) -> _, S(0)", "is differentiable"),
    ],
)
def test_what_cannot_be_judged_never_holds(target, rule, why):
    with pytest.raises(NotJudged, match=why) as caught:
        check(target, X, rule=rule)
    assert rule not in caught.value.report


@pytest.mark.parametrize(
    ("args", "options", "why"),
    [
        ((np.negative, np.ones(4)), {}, "PyTorch's or all JAX's"),
        ((torch.neg, X.long()), {}, "floating-point input"),
        (("aten.neg",), {}, "example arguments"),
        ((torch.neg, X), {"vary": True}, "vary"),
        ((torch.neg, X), {"rule": "S(d) -> S(d)"}, "concrete rules"),
        ((torch.neg, X), {"grad": "S(0) -> S(0), R"}, "must place"),
        ((torch.neg, X), {"grad": "S(0) -> _"}, "no gradient"),
    ],
)
def test_bad_requests_are_refused(args, options, why):
    with pytest.raises(InputError, match=why):
        check(*args, **{"rule": ROWS} | options)


def test_a_target_s_own_grad_parameter_gets_the_keyword():
    check(lambda x, grad: x * grad, X, grad=X, rule="S(0), S(0) -> S(0)")
    check(lambda x, **more: x * more["grad"], X, grad=X, rule="S(0), S(0) -> S(0)")
    for value in True, None:
        check(lambda x, grad, v=value: x if grad is v else x.sum(), X, grad=value, rule=ROWS)


def test_an_executor_can_pickle_the_backward():
    class Pickling(Executor):
        def submit(self, work, job):
            future = Future()
            future.set_result(pickle.loads(pickle.dumps(work))(job))
            return future

    check("aten.mm", X, W, rule="P(avg), R -> P(avg)", executor=Pickling())


def test_jax_functions_are_judged_through_vjp():
    x, w = jnp.ones((4, 3)), jnp.ones((3, 2))
    check(matmul, x, w, rule="R, S(1) -> S(1)")
    quarter = jax.custom_vjp(lambda x: x / 4)
    quarter.defvjp(lambda x: (x / 4, None), lambda _, grad: (grad / len(grad),))
    with pytest.raises(Refuted, match="the gradient of `x`"):
        check(lambda x: quarter(x), x, rule=ROWS)


@pytest.mark.parametrize(
    ("function", "rule"),
    [
        (lambda x: jax.lax.psum(x.sum(0), "tp"), "S(0) -> R"),
        (lambda x: jax.lax.all_gather(x, "tp", tiled=True), "S(0) -> R"),
        (lambda x: x.sum(0) * jax.lax.psum(x.sum(0), "tp"), "S(0) -> P(sum)"),
    ],
)
def test_jax_collectives_are_transposed(function, rule):
    check(function, jnp.ones((4, 3)), rule=rule, mesh={"tp": 2})
