"""`check_parallel` beside what people use in its place: a script on gloo, and spmd-types."""

import os
import statistics
import subprocess
import sys

from benchmark.process import ROOT, measure

LLAMA = (sys.executable, "-m", "benchmark.llama")
SIDES = {"shardcheck": "a whole check_parallel", "gloo": "one comparison on gloo"}
SPMD_TYPES = "0.3.2"


def compare_gloo() -> None:
    """A side that finds a difference prints nothing, which `measure` takes as a failure."""
    rounds = [{side: measure(*LLAMA, side) for side in SIDES} for _ in range(3)]
    whole = {side: statistics.median(runs[side].seconds for runs in rounds) for side in SIDES}
    print("A small Llama on 2 ranks, whole processes")
    for side, name in SIDES.items():
        work = statistics.median(runs[side].json() for runs in rounds)
        print(f"  {name}: {whole[side]:.1f} s, {work:.1f} s of it between imports and exit")
    print(f"  {whole['shardcheck'] / whole['gloo']:.2f} times as long")


def compare_spmd_types() -> None:
    folder = ROOT / f"build/spmd-types-{SPMD_TYPES}"
    if not folder.exists():
        pip = (sys.executable, "-m", "pip", "install", "-q", "--root-user-action", "ignore")
        package = ("--no-deps", "--target", str(folder), f"spmd-types=={SPMD_TYPES}")
        if subprocess.run([*pip, *package]).returncode:
            sys.exit("could not install spmd-types")
    path = f"{os.environ['PYTHONPATH']}{os.pathsep}{folder}"
    command = [sys.executable, "-m", "benchmark.verdicts"]
    if subprocess.run(command, env=os.environ | {"PYTHONPATH": path}).returncode:
        sys.exit("the comparison with spmd-types failed")
