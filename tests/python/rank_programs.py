"""Uses of `torch.distributed` on four ranks. As a script, it saves what they give on real gloo."""

import copy
import os
import sys
import tempfile
import warnings

import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as funcol
import torch.distributed.nn.functional as differentiable
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import Partial, Replicate, Shard, distribute_tensor
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

RANKS = 4
PROGRAMS = {}
Op = dist.ReduceOp


def program(function):
    PROGRAMS[function.__name__] = function
    return function


def data(rank, *shape):
    """Small integers, so that no order of adding them rounds."""
    return torch.randint(-4, 5, shape, generator=torch.Generator().manual_seed(rank)).float()


def blanks(*shape):
    return [torch.zeros(shape) for _ in range(RANKS)]


def mlp():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 4))


@program
def reductions(rank):
    cases = [(op, data(rank, 5)) for op in (Op.SUM, Op.AVG, Op.PRODUCT, Op.MIN, Op.MAX)]
    cases += [(op, data(rank, 5).int()) for op in (Op.SUM, Op.BAND, Op.BOR, Op.BXOR)]
    cases += [(op, data(rank, 9) > 2) for op in (Op.SUM, Op.MIN)]
    cases += [(Op.SUM, data(rank, 2) * 1j), (Op.SUM, data(rank, 0)), (Op.MAX, data(rank))]
    for op, x in cases:
        dist.all_reduce(x, op)
    return [x for _, x in cases]


@program
def memory_order(rank):
    reshaped = data(rank, 2, 3) if rank else data(rank, 6)
    reduced, copied = (data(rank, 2, 3).T if rank else data(rank, 3, 2) for _ in range(2))
    dist.all_reduce(reshaped)
    dist.all_reduce(reduced)
    dist.broadcast(copied, 0)
    gathered = torch.zeros(2, 3 * RANKS).T
    dist.all_gather_into_tensor(gathered, data(rank, 2, 3).T)
    return reshaped, reduced, copied, gathered


@program
def rooted(rank):
    copied, total, part = data(rank, 3), data(rank, 3), torch.zeros(3)
    dist.broadcast(copied, 2)
    dist.reduce(total, 1, Op.MAX)
    gathered = blanks(3) if rank == 3 else None
    dist.gather(data(rank, 3), gathered, 3)
    dist.scatter(part, list(data(9, RANKS, 3)) if rank == 1 else None, 1)
    return copied, total if rank == 1 else None, gathered, part


@program
def gathers_and_scatters(rank):
    listed, joined, parts = blanks(2), torch.zeros(2 * RANKS, 3), blanks(2)
    dist.all_gather(listed, data(rank, 2))
    dist.all_gather_into_tensor(joined, data(rank, 2, 3))
    dist.reduce_scatter(parts[0], list(data(rank, RANKS, 2)))
    dist.reduce_scatter_tensor(parts[1], data(rank, 2 * RANKS), Op.MIN)
    return listed, joined, parts


@program
def all_to_all(rank):
    even, uneven = torch.zeros(RANKS, 2), torch.zeros(rank * RANKS, 2)
    dist.all_to_all_single(even, data(rank, RANKS, 2))
    dist.all_to_all_single(uneven, data(rank, 6, 2), [rank] * RANKS, [0, 1, 2, 3])
    listed = blanks(2)
    dist.all_to_all(listed, list(data(rank, RANKS, 2)))
    return even, uneven, listed


@program
def coalesced(rank):
    pair, managed = [data(rank, 2), data(rank, 3)], [data(rank, 1), data(rank, 4)]
    lists = [[torch.zeros(2), torch.zeros(3)] for _ in range(RANKS)]
    dist.all_gather_coalesced(lists, pair)
    dist.all_reduce_coalesced(pair)
    with dist._coalescing_manager():
        for x in managed:
            dist.all_reduce(x)
    world, inputs = dist.group.WORLD, [data(rank, 4), data(rank, 8, 2)]
    gathered = funcol.all_gather_into_tensor_coalesced(inputs, world)
    scattered = funcol.reduce_scatter_tensor_coalesced(inputs, "sum", [0, 0], world)
    return pair, lists, managed, [x + 0 for x in gathered + scattered]


@program
def objects(rank):
    everyone, copied, part, passed = [None] * RANKS, [rank, "x" * rank], [None], [rank]
    dist.all_gather_object(everyone, list(range(rank)))
    dist.broadcast_object_list(copied, 3)
    dist.scatter_object_list(part, [1, 20, 300, 4000], 0)
    gathered = [None] * RANKS if rank == 0 else None
    dist.gather_object(rank * rank, gathered)
    (dist.recv_object_list if rank % 2 else dist.send_object_list)(passed, rank ^ 1)
    dist.monitored_barrier()
    return everyone, len(copied[1]), part, gathered, passed


@program
def messages(rank):
    after, before = (rank + 1) % RANKS, (rank - 1) % RANKS
    first, second, tagged, batched = blanks(2)
    sends = [dist.isend(data(rank + n, 2), after, tag=tag) for n, tag in enumerate((0, 7, 0))]
    dist.recv(tagged, before, tag=7)
    dist.recv(first, before)
    dist.recv(second, before)
    ops = [dist.P2POp(dist.irecv, batched, after), dist.P2POp(dist.isend, first, before)]
    for work in sends + dist.batch_isend_irecv(ops):
        work.wait()
    return first, second, tagged, batched


@program
def any_source(rank):
    group = dist.new_group([1, 2, 3], backend="gloo")
    if rank > 1:
        dist.send(data(rank, 2), 1, group)
    if rank != 1:
        return None
    received = {dist.recv(x, group=group): x for x in blanks(2)[:2]}
    return received[2], received[3]


@program
def overlapping(rank):
    """Ranks start two groups' collectives in opposite orders, and send while both are open."""
    groups, values = [dist.new_group(), dist.new_group()], [data(rank, 2), data(rank, 3)]
    order = (0, 1) if rank % 2 else (1, 0)
    works = [dist.all_reduce(values[n], group=groups[n], async_op=True) for n in order]
    passed = data(rank, 1)
    (dist.recv if rank % 2 else dist.send)(passed, rank ^ 1)
    while not works[0].is_completed():
        pass
    return values, passed, works[1].get_future().then(lambda done: done.value()[0] * 2).wait()


@program
def short_forms(rank):
    total, copied, world = data(rank, 2), data(rank, 2), dist.group.WORLD
    world.allreduce([total]).wait()
    world.allreduce(total, Op.MAX).wait()
    world.broadcast(copied, 1).wait()
    world.barrier().wait()
    return total, copied


@program
def gradients(rank):
    x, world = data(rank, RANKS, 2).requires_grad_(), dist.group.WORLD
    y = funcol.all_gather_tensor_autograd(x, 0, world) * (rank + 1)
    y = funcol.reduce_scatter_tensor_autograd(y, "sum", 0, world)
    y = differentiable.all_reduce(funcol.all_to_all_single_autograd(y, None, None, world) * x)
    squared = x * x
    dist.all_reduce(x.detach())  # Autograd does not notice, and uses the new values.
    (y + squared).sum().backward()
    return y.detach(), x.grad


@program
def meshes(rank):
    mesh = init_device_mesh("cpu", (2, 2), mesh_dim_names=("dp", "tp"))
    sums = [funcol.all_reduce(data(rank, 2), "sum", m) + 0 for m in (mesh["dp"], mesh._flatten())]
    x = distribute_tensor(data(rank, 5, 3), mesh, [Shard(0), Shard(0)])
    moved = x.redistribute(placements=[Shard(1), Replicate()])
    partial = x.sum(0)
    assert partial.placements == (Partial(), Partial())
    return sums, moved.to_local() + 0, partial.redistribute(mesh, [Shard(0)] * 2).to_local() + 0


@program
def data_parallel(rank):
    model = nn.parallel.DistributedDataParallel(mlp(), find_unused_parameters=True)
    for step in range(3):
        model(data(rank + step, 2, 4)).sum().backward()
    return [p.grad for p in model.parameters()]


@program
def fully_sharded_and_tensor_parallel(rank):
    from torch.distributed.fsdp import fully_shard

    mesh = init_device_mesh("cpu", (2, 2), mesh_dim_names=("dp", "tp"))
    model = parallelize_module(mlp(), mesh["tp"], {"0": ColwiseParallel(), "2": RowwiseParallel()})
    fully_shard(model[0], mesh=mesh["dp"])
    fully_shard(model, mesh=mesh["dp"])
    model(data(rank // 2, 2, 4)).sum().backward()
    return [p.grad.full_tensor() + 0 for p in model.parameters()]


def be_gloo_rank(rank, store, folder):
    dist.init_process_group("gloo", f"file://{store}", rank=rank, world_size=RANKS)
    results = {name: copy.deepcopy(run(rank)) for name, run in PROGRAMS.items()}
    torch.save(results, f"{folder}/{rank}.pt")
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    from shardcheck.pytorch.gloo import LOOPBACK

    os.environ["GLOO_SOCKET_IFNAME"] = LOOPBACK
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        arguments = f"{scratch}/store", sys.argv[1]
        torch.multiprocessing.start_processes(be_gloo_rank, arguments, RANKS, start_method="fork")
