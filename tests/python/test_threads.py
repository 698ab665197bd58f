"""Simulated ranks behave as real ones do, and say at once why they cannot go on."""

import contextlib
import functools
import os
import random
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as funcol
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._python_dispatch import TorchDispatchMode, is_in_torch_dispatch_mode

import rank_programs
from shardcheck.functions.ranks import RankError, Unsupported
from shardcheck.pytorch.threads.world import World, current_mesh

pytestmark = pytest.mark.filterwarnings("ignore")

Op = dist.ReduceOp


def run_on(world, function, ranks=2):
    return world.run([functools.partial(function, rank) for rank in range(ranks)])


def run(function, ranks=2):
    with contextlib.closing(World((ranks,))) as world:
        return run_on(world, function, ranks)


def failure(function, ranks=2):
    with pytest.raises(RankError) as caught:
        run(function, ranks)
    return str(caught.value)


def line_of(function, offset):
    return f"{__file__}:{function.__code__.co_firstlineno + offset}"


def total(rank):
    x = torch.tensor(rank + 1)
    dist.all_reduce(x)
    return x.item()


@pytest.fixture(scope="module")
def on_gloo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gloo")
    subprocess.run([sys.executable, rank_programs.__file__, folder], check=True, timeout=600)
    return [torch.load(folder / f"{rank}.pt") for rank in range(rank_programs.RANKS)]


@pytest.mark.parametrize("name", rank_programs.PROGRAMS)
def test_a_program_gives_what_it_gives_on_gloo(on_gloo, name):
    results = run(rank_programs.PROGRAMS[name], rank_programs.RANKS)
    torch.testing.assert_close(results, [of_rank[name] for of_rank in on_gloo])


def test_what_only_nccl_accepts_works_too():
    def program(rank):
        scaled, mean = torch.ones(1), torch.tensor([-2 - rank])
        dist.all_reduce(scaled, dist._make_nccl_premul_sum(rank + 0.25))
        dist.all_reduce(mean, Op.AVG)
        stacked, uneven = torch.zeros(2, 1), [torch.zeros(1), torch.zeros(2)]
        dist.all_gather_into_tensor(stacked, torch.tensor([rank + 1.0]))
        dist.all_gather(uneven, torch.ones(rank + 1))
        batched = torch.ones(1)
        with dist._coalescing_manager(device=torch.device("cpu"), async_ops=True) as manager:
            dist.reduce(batched, 0, async_op=True)
            dist.broadcast(batched, 0, async_op=True)
        manager.wait()
        return [x.tolist() for x in (scaled, mean, stacked, *uneven, batched)]

    assert run(program) == [[[1.5], [-2], [[1], [2]], [1], [1, 1], [2]]] * 2


def test_data_arrives_only_once_its_receiver_waits():
    def program(rank):
        first, second = torch.ones(()), torch.ones(())
        dist.all_reduce(first, async_op=True)
        work = dist.all_reduce(second, async_op=True)
        early = second.item()
        work.wait()
        return early, first.item(), second.item()

    assert run(program) == [(1, 2, 2)] * 2


def test_a_dispatch_mode_sees_all_data_that_its_rank_sends_and_receives():
    class Doubling(TorchDispatchMode):
        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            result = op(*args, **kwargs or {})
            return result.mul_(2) if op.overloadpacket.__name__ in ("clone", "copy_") else result

    def program(rank):
        x, y = torch.ones(()), torch.ones(())
        with Doubling() if rank == 0 else contextlib.nullcontext():
            dist.all_reduce(x)
            (dist.recv if rank else dist.send)(y, 1 - rank)
        return x.item(), y.item()

    assert run(program) == [(6, 1), (3, 2)]


def test_a_deadlock_names_each_rank_s_call():
    def program(rank):
        if rank < 2:
            dist.send(torch.ones(1), 1 - rank)

    where = f"in the group of ranks [0, 1, 2] at {line_of(program, 2)}"
    assert failure(program, 3).splitlines() == [
        "DeadlockError: no rank can go on:",
        f"  rank 0 waits in send to rank 1 {where}",
        f"  rank 1 waits in send to rank 0 {where}",
        "  rank 2 has returned",
    ]


@pytest.mark.parametrize(
    ("program", "told"),
    [
        (lambda r: dist.barrier() if r else total(r), "rank 1 calls barrier"),
        (
            lambda r: dist.all_reduce(torch.ones(1), [Op.SUM, Op.MAX][r]),
            "max",
        ),
        (lambda r: dist.broadcast(torch.ones(1), r), "rank 1 calls broadcast from rank 1"),
        (lambda r: dist.all_reduce(torch.ones(r + 1)), "sends float32[1] where rank 1 expects"),
        (lambda r: dist.all_reduce(torch.tensor([1.0, 1][r])), "expects int64[]"),
        (lambda r: (dist.recv if r else dist.send)(torch.ones(r + 1), 1 - r), "expects float32[2]"),
        (lambda r: (dist.recv if r else dist.send)(torch.ones(1), 1 - r, tag=r), "with tag 1"),
        (lambda r: dist.all_to_all_single(torch.ones(2), torch.ones(2), [1, 1], [2, 0]), "sends"),
        (lambda r: r or dist.barrier(async_op=True), "but rank 1 returned without it"),
        (lambda r: r or dist.isend(torch.ones(1), 1), "but rank 1 returned without it"),
        (lambda r: r or dist.barrier(async_op=True).get_future(), "rank 1 has returned"),
        (lambda r: dist.all_reduce(torch.ones(2, 2)[:, 0]), "must be contiguous"),
        (lambda r: dist.all_gather_into_tensor(torch.ones(3), torch.ones(2)), "is not 2 times"),
    ],
)
def test_calls_that_do_not_fit_are_reported(program, told):
    message = failure(program)
    assert told in message
    assert __file__ in message


def test_a_rank_s_own_error_is_shown_whatever_the_others_make_of_it():
    def program(rank):
        if rank == 1:
            raise KeyError("the cause")
        try:
            dist.barrier()
        except BaseException:
            raise ValueError("a consequence") from None

    told = f"rank 1: KeyError: 'the cause'\n  at {line_of(program, 2)} in program"
    assert failure(program) == told


def test_an_error_is_shown_if_its_cleanup_calls_a_collective():
    def program(rank):
        try:
            total(1 // (1 - rank))
        finally:
            dist.barrier()

    assert "while it handles ZeroDivisionError" in failure(program)


def test_a_world_works_again_after_a_failure():
    def program(rank, fail):
        flat = current_mesh()._flatten()
        return funcol.all_reduce(torch.tensor(1), "sum", flat).item() if not fail else 1 / 0

    with contextlib.closing(World((2, 2), ("dp", "tp"))) as world:
        with pytest.raises(RankError):
            run_on(world, functools.partial(program, fail=True), 4)
        assert run_on(world, functools.partial(program, fail=False), 4) == [4] * 4


def test_a_functional_collective_that_nobody_waits_for_is_not_kept():
    def program(rank):
        kept = torch._C._distributed_c10d._get_work_registry_size()
        funcol.all_reduce(torch.ones(1), "sum", current_mesh())
        dist.barrier()
        return kept

    with contextlib.closing(World((2,))) as world:
        assert run_on(world, program) + run_on(world, program) == [0] * 4


def test_no_two_ranks_have_meshes_that_dtensor_s_caches_would_confuse():
    meshes = [mesh for _ in range(4) for mesh in run(lambda _: current_mesh())]
    assert len(set(meshes)) == 8


def shared_group(rank, groups=[]):  # noqa: B006
    groups[:] = groups if rank else [dist.group.WORLD]
    dist.barrier(groups[0])


def future_before_send(rank):
    if rank:
        dist.recv(torch.ones(1), 0)
    future = dist.barrier(async_op=True).get_future()
    if not rank:
        dist.send(torch.ones(1), 1)
    future.wait()


@pytest.mark.parametrize(
    "program",
    [
        lambda _: dist.all_reduce(torch.ones(2).to_sparse()),
        lambda _: dist.split_group(split_ranks=[[0, 1]]),
        lambda _: dist.destroy_process_group(),
        lambda _: dist.distributed_c10d._get_default_store().get("key"),
        lambda _: torch.ops.c10d.send([torch.ones(1)], dist.group.WORLD.boxed(), 1, 0),
        shared_group,
        future_before_send,
    ],
)
def test_a_limit_of_the_simulation_is_not_the_rank_s_error(program):
    def wrapped(rank):
        try:
            program(rank)
        except Exception as error:
            raise ValueError("something went wrong") from error

    with pytest.raises(Unsupported):
        run(wrapped)


def test_each_rank_has_its_own_generators():
    def program(rank, pause=dist.barrier):
        for seed in (torch.manual_seed, random.seed, np.random.seed):
            seed(rank)
        pause()
        return torch.rand(()).item(), random.random(), np.random.rand()

    assert run(program) == [program(rank, int) for rank in range(2)]


def test_a_setting_is_the_rank_s_own_and_does_not_outlast_the_run():
    def settings():
        flash = torch.backends.cuda.flash_sdp_enabled()
        return torch.get_default_dtype(), flash, is_in_torch_dispatch_mode()

    def program(rank):
        with contextlib.ExitStack() as stack:
            if rank == 0:
                torch.set_default_dtype(torch.float64)
                stack.enter_context(sdpa_kernel(SDPBackend.MATH))
            seen = settings()
            dist.barrier()
            return seen

    before = settings()
    assert run(program) == [(torch.float64, False, False), before]
    assert settings() == before


def test_ctrl_c_reaches_the_caller_and_ends_the_threads():
    def program(rank):
        if rank == 0:
            dist.barrier()
        os.kill(os.getpid(), signal.SIGINT)
        while True:
            time.sleep(0.01)

    threads = set(threading.enumerate())
    with contextlib.closing(World((2,))) as world:
        with pytest.raises(KeyboardInterrupt):
            run_on(world, program)
        assert set(threading.enumerate()) <= threads
        assert not dist.is_initialized()
        assert run_on(world, total) == [3, 3]
