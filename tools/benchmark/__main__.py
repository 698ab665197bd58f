"""Times shardcheck. Timings are noisy, so compare only figures of one run."""

import argparse
import tempfile
from pathlib import Path

from benchmark import commands, detection, models, ratios
from benchmark.process import ROOT

PARTS = ("discovery", "audit", "workers", "commands", "detection", "models", "spmd-types")


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench", description=__doc__)
    parser.add_argument("--only", choices=PARTS, action="append", help="run just this part")
    parser.add_argument(
        "--calls",
        type=Path,
        action="append",
        help="a calls file to discover beside PyTorch's validator; default: the project's two",
    )
    options = parser.parse_args()
    parts = options.only or PARTS
    calls = options.calls or [ROOT / "tests/cases/discover.json", ROOT / "data/example-calls.json"]
    with tempfile.TemporaryDirectory() as scratch:
        for path in calls if "discovery" in parts else []:
            ratios.compare_discovery(path)
        if "audit" in parts:
            ratios.compare_audit()
        if "workers" in parts:
            ratios.compare_workers()
        if "commands" in parts:
            commands.run(Path(scratch))
        if "detection" in parts:
            detection.run()
        if "models" in parts:
            models.compare_gloo()
        if "spmd-types" in parts:
            models.compare_spmd_types()


if __name__ == "__main__":
    main()
