"""Small models and their plans, right and wrong, for the tests of `check_parallel`."""

import torch
import torch.distributed as dist
import torch.distributed.nn.functional as differentiable
import torch.nn.functional as F
from torch import nn
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from torch.distributed.tensor import Shard, distribute_tensor
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

VOCAB, WIDTH, HEAD = 12, 8, 4


class Sum(torch.autograd.Function):
    """Adds up over the ranks, in the forward pass or else in the backward one."""

    @staticmethod
    def forward(ctx, x, in_forward):
        ctx.in_forward = in_forward
        return summed(x) if in_forward else x.clone()

    @staticmethod
    def backward(ctx, grad):
        return grad if ctx.in_forward else summed(grad), None


def summed(x):
    x = x.detach().clone(memory_format=torch.contiguous_format)
    dist.all_reduce(x)
    return x


class Block(nn.Module):
    """`norm` acts on each head alone, so a rank's gradient of it covers only the rank's heads."""

    def __init__(self, dropout=0.0):
        super().__init__()
        self.up, self.down = nn.Linear(WIDTH, 4 * HEAD), nn.Linear(4 * HEAD, WIDTH)
        self.norm, self.drop = nn.RMSNorm(HEAD, eps=1e-5), nn.Dropout(dropout)

    def forward(self, x):
        heads = self.norm(self.up(x).unflatten(-1, (-1, HEAD)))
        return x + self.down(self.drop(F.gelu(heads)).flatten(-2))


class Net(nn.Module):
    def __init__(self, dropout=0.0):
        super().__init__()
        self.embed = nn.Embedding(VOCAB, WIDTH)
        self.blocks = nn.Sequential(Block(dropout), Block(dropout), Block(dropout))
        self.head = nn.Linear(WIDTH, VOCAB)

    def forward(self, tokens):
        return self.head(self.blocks(self.embed(tokens)))


def net_and_tokens(dropout=0.0):
    torch.manual_seed(0)
    return Net(dropout), torch.randint(VOCAB, (4, 3))


def tensor_parallel(net, mesh, forgets=None):
    """It forgets to sum the norm's gradient in the block with that number."""
    group = mesh.get_group()

    def reduce(grad):
        dist.all_reduce(grad := grad.clone(), group=group)
        return grad

    for number, block in enumerate(net.blocks):
        parallelize_module(block, mesh, {"up": ColwiseParallel(), "down": RowwiseParallel()})
        if number != forgets:
            block.norm.weight.register_hook(reduce)
    return net


def forgetful(net, mesh):
    return tensor_parallel(net, mesh, forgets=1)


def fsdp(net, mesh, dtype=None):
    for part in (*net.blocks, net):
        fully_shard(part, mesh=mesh, mp_policy=MixedPrecisionPolicy(dtype))
    return net


def ddp(net, mesh):
    return nn.parallel.DistributedDataParallel(net, process_group=mesh.get_group())


def shard(module, name, mesh, placement):
    weight = distribute_tensor(getattr(module, name).detach(), mesh, [placement])
    setattr(module, name, nn.Parameter(weight))


class Experts(nn.Module):
    def __init__(self):
        super().__init__()
        self.router = nn.Linear(WIDTH, 2, bias=False)
        self.experts = nn.Parameter(torch.randn(2, WIDTH, WIDTH) / 3)

    def forward(self, x):
        gate, choice = self.router(x).softmax(-1).max(-1)
        return gate[:, None] * torch.einsum("ti,tio->to", x, self.experts[choice])


def all_to_all(module, mesh, skips_empty=False):
    """Each rank has some of the tokens, and one expert."""
    shard(module, "experts", mesh, Shard(0))

    def forward(x):
        router = Sum.apply(module.router.weight, False)
        gate, choice = F.linear(x, router).softmax(-1).max(-1)
        order, sent = choice.argsort(stable=True), choice.bincount(minlength=2)
        dist.all_to_all_single(got := torch.empty_like(sent), sent)
        sent, got = sent.tolist(), got.tolist()
        mine = differentiable.all_to_all_single(x.new_empty(sum(got), WIDTH), x[order], got, sent)
        if skips_empty and len(mine) == 0:
            return x
        done = mine @ module.experts.to_local()[0]
        back = differentiable.all_to_all_single(torch.empty_like(x), done, sent, got)
        return gate[:, None] * back[order.argsort()]

    module.forward = forward
    return module


def vocab_parallel(embedding, mesh, shifts_padding=True):
    shard(embedding, "weight", mesh, Shard(0))

    def forward(tokens):
        rows = embedding.weight.to_local()
        start = mesh.get_local_rank() * len(rows)
        padding = embedding.padding_idx - start * shifts_padding
        is_mine = (tokens >= start) & (tokens < start + len(rows))
        found = F.embedding((tokens - start) * is_mine, rows, padding if padding >= 0 else None)
        return Sum.apply(found * is_mine[..., None], True)

    embedding.forward = forward
    return embedding


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.head = nn.Linear(WIDTH, VOCAB)

    def forward(self, x, labels):
        return F.cross_entropy(self.head(x), labels)


def sharded_logits(module, mesh):
    parallelize_module(module, mesh, {"head": ColwiseParallel(use_local_output=False)})
    return module
