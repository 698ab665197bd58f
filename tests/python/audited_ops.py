"""Custom operators with right and wrong sharding rules."""

import torch
from torch import Tensor
from torch.distributed.tensor import Partial, Replicate, Shard
from torch.distributed.tensor._ops._math_ops import _NormPartial
from torch.distributed.tensor.experimental import register_sharding


@torch.library.custom_op("audited::shift", mutates_args=())
def shift(x: Tensor) -> Tensor:
    return x + 1


@shift.register_fake
def _(x):
    return x + 1


@register_sharding(torch.ops.audited.shift.default)
def _(x):
    rules = [([Shard(dim)], [Shard(dim)]) for dim in range(x.ndim)]
    return [*rules, ([Partial()], [Partial()]), ([Replicate()], [Replicate()])]


@torch.library.custom_op("audited::scan", mutates_args=())
def scan(x: Tensor) -> Tensor:
    if x.ndim != 3:
        raise ValueError("three dimensions only")
    return x.cumsum(0).cumsum(2).to(x.dtype)


@scan.register_fake
def _(x):
    return torch.empty_like(x)


@register_sharding(torch.ops.audited.scan.default)
def _(x):
    return [([placement], [placement]) for placement in (Replicate(), *map(Shard, range(3)))]


@torch.library.custom_op("audited::rounded", mutates_args=())
def rounded(x: Tensor) -> Tensor:
    return (x.bfloat16() * 3).to(x.dtype)


@rounded.register_fake
def _(x):
    return torch.empty_like(x)


@register_sharding(torch.ops.audited.rounded.default)
def _(x):
    return [([placement], [placement]) for placement in (Replicate(), Partial())]


@torch.library.custom_op("audited::bump", mutates_args=())
def bump(x: Tensor) -> Tensor:
    return x + 1


@bump.register_fake
def _(x):
    return torch.empty_like(x)


@register_sharding(torch.ops.audited.bump.default)
def _(x):
    return [([placement], [placement]) for placement in (Replicate(), _NormPartial(2))]
