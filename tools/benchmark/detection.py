"""How many trials the false claims take to refute, beside the number that a rule must survive."""

import collections
import statistics
import sys

from benchmark.process import NATIVE, ROOT, measure
from benchmark.ratios import LEAST_TRIALS

SEEDS = 100


def run() -> None:
    needed: dict[str, list[int]] = collections.defaultdict(list)
    for seed in range(SEEDS):
        job = ("check", ROOT / "tests/cases/claims.json", "--seed", seed)
        for result in measure(*NATIVE, *job, "--json", "-").json()["results"]:
            for rule in result["rules"]:
                if rule["verdict"] != rule["expect"]:
                    sys.exit(f"{result['id']} is {rule['verdict']} with seed {seed}")
                if rule["verdict"] == "refuted":
                    needed[result["id"]].append(rule["trials"])

    print(f"Trials to refute {len(needed)} claims on {SEEDS} seeds; the default is {LEAST_TRIALS}")
    for claim in sorted(needed, key=lambda claim: -max(needed[claim]))[:5]:
        print(f"  {claim}: worst {max(needed[claim])}, mean {statistics.mean(needed[claim]):.1f}")
