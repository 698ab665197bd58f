"""`check_parallel`: verdicts, and what a finding says."""

import copy
import functools
import inspect
import json

import pytest
import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import nn
from torch.distributed.algorithms._checkpoint.checkpoint_wrapper import checkpoint_wrapper
from torch.distributed.tensor import Shard
from torch.distributed.tensor.parallel import (
    ColwiseParallel,
    RowwiseParallel,
    loss_parallel,
    parallelize_module,
)

import parallel_models as models
import shardcheck
from parallel_models import Sum, net_and_tokens, summed
from shardcheck import NotJudged, Refuted, check_parallel

TP = {"tp": 2}
DP = {"mesh": {"dp": 2}, "rule": "S(0) -> S(0)"}
NORM = "blocks.1.norm"


def finding(*args, **kwargs):
    with pytest.raises(Refuted) as raised:
        check_parallel(*args, **kwargs)
    return raised.value.report.results[0]["rules"][0]["counterexample"]


def names_in(example):
    return {tensor["name"] for tensor in example["tensors"]}


def notes_of(report):
    return report.results[0].get("notes", {})


def same(model, mesh):
    return model


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64])
def test_a_right_plan_holds_and_a_missing_sum_is_named_and_placed(dtype):
    net, tokens = net_and_tokens()
    net.to(dtype)
    assert "R -> R" in check_parallel(net, models.tensor_parallel, tokens, mesh=TP, trials=6)
    example = finding(net, models.forgetful, tokens, mesh=TP)
    assert example["message"] == f"the gradient of `{NORM}.weight` is not summed over `tp`"
    assert names_in(example) == {f"{NORM}.weight"}
    assert example["tensors"][0]["error"] > 0.1
    origin = example["origin"]
    assert (origin["module"], origin["pass"]) == (NORM, "backward")
    assert origin["file"] == models.__file__
    assert "self.norm(" in inspect.getsource(models).splitlines()[origin["line"] - 1]


def test_the_model_and_the_generator_are_left_as_they_were():
    net, tokens = net_and_tokens(dropout=0.5)
    before, state = copy.deepcopy(net.state_dict()), torch.get_rng_state()
    check_parallel(net, models.tensor_parallel, tokens, trials=2)
    torch.testing.assert_close(net.state_dict(), before, rtol=0, atol=0)
    assert all(weight.grad is None for weight in net.parameters())
    assert torch.equal(state, torch.get_rng_state())


def test_a_forward_fault_is_placed_where_it_begins():
    def halved(net, mesh):
        net.blocks[2].drop.register_forward_hook(lambda _, __, y: y / (1 + mesh.get_local_rank()))
        return models.tensor_parallel(net, mesh)

    net, tokens = net_and_tokens()
    example = finding(net, halved, tokens)
    assert example["tensors"][0]["name"] == "output"
    assert example["origin"]["pass"] == "forward"
    assert example["origin"]["module"].startswith("blocks.2")


def test_a_fault_of_accumulation_needs_two_passes():
    def reduces_again(net, mesh):
        net.blocks[1].norm.weight.register_post_accumulate_grad_hook(
            lambda weight: dist.all_reduce(weight.grad)
        )
        return models.forgetful(net, mesh)

    net, tokens = net_and_tokens()
    check_parallel(net, reduces_again, tokens, accumulate=1, trials=2)
    with pytest.raises(Refuted, match="right after one backward pass"):
        check_parallel(net, reduces_again, tokens)


@pytest.mark.parametrize(
    ("factor", "words"),
    [
        (3, "is the right value times the 3 ranks of `tp`"),
        (1 / 3, "is the right value divided by the 3 ranks of `tp`"),
        (6, "is the right value times the 6 ranks of `dp` and `tp`"),
        (1.25, "is 1.25 times the right value"),
        (0, "is all zeros"),
        (torch.nan, "is not finite"),
    ],
)
def test_a_simple_fault_is_put_in_words(factor, words):
    def scaled(linear, mesh):
        linear.bias.register_hook(lambda grad: grad * factor)

    example = finding(nn.Linear(3, 4), scaled, torch.randn(2, 3), mesh={"dp": 2, "tp": 3})
    assert example["message"] == f"the gradient of `bias` {words}"


@pytest.mark.parametrize(
    "plan",
    [models.ddp, models.fsdp, functools.partial(models.fsdp, dtype=torch.bfloat16)],
    ids=["ddp", "fsdp", "mixed"],
)
def test_data_parallelism_may_average(plan):
    net, tokens = net_and_tokens()
    report = check_parallel(net, plan, tokens, **DP, trials=6)
    assert "1/2" in notes_of(report)["data parallelism"]


def test_only_ddp_and_fsdp_may_average():
    def averages(linear, mesh):
        for weight in linear.parameters():
            weight.register_hook(lambda grad: summed(grad) / 2)

    assert names_in(finding(nn.Linear(3, 2), averages, torch.randn(4, 3), **DP)) == {
        "weight",
        "bias",
    }


@pytest.mark.parametrize("dtype", [None, torch.bfloat16])
def test_a_fault_is_placed_through_fsdp_s_flat_buffers(dtype):
    def forgetful(net, mesh):
        for block in net.blocks:
            plan = {"up": ColwiseParallel(), "down": RowwiseParallel()}
            parallelize_module(block, mesh["tp"], plan)
        return models.fsdp(net, mesh["dp"], dtype)

    net, tokens = net_and_tokens()
    for number in (0, 2):
        net.blocks[number].norm.weight.requires_grad_(False)
    grid = {"mesh": {"dp": 2, "tp": 2}, "rule": "[S(0), R] -> [S(0), R]"}
    example = finding(net, forgetful, tokens, **grid)
    assert example["message"] == f"the gradient of `{NORM}.weight` is not summed over `tp`"
    assert names_in(example) == {f"{NORM}.weight"}
    assert example["origin"]["module"] == NORM


def test_a_local_mean_may_be_an_average_of_ranks():
    torch.manual_seed(0)
    inputs = torch.randn(4, models.WIDTH), torch.tensor([1, 5, 2, 9])
    check_parallel(models.Classifier(), models.ddp, *inputs, rule="S(0), S(0) -> P(avg)", trials=6)


def test_wrappers_may_add_to_names():
    class Outer(nn.Module):
        def __init__(self, inner):
            super().__init__()
            self.inner = inner

        def forward(self, tokens):
            return self.inner(tokens)

    def wrapped(net, mesh):
        models.forgetful(net, mesh)
        net.blocks[1] = checkpoint_wrapper(net.blocks[1])
        return Outer(net)

    net, tokens = net_and_tokens()
    example = finding(net, wrapped, tokens)
    assert names_in(example) == {f"{NORM}.weight"}
    assert example["origin"]["module"] == NORM


def test_dropout_raises_no_alarm_and_hides_no_fault():
    net, tokens = net_and_tokens(dropout=0.3)
    assert "randomness" in notes_of(check_parallel(net, models.tensor_parallel, tokens, trials=3))
    assert names_in(finding(net, models.forgetful, tokens)) == {f"{NORM}.weight"}


@pytest.mark.parametrize(
    "noisy",
    [
        lambda x: F.scaled_dot_product_attention(x, x, x, dropout_p=0.2),
        lambda x: x + torch.randn_like(x),
        lambda x: x * (torch.rand(len(x), 1, 1) > 0.2),
        lambda x: x * torch.empty_like(x).uniform_(0.9, 1.1),
        lambda x: F.gumbel_softmax(x),
        lambda x: x[:, torch.randperm(3)],
    ],
)
def test_other_randomness_is_made_equal_too(noisy):
    check_parallel(noisy, same, torch.randn(4, 3, 2), **DP, trials=3)


def test_weights_are_drawn_where_the_example_s_hide_a_fault():
    def bias_twice(linear, mesh):
        linear.forward = lambda x: F.linear(x, linear.weight, linear.bias) + linear.bias.detach()

    linear = nn.Linear(3, 2)
    nn.init.zeros_(linear.bias)
    check_parallel(linear, bias_twice, torch.randn(2, 3), trials=1)
    assert "output" in names_in(finding(linear, bias_twice, torch.randn(2, 3)))


@pytest.mark.parametrize("seed", range(3))
def test_trials_look_up_the_row_that_a_rank_takes_for_padding(seed):
    embedding, tokens = nn.Embedding(2000, 2, padding_idx=3), torch.tensor([[7, 1500, 8, 9]])
    check_parallel(embedding, models.vocab_parallel, tokens, seed=seed)
    wrong = functools.partial(models.vocab_parallel, shifts_padding=False)
    assert 1003 in finding(embedding, wrong, tokens, seed=seed)["args"]["input"]["values"]


def test_trials_ignore_labels_where_the_code_means_to():
    def loss(logits, labels):
        return F.cross_entropy(logits, labels, ignore_index=-100)

    def mean_of_means(plain, mesh):
        return lambda logits, labels: Sum.apply(plain(logits, labels), True) / 2

    inputs = torch.randn(6, 5), torch.tensor([0, 4, 2, 2, 1, 3])
    example = finding(loss, mean_of_means, *inputs, rule="S(0), S(0) -> R")
    assert -100 in example["args"]["labels"]["values"]
    check_parallel(nn.CrossEntropyLoss(), mean_of_means, *inputs, rule="S(0), S(0) -> R")


def test_integers_of_unknown_meaning_keep_the_example_s_values():
    seen = set()

    def by_offsets(x, offsets):
        seen.add(tuple(offsets.tolist()))
        return x.cumsum(0)[offsets]

    check_parallel(by_offsets, same, torch.randn(8), torch.tensor([0, 2, 3, 7]))
    assert seen == {(0, 2, 3, 7)}


def test_trials_pad_a_mask_of_ones():
    def mean(x, mask):
        return (x * mask).sum() / mask.sum()

    def mean_of_means(plain, mesh):
        return lambda x, mask: Sum.apply(plain(x, mask), True) / 2

    inputs = torch.randn(2, 6), torch.ones(2, 6, dtype=torch.int64)
    assert "output" in names_in(finding(mean, mean_of_means, *inputs, rule="S(0), S(0) -> R"))


def test_trials_leave_an_expert_without_tokens():
    torch.manual_seed(0)
    experts, x = models.Experts(), torch.randn(16, models.WIDTH)
    check_parallel(experts, models.all_to_all, x, **DP)
    skips = functools.partial(models.all_to_all, skips_empty=True)
    check_parallel(experts, skips, x, **DP, trials=1)
    assert finding(experts, skips, x, **DP)["reason"] == "error"


def test_buffers_are_compared():
    def forgets_statistics(norm, mesh):
        norm.momentum = 0.2

    assert names_in(finding(nn.BatchNorm1d(3), forgets_statistics, torch.randn(4, 3))) == {
        "running_mean",
        "running_var",
    }


def test_outputs_and_inputs_have_their_names():
    def plain(x, *, extra):
        return x * 2, {"kept": x + 1, "lost": extra["y"].sin()}

    def plan(function, mesh):
        return lambda x, extra: function(x, extra={"y": extra["y"] * 2})

    example = finding(plain, plan, torch.randn(3), extra={"y": torch.randn(2)})
    assert names_in(example) == {"output.1.lost", "extra.y"}


def test_a_wrong_layout_is_a_fault_of_shape():
    example = finding(nn.ReLU(), same, torch.randn(4, 2), rule="S(0) -> R")
    assert example["message"].startswith("the output is float32[2, 2] on rank 0")


def test_a_dtensor_output_says_its_own_layout_inside_a_context():
    inputs = torch.randn(4, models.WIDTH), torch.tensor([1, 7, 2, -100])

    check_parallel(
        models.Classifier(), models.sharded_logits, *inputs, context=loss_parallel, trials=6
    )
    style = ColwiseParallel(use_local_output=False)
    check_parallel(
        nn.Linear(3, 5),
        lambda m, mesh: parallelize_module(m, mesh, style),
        torch.randn(2, 3),
        trials=3,
    )


def test_a_step_clips_and_updates():
    def plan(linear, mesh):
        return parallelize_module(linear, mesh, ColwiseParallel(output_layouts=Shard(1)))

    def clips_alone(linear, mesh):
        grads = [w.grad.to_local() if mesh else w.grad for w in linear.parameters()]
        norm = torch.cat([grad.flatten() for grad in grads]).norm()
        with torch.no_grad():
            for weight in linear.parameters():
                weight -= weight.grad / norm.item()

    inputs = nn.Linear(3, 4), plan, torch.randn(5, 3)
    check_parallel(*inputs, rule="R -> S(1)", step=True, trials=3)
    example = finding(*inputs, rule="R -> S(1)", step=clips_alone)
    assert {tensor["kind"] for tensor in example["tensors"]} == {"update"}


def test_vary_tries_uneven_sizes_and_notes_refusals():
    def mean_of_means(plain, mesh):
        return lambda x: Sum.apply(plain(x), True) / mesh.size()

    def refusing(plain, mesh):
        def forward(x):
            assert summed(torch.tensor(len(x))) == len(x) * mesh.size(), "it must divide"
            return mean_of_means(plain, mesh)(x)

        return forward

    options = {"rule": "S(0) -> R", "trials": 2, "vary": True}
    check_parallel(torch.mean, mean_of_means, torch.randn(4), **options | {"vary": False})
    with pytest.raises(Refuted, match="varied: size 5 for 4"):
        check_parallel(torch.mean, mean_of_means, torch.randn(4), **options)
    notes = notes_of(check_parallel(torch.mean, refusing, torch.randn(4), **options))
    assert "it must divide" in notes["refused with mesh 3"]
    assert "mesh 4" in notes["varied"]


def test_a_deadlock_is_a_finding():
    def plan(linear, mesh):
        if mesh.get_local_rank() == 0:
            linear.weight.register_hook(summed)

    assert "no rank can go on" in finding(nn.Linear(2, 2), plan, torch.randn(2))["message"]


class Renamed(nn.Module):
    def __init__(self, linear):
        super().__init__()
        self.w, self.b = linear.weight, linear.bias

    def forward(self, x):
        return F.linear(x, self.w, self.b)


def cuts_by_hand(linear, mesh):
    linear.bias = nn.Parameter(linear.bias[:1])


@pytest.mark.parametrize(
    ("model", "plan", "why"),
    [
        (nn.Linear(5, 2), same, "the plain model raised RuntimeError"),
        (nn.Linear(3, 2), lambda model, mesh: mesh["pp"], "parallelize raised"),
        (nn.Linear(3, 2).requires_grad_(False), same, "no gradients"),
        (nn.Linear(3, 2), lambda linear, mesh: Renamed(linear), "no parameter `weight`"),
        (nn.Linear(3, 2), cuts_by_hand, "must be a DTensor"),
        (nn.Linear(3, 2), lambda linear, mesh: lambda x: (linear(x), x), "returns \\(output, "),
        (nn.Linear(3, 2, device="meta"), same, "meta device"),
        (nn.Linear(8192, 8192, device="meta"), same, "too large"),
        (nn.RReLU(), same, "cannot be made equal"),
        (lambda x: None, same, "returns no tensor"),
    ],
)
def test_what_cannot_be_compared_never_holds(model, plan, why):
    with pytest.raises(NotJudged, match=why):
        check_parallel(model, plan, torch.randn(4, 3), trials=2)


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({"rule": "R, R -> R"}, "tensor inputs: input"),
        ({"rule": "S(2) -> R"}, "`input` is 2-D"),
        ({"rule": "R -> _"}, "claims nothing"),
        ({"rule": "R -> R", "mesh": (2, 2)}, "for a 1-D mesh"),
        ({"accumulate": -1}, "accumulate must be"),
        ({"trials": 0}, "trials"),
        ({"acumulate": 1}, "do not suit the model"),
    ],
)
def test_bad_options_are_named(options, why):
    with pytest.raises(shardcheck.InputError, match=why):
        check_parallel(nn.Linear(3, 2), same, torch.randn(4, 3), **options)


def test_a_report_keeps_the_finding_and_draws_the_tree(tmp_path):
    net, tokens = net_and_tokens()
    net.add_module("<b>", nn.Identity())
    with pytest.raises(Refuted) as raised:
        check_parallel(net, models.forgetful, tokens, mesh=TP)
    report = raised.value.report
    assert len(repr(report).splitlines()) <= 20
    for suffix in ("json", "html", "xml", "md"):
        report.save(tmp_path / f"report.{suffix}")
        assert "is not summed over" in (tmp_path / f"report.{suffix}").read_text()
    assert repr(shardcheck.Report.load(tmp_path / "report.json")) == repr(report)
    page = (tmp_path / "report.html").read_text()
    assert "norm</code> <small>RMSNorm</small> <b class=wrong>the fault begins here" in page
    assert "&lt;b&gt;" in page


def test_the_command_checks_shipped_plans_against_a_baseline(tmp_path):
    report = shardcheck.run("models", "llama", "qwen3", "--trials", "2")
    verdicts = {result["op"]: result["rules"][0]["verdict"] for result in report.results}
    assert verdicts == {"llama/tp": "holds", "qwen3/tp": "refuted"}
    report.save(known := tmp_path / "known.json")
    shardcheck.run("models", "qwen3", "--trials", "2", "--baseline", known).require()

    # A baseline excuses only the tensors that were wrong in it.
    saved = json.loads(known.read_text())
    saved["results"][1]["rules"][0]["fails"].pop()
    known.write_text(json.dumps(saved))
    with pytest.raises(Refuted):
        shardcheck.run("models", "qwen3", "--trials", "2", "--baseline", known).require()


def test_a_collective_that_should_not_be_there_is_named_with_its_line():
    def sums_again(module, mesh):
        module.register_forward_hook(lambda _, inputs, output: Sum.apply(output, False))

    origin = finding(nn.Linear(3, 4), sums_again, torch.randn(2, 3), mesh={"tp": 3})["origin"]
    assert origin["op"].startswith("all_reduce")
    assert origin["pass"] == "backward"
    assert "dist.all_reduce" in inspect.getsource(models).splitlines()[origin["line"] - 1]


class Noisy(nn.Module):
    """`scale` matters only through the noise, and `token` only where a rare draw puts it."""

    def __init__(self):
        super().__init__()
        self.scale, self.token = nn.Parameter(torch.ones(3)), nn.Parameter(torch.ones(3))
        self.generator = torch.Generator()

    def forward(self, x):
        x = x + self.scale * torch.randn(x.shape, generator=self.generator)
        return torch.where(torch.rand(x.shape, generator=self.generator) < 0.1, self.token, x)


def sums(*names):
    def plan(module, mesh):
        for name in names:
            module.get_parameter(name).register_hook(summed)

    return plan


def test_equal_randomness_hides_no_gradient():
    x = torch.randn(4, 3)
    check_parallel(Noisy(), sums("scale", "token"), x, **DP)
    assert names_in(finding(Noisy(), sums("token"), x, **DP)) == {"scale"}
    assert names_in(finding(Noisy(), sums("scale"), x, **DP)) == {"token"}


class Regression(nn.Linear):
    def loss(self, x):
        return self(x).square().mean()


@pytest.mark.parametrize(
    "bind", [lambda m: m.loss, lambda m: functools.partial(Regression.loss, m)]
)
def test_a_mean_loss_needs_its_gradients_averaged_once(bind):
    def plan(loss, mesh, divisor):
        for weight in (loss.__self__ if inspect.ismethod(loss) else loss.args[0]).parameters():
            weight.register_hook(lambda grad: summed(grad) / divisor)

    def arguments(divisor):
        return bind(Regression(3, 2)), functools.partial(plan, divisor=divisor), torch.randn(4, 3)

    check_parallel(*arguments(2), rule="S(0) -> P(avg)")
    assert names_in(finding(*arguments(1), rule="S(0) -> P(avg)")) == {"weight", "bias"}


def test_ddp_does_not_excuse_a_second_average_of_a_mean_loss():
    def twice(module, mesh):
        for weight in module.parameters():
            weight.register_hook(lambda grad: grad / 2)
        return models.ddp(module, mesh)

    model, inputs = models.Classifier(), (torch.randn(4, models.WIDTH), torch.tensor([1, 5, 2, 9]))
    example = finding(model, twice, *inputs, rule="S(0), S(0) -> P(avg)")
    assert names_in(example) == dict(model.named_parameters()).keys()


def test_a_closure_s_parameters_are_not_passed_over():
    linear = nn.Linear(3, 2)
    with pytest.raises(NotJudged, match="not its own"):
        check_parallel(lambda x: linear(x).relu(), same, torch.randn(4, 3), **DP)


def test_a_frozen_parameter_must_stay_frozen():
    def thaws(linear, mesh):
        linear.weight = nn.Parameter(linear.weight.detach())

    linear = nn.Linear(3, 2)
    linear.weight.requires_grad_(False)
    assert names_in(finding(linear, thaws, torch.randn(4, 3))) == {"weight"}


def test_the_default_step_takes_plain_parameters_beside_dtensors():
    net, tokens = net_and_tokens()
    check_parallel(net, models.tensor_parallel, tokens, step=True, trials=2)


def test_a_step_may_reduce_the_gradients():
    def step(linear, mesh, names):
        for name in names if mesh else ():
            dist.all_reduce(linear.get_parameter(name).grad)
        torch.optim.SGD(linear.parameters(), lr=0.1).step()

    inputs = nn.Linear(3, 2), same, torch.randn(4, 3)
    report = check_parallel(*inputs, **DP, step=functools.partial(step, names=["weight", "bias"]))
    assert "reduces" in notes_of(report)["step"]
    assert "bias" in names_in(
        finding(*inputs, **DP, step=functools.partial(step, names=["weight"]))
    )
