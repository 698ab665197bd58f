"""A custom operator with one right and one wrong sharding rule."""

import torch
from torch import Tensor
from torch.distributed.tensor import Partial, Replicate, Shard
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
