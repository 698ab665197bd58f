"""Wall time and peak memory of each command, through each interface, on small and large jobs."""

import json
import random
import sys
from pathlib import Path
from typing import Any

from benchmark.process import NATIVE, PACKAGED, ROOT, Word, measure

Entry = dict[str, Any]

API_PROGRAM = """
import time, torch, shardcheck
def rms_norm(x, weight): return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6) * weight
x, weight = torch.empty({rows}, {columns}), torch.empty({columns})
start = time.perf_counter()
{statement}
print(time.perf_counter() - start)
"""


def tensor(*shape: int) -> Entry:
    return {"shape": shape, "dtype": "float32"}


def call(op: str, mesh: tuple[int, ...] = (2,), **args: Any) -> Entry:
    return {"op": f"aten.{op}", "args": args, "mesh": mesh}


def mm(mesh: tuple[int, ...], m: int = 8, k: int = 8, n: int = 8) -> Entry:
    return call("mm.default", mesh, self=tensor(m, k), mat2=tensor(k, n))


def random_calls(count: int) -> list[Entry]:
    draw = random.Random(0)

    def one() -> Entry:
        m, k, n = (draw.randint(2, 8) for _ in range(3))
        mesh = (draw.randint(2, 4),)
        options = [
            mm(mesh, m, k, n),
            call("sub.Tensor", mesh, self=tensor(m, k), other=tensor(k)),
            call("sigmoid.default", mesh, self=tensor(m, k)),
            call("sum.dim_IntList", mesh, self=tensor(m, k, n), dim=[draw.randrange(3)]),
        ]
        return draw.choice(options)

    return [one() for _ in range(count)]


def pinned_workloads() -> dict[str, list[Entry]]:
    def add(rows: int) -> Entry:
        return call("add.Tensor", self=tensor(rows, 100), other=tensor(rows, 100))

    convolution_backward = call(
        "convolution_backward.default",
        grad_output=tensor(2, 4, 4, 4),
        input=tensor(2, 2, 6, 6),
        weight=tensor(4, 2, 3, 3),
        bias_sizes=[4],
        stride=[1, 1],
        padding=[0, 0],
        dilation=[1, 1],
        transposed=False,
        output_padding=[0, 0],
        groups=1,
        output_mask=[True, True, True],
    )
    return {
        "1,000 calls": random_calls(1000),
        "10,000 calls": random_calls(10_000),
        "add of 10^4 elements": [add(100)],
        "add of 10^5 elements": [add(1000)],
        "mm on 8 ranks": [mm((8,))],
        "mm on a 2x2 mesh": [mm((2, 2))],
        "mm on a 2x2x2 mesh": [mm((2, 2, 2))],
        "cat of 8 tensors": [call("cat.default", tensors=[tensor(2, 4)] * 8)],
        "cat of 20 tensors": [call("cat.default", tensors=[tensor(2, 4)] * 20)],
        "convolution's backward": [convolution_backward],
    }


def show(name: str, interface: str, *command: Word) -> None:
    result = measure(*command)
    print(
        f"  {name:<44}{interface:<10}{result.seconds:8.3f} s{result.peak_mib:7.0f} MiB", flush=True
    )


def run(scratch: Path) -> None:
    def saved(name: str, entries: list[Entry]) -> Path:
        (scratch / name).write_text(json.dumps(entries))
        return scratch / name

    print("Whole processes, on all cores")
    on_torch = ("--kernels", "torch")
    for interface, program in ("native", NATIVE), ("packaged", PACKAGED):
        show("start-up: list mm", interface, *program, "list", "mm")
        show("general rules of mean.dim", interface, *program, "discover", "aten.mean.dim")
    show("start-up: list mm", "torch", *PACKAGED, "list", "mm", *on_torch)
    show("general rules of mean.dim", "torch", *PACKAGED, "discover", "aten.mean.dim", *on_torch)

    for name, entries in pinned_workloads().items():
        job = ("discover", "--calls", saved("calls.json", entries), "--json", "-")
        show(f"discover, {name}", "native", *NATIVE, *job)
        if len(entries) <= 1000:
            show(f"discover, {name}", "torch", *PACKAGED, *job, *on_torch)

    many = saved("many.json", random_calls(10_000))
    show("lookup, 10,000 calls", "native", *NATIVE, "lookup", "--calls", many, "--json", "-")
    show("export, the whole library", "native", *NATIVE, "export", "--to", "dtensor")
    show("check, the whole library", "native", *NATIVE, "check", *(ROOT / "rules").glob("*.rules"))
    large = call("relu.default", self=tensor(1000, 100)) | {"rule": "P(sum) -> P(sum)"}
    show("shrink, 10^5 elements", "native", *NATIVE, "check", saved("large.json", [large]))
    run_reports(saved("false.json", false_claims(3000)), scratch)
    run_api()


def false_claims(count: int) -> list[Entry]:
    pairs = [entry for entry in random_calls(3 * count) if "dim" not in entry["args"]][:count]
    return [
        entry | {"rule": ", ".join(["P(max)"] * len(entry["args"])) + " -> P(sum)"}
        for entry in pairs
    ]


def run_reports(claims: Path, scratch: Path) -> None:
    """The report has several times the counterexamples of a whole audit."""
    parts = [scratch / f"part{i}.json" for i in (1, 2)]
    whole = scratch / "whole.json"
    for i, part in enumerate(parts, 1):
        job = ("check", claims, "--shard", f"{i}/2", "--json", part)
        show(f"check and shrink, 1,500 claims, part {i}", "native", *NATIVE, *job)
    views = ("--json", whole, "--html", scratch / "page.html", "--junit", scratch / "junit.xml")
    show("merge and render, 3,000 counterexamples", "native", *NATIVE, "merge", *parts, *views)
    show("replay, 3,000 counterexamples", "native", *NATIVE, "replay", whole)
    show("diff, 3,000 counterexamples", "native", *NATIVE, "diff", whole, whole)


def run_api() -> None:
    statements = {
        "discover": "shardcheck.discover(rms_norm, x, weight)",
        "check": "shardcheck.check(rms_norm, x, weight, rule='S(0), R -> S(0)')",
    }
    for name, statement in statements.items():
        for rows, columns in (4, 8), (100, 1000):
            program = API_PROGRAM.format(rows=rows, columns=columns, statement=statement)
            seconds = measure(sys.executable, "-c", program).json()
            print(f"  {f'{name}, RMSNorm of {rows} x {columns}':<44}{'API':<10}{seconds:8.3f} s")
