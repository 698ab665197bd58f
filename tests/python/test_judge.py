"""Verdicts on the functions that people write: mixed precision, weights, thresholds, labels."""

import pickle
import random
import types

import numpy as np
import pytest
import torch
import torch.distributed as dist
import torch.nn.functional as F

from shardcheck import InputError, Refuted, check, discover, within

f16, bf16, f32, f64 = FLOATS = torch.float16, torch.bfloat16, torch.float32, torch.float64
SUM, ROWS, SPLIT = "P(sum) -> P(sum)", "S(0) -> S(0)", "S(1), S(0) -> P(sum)"


def like(*shape, dtype=f32):
    return torch.empty(shape, dtype=dtype)


def weights(*shape, dtype=f32):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0)).to(dtype)


X, LABELS = like(4, 8), like(8, dtype=torch.int64)
W = weights(8, 8)


def autocast_mlp(x, up, down):
    with torch.autocast("cpu", dtype=bf16):
        return (F.silu(x @ up) @ down).float()


def gradient(x, weight):
    # Layer norm's outputs sum to zero, so this gradient is nothing but rounding.
    return torch.func.grad(lambda w: F.layer_norm(x @ w, (8,)).sum())(weight)


def experts(x, router):
    logits = x @ router
    dist.all_reduce(logits)
    out = torch.zeros_like(logits)
    for expert in range(4):
        rows = (logits.argmax(1) == expert).nonzero()[:, 0]
        out[rows] = logits[rows] * (expert + 1)
    return out


def last_of_ties(x):
    values, indices = x.max(1)
    top = values.clone()
    dist.all_reduce(top, dist.ReduceOp.MAX)
    indices = torch.where(values == top, indices + dist.get_rank() * x.shape[1], -1)
    dist.all_reduce(indices, dist.ReduceOp.MAX)
    return indices


def wrong_fast_path(x):
    return x / (x * x).mean(-1 if x.itemsize == 8 else None, keepdims=True) ** 0.5


@torch.library.custom_op("judged::low_mm", mutates_args=())
def low_mm(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    return (a.bfloat16() @ b.bfloat16()).float()


@torch.library.custom_op("judged::clip", mutates_args=())
def clip(x: torch.Tensor) -> torch.Tensor:
    return x.clamp(-3e8, 3e8)


@torch.library.custom_op("judged::unseen", mutates_args=())
def unseen(x: torch.Tensor) -> torch.Tensor:
    """Writes its result as a compiled kernel does."""
    out = torch.empty_like(x)
    out.numpy()[:] = wrong_fast_path(x.numpy())
    return out


def reduce_in_bfloat16(x):
    if dist.get_world_size() == 1:
        return x
    x = x.bfloat16()
    dist.all_reduce(x)
    return x.float()


@torch.no_grad()
def encode(tokens):
    return ENCODER(
        TABLE[tokens], src_key_padding_mask=(tokens == 0).cummax(1).values & (torch.arange(5) > 0)
    )


CONFIG = types.SimpleNamespace(limits={"top": 4e8})
CEILING = torch.full((4, 8), 1e9)
TABLE = weights(10, 8)
ENCODER = torch.nn.TransformerEncoder(
    torch.nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 2
).eval()
LSTM = torch.nn.LSTM(8, 8, batch_first=True)
TRUE = {
    "closed-over weights": (lambda x: (x @ W + 500) - 500, [X], "P(avg) -> P(avg)"),
    "a module without a float64 kernel": (lambda x: LSTM(x)[0], [like(3, 4, 8)], ROWS),
    "autocast": (autocast_mlp, [X, like(8, 6), like(6, 8)], "R, S(1), S(0) -> P(sum)"),
    "a cast inside": (lambda a, b: (a.half() @ b.half()).float(), [X, like(8, 3)], SPLIT),
    "a cast inside a custom operator": (low_mm, [X, like(8, 3)], SPLIT),
    "absorbed in float64": (lambda x: (x.double() + 1e12) - 1e12, [X], SUM),
    "zero but for rounding": (gradient, [X, W], "S(0), R -> P(sum)"),
    "a flipped argmax": (
        lambda x, c: (x + c).argmax(1),
        [within(X, -9, 9), within(like(4, 1), -9, 9)],
        "R, P(sum) -> R",
    ),
    "a flipped route": (
        experts,
        [like(6, 16, dtype=bf16), like(16, 4, dtype=bf16)],
        "S(1), S(0) -> R",
    ),
    "through Python": (
        lambda x: torch.tensor(x.sum(1).tolist()),
        [like(4, 18, dtype=f16)],
        "S(1) -> P(sum)",
    ),
    "a rounded literal": (
        lambda x: x.sum(1) * torch.tensor(1 / x.shape[1]),
        [like(4, 18)],
        "S(1) -> P(avg)",
    ),
    "through NumPy": (
        lambda x: x.sum(0).float().numpy() * 0.3,
        [like(4, 8, dtype=bf16)],
        "S(0) -> P(sum)",
    ),
    "through pickle": (
        lambda x: pickle.loads(pickle.dumps(x.sum(0))),
        [like(4, 8, dtype=bf16)],
        "S(0) -> P(sum)",
    ),
    "a cast on several ranks only": (reduce_in_bfloat16, [X], "P(sum) -> R"),
    "tokens into a fused encoder": (encode, [within(like(3, 5, dtype=torch.int64), 0, 9)], ROWS),
    "lengths that Python counts to": (
        lambda n: torch.tensor([len(list(range(k))) for k in n.tolist()]),
        [LABELS],
        ROWS,
    ),
    "a cast to integers": (lambda x: x.long(), [X], "P(max) -> P(max)"),
    "ill-conditioned": (
        torch.linalg.solve,
        [like(6, 6, dtype=f64), like(6, 3, dtype=f64)],
        "R, P(sum) -> P(sum)",
    ),
    "a shorter series": (torch.linalg.matrix_exp, [like(3, 4, 4)], ROWS),
    "padding times infinity": (
        lambda x, w: F.conv2d(x, w, padding=1).relu(),
        [like(2, 4, 6, 6), like(4, 4, 3, 3)],
        "S(0), R -> S(0)",
    ),
    "NumPy, absorbed": (lambda x: (x + 1e6) - 1e6, [X.numpy()], SUM),
    "NumPy, ties": (
        lambda x, w: (x @ w).argmax(1),
        [np.zeros((3, 64)), np.zeros((64, 9))],
        "S(0), R -> S(0)",
    ),
}
FALSE = {
    "a distant clamp": (lambda x: x.clamp(max=1e20), [X], SUM),
    "a clamp in a custom operator": (clip, [X], SUM),
    "a sentinel": (lambda x: torch.where(x == 0.21, 0, x), [X], SUM),
    "a sentinel after arithmetic": (lambda x: torch.where(x / 8 - 3 == 77, 0, x), [X], SUM),
    "a tiny threshold": (lambda x: x * (x.abs() > 1e-15), [X], SUM),
    "a threshold in Python": (lambda x: x * 0 if x.max().item() > 3e7 else x, [X], ROWS),
    "a threshold in a config": (
        lambda x: x * 0 if x.max().item() > CONFIG.limits["top"] else x,
        [X],
        ROWS,
    ),
    "a bound in a buffer": (lambda x: torch.minimum(x, CEILING), [X], SUM),
    "a check for overflow": (lambda x: x * (x * 4096).half().isfinite().all(), [X], ROWS),
    "a shard of infinities": (lambda x: torch.where(x.isneginf().all(), 1, x.exp()), [X], ROWS),
    "a shard of probabilities": (lambda x: x if (x.sum(1) == 1).all() else x.softmax(1), [X], ROWS),
    "a step of 2e-9": (F.softplus, [like(4, 8, dtype=f64)], "P(max) -> P(max)"),
    "one rounding error in 16 bits": (
        lambda x: x.mean(0),
        [like(257, 2, dtype=bf16)],
        "S(0) -> P(avg)",
    ),
    "a fine quantiser": (lambda x: (x / x.abs().max() * 32767).round() * x.abs().max(), [X], ROWS),
    "an ignored label": (F.cross_entropy, [like(8, 5), LABELS], "S(0), S(0) -> P(avg)"),
    "an extra label": (
        F.cross_entropy,
        [like(8, 5), within(LABELS, 0, 4, also=-100)],
        "S(0), S(0) -> P(avg)",
    ),
    "exact ties": (last_of_ties, [X], "S(1) -> R"),
    "a decision from sizes": (
        lambda x: F.interpolate(x, scale_factor=41.0),
        [like(1, 1, 64)],
        "S(2) -> S(2)",
    ),
    "offsets in int32": (lambda t: t.int(), [LABELS], "P(max) -> P(max)"),
    "integers through floats": (lambda t: t.float().long(), [LABELS], SUM),
    "a float64 fallback": (wrong_fast_path, [X], ROWS),
    "a float64 fallback in a kernel": (unseen, [X], ROWS),
    "NumPy, a float64 fallback": (wrong_fast_path, [X.numpy()], ROWS),
    "NumPy, a sentinel": (lambda x: np.where(x == 0.37, 0, x), [X.numpy()], SUM),
}


@pytest.mark.parametrize("name", TRUE)
def test_a_true_rule_holds(name):
    function, arguments, rule = TRUE[name]
    for seed in range(2):
        check(function, *arguments, rule=rule, seed=seed, mesh=3 if "literal" in name else 2)


@pytest.mark.parametrize("name", FALSE)
def test_a_false_rule_is_refuted(name):
    function, arguments, rule = FALSE[name]
    for seed in range(2):
        with pytest.raises(Refuted):
            check(function, *arguments, rule=rule, seed=seed)


def linear_program(seed):
    """A few linear steps, each in a dtype of its own, and the largest of their epsilons."""
    draw = random.Random(seed)
    steps = [
        lambda x: x @ (W / 3).to(x.dtype),
        lambda x: x.cumsum(1),
        lambda x: (x + 10) - 10,
        lambda x: x - x.mean(1, keepdim=True),
        lambda x: x.clone().mul_(0.3).flip(0),
    ]
    chosen = [(draw.choice(steps), draw.choice(FLOATS)) for _ in range(3)]

    def program(x):
        for step, dtype in chosen:
            x = step(x.to(dtype))
        return x

    dtype = draw.choice(FLOATS)
    epsilon = max(torch.finfo(d).eps for d in [dtype, *(d for _, d in chosen)])
    return program, like(4, 8, dtype=dtype), epsilon


@pytest.mark.parametrize("seed", range(12))
def test_in_any_mix_of_dtypes_rounding_is_told_from_a_planted_error(seed):
    program, x, epsilon = linear_program(seed)
    check(program, x, rule=SUM, seed=seed, trials=48)
    error = max(4 * epsilon, 1e-4)
    with pytest.raises(Refuted):
        check(lambda x: (y := program(x)) + error * y.abs(), x, rule=SUM, seed=seed)


def test_discovery_does_not_offer_a_mean_of_mean_losses():
    rules = discover(lambda x, t: F.cross_entropy(x, t), like(8, 5), LABELS).rules
    assert "S(0), S(0) -> P(avg)" not in rules
    valid = discover(lambda x, t: F.cross_entropy(x, t), like(8, 5), within(LABELS, 0, 4))
    assert "S(0), S(0) -> P(avg)" in valid


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x[:, -40:].sum(1),
        lambda x: x[:, :300].sum(1),
        lambda x: (x > 0).sum(1).clamp(max=90),
        lambda x: sum(block.sum(1) * (i + 1) for i, block in enumerate(x.split(64, 1))),
    ],
)
def test_varied_sizes_pass_the_constants_of_the_code(function):
    check(function, X, rule="S(1) -> P(sum)")
    with pytest.raises(Refuted):
        check(function, X, rule="S(1) -> P(sum)", vary=True, trials=32)


def test_varied_calls_keep_the_example_s_dimensions():
    # With a third dimension, S(1) would not be the one that is summed.
    check(lambda x: x.sum(-1), X, rule="S(1) -> P(sum)", vary=True, trials=16)
    check("aten.sum.default", X, rule="S(1) -> P(sum)", vary=True, trials=16)


def test_what_is_set_aside_is_counted():
    function, arguments, rule = TRUE["a flipped route"]
    report = check(function, *arguments, rule=rule)
    counts = report.results[0]["rules"][0]["set_aside"]
    assert min(counts["flipped_decision"], counts["rounding"], counts["not_finite"]) > 0
    assert f"{counts['flipped_decision']} failures set aside" in str(report)


def test_tolerances_serve_a_kernel_whose_rounding_is_hidden():
    def hidden(x):
        return x.astype(np.float16).astype(x.dtype)

    x = within(X.numpy(), -4, 4)
    with pytest.raises(Refuted):
        check(hidden, x, rule=SUM)
    assert "within rtol and atol" in str(check(hidden, x, rule=SUM, rtol=1e-3, atol=4))
    with pytest.raises(InputError, match="rtol"):
        check(hidden, x, rule=SUM, rtol=-1)


@pytest.mark.parametrize("target", [torch.isclose, "aten.isclose", lambda a, b, atol: a - b < atol])
def test_a_function_keeps_a_tolerance_of_its_own(target):
    assert (
        check(target, X, X, atol=2.5, rule="S(0), S(0) -> S(0)").results[0]["args"]["atol"] == 2.5
    )


def test_an_example_that_requires_grad_is_told_about_its_backward():
    assert "backward: not judged" in str(check(torch.relu, X.clone().requires_grad_(), rule=ROWS))
    assert "backward" not in str(check(torch.relu, X, rule=ROWS))
