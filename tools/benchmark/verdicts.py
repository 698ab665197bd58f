"""Prints what shardcheck and spmd-types say of each wrong plan, and of its fix."""

import statistics
import time
import warnings
from collections.abc import Callable
from functools import partial

import spmd_types as spmd
import torch.distributed as dist
from spmd_types.checker import typecheck
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh

import shardcheck
from benchmark.plans import CASES, RANKS, Case

# To `check_parallel`, a replicated tensor's gradient is whole on each rank, which is Invariant.
TYPES = {"R": spmd.I, "S(0)": spmd.S(0), "S(1)": spmd.S(1)}


def is_refuted(case: Case, wrong: bool) -> bool:
    def parallelize(_: object, mesh: DeviceMesh) -> Callable[..., object]:
        return partial(case.plan, mesh.get_group(), wrong)

    try:
        shardcheck.check_parallel(
            case.plain, parallelize, *case.example, mesh=RANKS, rule=case.rule
        )
    except shardcheck.Refuted:
        return True
    return False


def is_ill_typed(case: Case, wrong: bool, local: bool) -> bool:
    *given, result = (TYPES[word] for word in case.rule.replace(" ->", ",").split(", "))
    dist.init_process_group("fake", rank=0, world_size=RANKS)
    mesh = init_device_mesh("cpu", (RANKS,), mesh_dim_names=("tp",))
    tp = mesh.get_group()
    inputs = [
        (x if kind is spmd.I else x.chunk(RANKS, kind.dim)[0]).clone()
        for x, kind in zip(case.example, given, strict=True)
    ]
    try:
        with spmd.set_current_mesh(mesh), typecheck(local=local):
            for x, kind in zip(inputs, given, strict=True):
                spmd.assert_type(x, {tp: kind})
            spmd.assert_type(case.plan(tp, wrong, *inputs), {tp: result})
    except spmd.SpmdTypeError:
        return True
    finally:
        dist.destroy_process_group()
    return False


TOOLS: dict[str, Callable[[Case, bool], bool]] = {
    "shardcheck": is_refuted,
    "spmd-types, local": partial(is_ill_typed, local=True),
    "spmd-types, global": partial(is_ill_typed, local=False),
}


def show(first: str, *cells: str) -> None:
    print(f"  {first:<48}{''.join(f'{cell:<22}' for cell in cells)}".rstrip(), flush=True)


def main() -> None:
    warnings.simplefilter("ignore", FutureWarning)
    seconds: dict[str, list[float]] = {tool: [] for tool in TOOLS}

    def verdicts(tool: str, case: Case) -> str:
        on_wrong = TOOLS[tool](case, True)
        start = time.perf_counter()
        on_fix = TOOLS[tool](case, False)
        seconds[tool].append(time.perf_counter() - start)
        return f"{'caught' if on_wrong else 'missed'}, {'rejected' if on_fix else 'passes'}"

    print(f"A wrong plan, then its fix, on {RANKS} ranks")
    show("", *TOOLS)
    for case in CASES:
        show(case.fault, *(verdicts(tool, case) for tool in TOOLS))
    show(
        "Median time for a fix", *(f"{statistics.median(x) * 1e3:.1f} ms" for x in seconds.values())
    )


if __name__ == "__main__":
    main()
