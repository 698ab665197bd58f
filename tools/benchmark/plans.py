"""Model-written plans, each with a switch for one fault. They use spmd-types' own collectives."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import spmd_types as spmd
import torch
import torch.distributed as dist
import torch.nn.functional as F
from spmd_types import I, R, S, rules
from torch import Tensor
from torch.distributed import ProcessGroup as Group

RANKS = 4


@dataclass(frozen=True)
class Case:
    fault: str
    rule: str
    example: tuple[Tensor, ...]
    plain: Callable[..., Tensor]
    plan: Callable[..., Tensor]  # Of the group, whether to be wrong, and the rank's inputs.


CASES: list[Case] = []
torch.manual_seed(0)


def case(
    fault: str, rule: str, plain: Callable[..., Tensor], *inputs: tuple[int, ...] | Tensor
) -> Callable[[Callable[..., Tensor]], None]:
    """An input that is given as a shape gets a gradient."""
    example = [x if isinstance(x, Tensor) else torch.randn(x, requires_grad=True) for x in inputs]
    return lambda plan: CASES.append(Case(fault, rule, tuple(example), plain, plan))


@case("A replicated weight's gradient is not summed", "S(0), R -> S(0)", torch.mul, (8, 6), (6,))
def scale(tp: Group, wrong: bool, x: Tensor, weight: Tensor) -> Tensor:
    return x * (weight if wrong else spmd.convert(weight, tp, src=I, dst=R))


@case("An all-reduce's backward reduces again", "S(1), S(0) -> R", torch.mm, (3, 8), (8, 6))
def row_parallel(tp: Group, wrong: bool, x: Tensor, weight: Tensor) -> Tensor:
    return spmd.all_reduce(x @ weight, tp, dst=R if wrong else I)


@case("An all-gather's backward does not reduce", "S(0), S(1) -> S(1)", torch.mm, (8, 6), (6, 12))
def sequence_parallel(tp: Group, wrong: bool, x: Tensor, weight: Tensor) -> Tensor:
    return spmd.all_gather(x, tp, src=S(0), dst=I if wrong else R) @ weight


@case("Each rank adds a row-parallel bias", "S(1), S(1), R -> R", F.linear, (3, 8), (6, 8), (6,))
def biased(tp: Group, wrong: bool, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    if wrong:
        bias = spmd.convert(bias, tp, src=I, dst=R)
        return spmd.all_reduce(F.linear(x, weight) + bias, tp, dst=I)
    return spmd.all_reduce(F.linear(x, weight), tp, dst=I) + bias


@case("A softmax sees only a rank's columns", "S(1) -> S(1)", lambda x: x.softmax(1), (3, 8))
def softmax(tp: Group, wrong: bool, x: Tensor) -> Tensor:
    total = x.exp().sum(1, keepdim=True)
    return x.exp() / (total if wrong else spmd.all_reduce(total, tp, dst=R))


def gated(x: Tensor, weight: Tensor) -> Tensor:
    gate, up = (x @ weight).chunk(2, dim=1)
    return F.silu(gate) * up


@case("A fused gate/up weight is cut contiguously", "R, R -> S(1)", gated, (3, 6), (6, 16))
def fused(tp: Group, wrong: bool, x: Tensor, weight: Tensor) -> Tensor:
    x = spmd.convert(x, tp, src=I, dst=R)
    if wrong:
        return gated(x, spmd.convert(weight, tp, src=I, dst=S(1)))
    gate, up = (x @ spmd.convert(half, tp, src=I, dst=S(1)) for half in weight.chunk(2, dim=1))
    return F.silu(gate) * up


LABELS = torch.tensor([0, 3, -100, 1, 4, 2, 2, 0])


@case("A mean of means, with ignored labels", "S(0), S(0) -> R", F.cross_entropy, (8, 5), LABELS)
def loss(tp: Group, wrong: bool, logits: Tensor, labels: Tensor) -> Tensor:
    total = F.cross_entropy(logits, labels, reduction="none").sum()
    count = (labels != -100).sum()
    if wrong:
        return spmd.all_reduce(total / count, tp, dst=I) / RANKS
    return spmd.all_reduce(total, tp, dst=I) / spmd.all_reduce(count, tp, dst=I)


def total_norm(cut: Tensor, whole: Tensor) -> Tensor:
    return (cut.square().sum() + whole.square().sum()).sqrt()


@case("Clipping's norm counts replicas", "S(0), R -> R", total_norm, torch.randn(8), torch.randn(6))
def clipping(tp: Group, wrong: bool, cut: Tensor, whole: Tensor) -> Tensor:
    if wrong:
        return spmd.all_reduce(cut.square().sum() + whole.square().sum(), tp, dst=I).sqrt()
    return (spmd.all_reduce(cut.square().sum(), tp, dst=I) + whole.square().sum()).sqrt()


class Copy(torch.autograd.Function):
    @staticmethod
    def spmd_typecheck(*, x: Tensor, tp: Group) -> Any:
        return rules.convert(x, tp, src=I, dst=R)

    @staticmethod
    def forward(ctx: Any, x: Tensor, tp: Group, wrong: bool) -> Tensor:
        ctx.tp, ctx.wrong = tp, wrong
        return x.clone()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        dist.all_reduce(grad := grad.clone(), group=ctx.tp)
        return grad / RANKS if ctx.wrong else grad, None, None


@case("A custom Function's backward averages", "R, S(1) -> S(1)", torch.mm, (3, 6), (6, 8))
def column_parallel(tp: Group, wrong: bool, x: Tensor, weight: Tensor) -> Tensor:
    return Copy.apply(x, tp, wrong) @ weight


def passed_on(x: Tensor, tp: Group, step: int) -> Tensor:
    sent = dist.isend(x.contiguous(), group=tp, group_dst=(tp.rank() + step) % RANKS)
    dist.recv(received := x.new_empty(x.shape), group=tp, group_src=(tp.rank() - step) % RANKS)
    sent.wait()
    return received


class Ring(torch.autograd.Function):
    @staticmethod
    def spmd_typecheck(*, x: Tensor) -> Any:
        return rules.einsum("...->...", x)

    @staticmethod
    def forward(ctx: Any, x: Tensor, tp: Group, wrong: bool) -> Tensor:
        ctx.tp, ctx.wrong = tp, wrong
        return passed_on(x, tp, 1)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        return passed_on(grad, ctx.tp, 1 if ctx.wrong else -1), None, None


@case("A ring sends gradients the wrong way", "S(0) -> S(0)", lambda x: x * x.roll(1, 0), (8, 6))
def halo(tp: Group, wrong: bool, x: Tensor) -> Tensor:
    @spmd.local_map(out_types={tp: S(0)})
    def rolled(x: Tensor) -> Tensor:
        return torch.cat([Ring.apply(x[-1:], tp, wrong), x[:-1]])

    return x * rolled(x)
