"""The trace and the float64 shadow of a PyTorch function."""

import functools

import pytest
import torch
import torch.nn.functional as F

from shardcheck._core import CLOSED_OVER, DType, ShadowLog
from shardcheck.functions.literals import literals_of
from shardcheck.pytorch.trace.shadow import Shadow
from shardcheck.pytorch.trace.tracer import trace

X = torch.randn(4, 6, generator=torch.Generator().manual_seed(0))
LIMIT = 77.5


@torch.library.custom_op("traced::capped", mutates_args=())
def capped(x: torch.Tensor) -> torch.Tensor:
    return x.bfloat16().clamp(max=9).float()


@torch.library.custom_op("traced::unseen", mutates_args=())
def unseen(x: torch.Tensor) -> torch.Tensor:
    out = torch.empty_like(x)
    out.numpy()[:] = x.numpy() / 3
    return out


def steps_of(function, *inputs):
    return trace(lambda arrays: [function(*arrays)], inputs)


def shadow_of(function, x=X, log=None):
    log = log or ShadowLog()
    body = Shadow(log).of(lambda arrays: [function(*arrays)], [DType.float32])
    return body([x.double()])[0], log


def test_a_step_has_its_scalars_operands_module_and_line():
    class Block(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.inner = torch.nn.Sequential(torch.nn.Linear(6, 3, bias=False))

        def forward(self, x):
            return self.inner(x).clamp(max=5)

    transpose, product, clamp = steps_of(Block(), X)
    assert (transpose.operands, product.operands, clamp.operands) == ([CLOSED_OVER], [0, 1], [2])
    assert (product.op, product.module, clamp.module) == ("aten.mm.default", "inner.0", "")
    assert (clamp.call["max"], clamp.results[0].shape) == (5, (4, 3))
    assert (clamp.file, clamp.line) == (__file__, Block.forward.__code__.co_firstlineno + 1)


def test_defaults_and_small_constants_are_recorded():
    loss = steps_of(F.cross_entropy, X, torch.zeros(4, dtype=torch.int64))[-1]
    assert loss.call["ignore_index"] == -100
    compared = steps_of(lambda x: x > torch.full((), 2.5), X)[-1]
    assert compared.call["other"].values.to_torch() == 2.5
    assert compared.call["self"].values is None


def test_a_write_through_a_view_reaches_the_base():
    def pad(x):
        out = torch.zeros(5, 6)
        out[:4] = x
        return out.abs()

    steps = steps_of(pad, X)
    assert steps[-2].op == "aten.copy_.default"
    assert steps[-1].operands == [len(steps) - 1]


def test_a_custom_operator_shows_its_steps_unless_it_is_compiled():
    assert "aten.clamp.default" in [step.op for step in steps_of(capped, X)]
    assert [step.op for step in steps_of(unseen, X)] == ["traced.unseen.default"]


def test_literals_come_from_code_closures_globals_and_helpers():
    def helper(x, low=-3.5):
        return x.clamp(low, LIMIT)

    scale = 0.125
    found = literals_of(functools.partial(lambda x, k: helper(x)[:48] * scale * k, k=9))
    assert {-3.5, LIMIT, 48, scale, 9} <= set(found)


WEIGHT = torch.randn(6, 6, generator=torch.Generator().manual_seed(1))


def written(x):
    out = torch.zeros(2, 4, 6)
    out[1].add_(x).div_(3)
    return out.sum(0)


def in_inference_mode(x):
    with torch.inference_mode():
        return F.linear(x, WEIGHT).to(torch.half).reshape(4, 6)


@pytest.mark.parametrize(
    ("function", "exact"),
    [
        (lambda x: x.bfloat16() @ WEIGHT.bfloat16(), lambda x: x @ WEIGHT.double()),
        (lambda x: x / 3 if x.dtype == torch.float32 else x, lambda x: x / 3),
        (lambda x: x * torch.full((6,), 1 / 3), lambda x: x * (1 / 3)),
        (lambda x: x * (torch.arange(6) / 7), lambda x: x * (torch.arange(6.0).double() / 7)),
        (lambda x: torch.fft.fft(x).conj().imag, lambda x: -torch.fft.fft(x).imag),
        (written, lambda x: x / 3),
        (in_inference_mode, lambda x: x @ WEIGHT.double().T),
        (capped, lambda x: x),
        (unseen, lambda x: x / 3),
    ],
)
def test_a_shadow_is_the_real_path_in_float64(function, exact):
    result, log = shadow_of(function)
    torch.testing.assert_close(result, exact(X.double()), rtol=1e-14, atol=1e-14)
    assert log.precision is DType.float64


def test_a_cast_to_float8_still_rounds():
    result, _ = shadow_of(lambda x: x.to(torch.float8_e4m3fn).float())
    assert torch.equal(result, X.to(torch.float8_e4m3fn).double())


def test_the_log_tells_what_the_shadow_met():
    near_one = torch.tensor([1.001, 1.002])
    assert shadow_of(lambda x: x.bfloat16().argmax(), near_one)[1].strayed
    assert not shadow_of(lambda x: x.argmax(), near_one)[1].strayed
    assert shadow_of(lambda x: x * 2 if x.bfloat16()[0] > 1 else x, near_one)[1].diverted
    assert shadow_of(lambda x: (x * 1000).to(torch.int8), near_one)[1].undefined
    assert shadow_of(lambda x: x * x.half().sum().item())[1].precision is DType.float16
    assert shadow_of(lambda x: x / 3 * 7 > x * 7 / 3)[1].close_call
    assert not shadow_of(lambda x: x == x.max())[1].close_call


def test_nudges_change_rounded_values_alone_and_keep_ties():
    log = ShadowLog()
    log.nudge, log.nudge_size = 1, 1e-10
    assert torch.equal(shadow_of(lambda x: x.flip(0).abs(), log=log)[0], X.flip(0).abs().double())
    nudged = shadow_of(lambda x: torch.stack([x, x]) / 3, log=log)[0]
    assert torch.equal(nudged[0], nudged[1])
    assert 0 < (nudged[0] * 3 / X - 1).abs().max() < 1.1e-10
