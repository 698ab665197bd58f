"""The headline figures: shardcheck beside PyTorch's validator, on one thread each."""

import json
import sys
from pathlib import Path
from typing import Any

from benchmark.process import NATIVE, PACKAGED, ROOT, measure

PEER = (sys.executable, "-m", "benchmark.peer")
AUDITED = ("add", "mul", "maximum", "mm", "bmm", "cumsum", "amax", "cat", "gather", "tanh")
LEAST_TRIALS = 128


def rule_sets(report: dict[str, Any]) -> list[set[str]]:
    """A fast run counts only if every rule that it lists had all its trials."""
    rules = [rule for result in report["results"] for rule in result["rules"]]
    if any(rule["verdict"] != "holds" or rule["trials"] < LEAST_TRIALS for rule in rules):
        sys.exit("a discovered rule has too few trials")
    return [{rule["rule"] for rule in result["rules"]} for result in report["results"]]


def compare_discovery(path: Path) -> None:
    job = ("discover", "--calls", path, "--jobs", 1, "--json", "-")
    peer = measure(*PEER, "discover", path).json()
    native = measure(*NATIVE, *job, repeats=11)
    reports = [measure(*PACKAGED, *job, "--kernels", "torch").json() for _ in range(3)]
    on_torch = sorted(report["seconds"] for report in reports)[1]

    found = rule_sets(native.json())
    entries = json.loads(path.read_bytes())
    labelled = [set(entry.get("rules", rules)) for entry, rules in zip(entries, found, strict=True)]
    if not found == labelled == rule_sets(reports[0]):
        sys.exit(f"{path.name}: the rule sets differ between the kernels, or from the file's")

    print(f"Discovery of {path.name}: {len(found)} calls, {sum(map(len, found))} rules")
    print(f"  validator, {peer['combinations']} combinations: {peer['seconds']:.1f} s")
    for name, seconds in ("built-in, whole process", native.seconds), ("torch kernels", on_torch):
        print(f"  {name}: {seconds * 1000:.1f} ms, {peer['seconds'] / seconds:.0f} times")


def compare_audit() -> None:
    peer = measure(*PEER, "audit", *AUDITED).json()
    report = measure(*PACKAGED, "audit", *AUDITED, "--jobs", 1, "--json", "-").json()
    theirs = peer["combinations"] / peer["seconds"]
    ours = sum(result.get("tried", 0) for result in report["results"]) / report["seconds"]
    print(f"Audit of {len(AUDITED)} operators, claims a second")
    print(f"  validator: {theirs:.0f}; shardcheck: {ours:.0f}, {ours / theirs:.1f} times")


def compare_workers() -> None:
    print("Two workers against one")
    jobs = {
        "built-in": (*NATIVE, "discover", "--ops-file", ROOT / "data/builtin-ops.txt"),
        "torch kernels": (*PACKAGED, "discover", "--kernels", "torch", "aten.a[bc]*"),
    }
    for name, job in jobs.items():
        one, two = (measure(*job, "--json", "-", "--jobs", n).json()["seconds"] for n in (1, 2))
        print(f"  {name}: {one:.1f} s against {two:.1f} s, {one / two:.2f} times")
