"""Runs the built executable, and makes the calls that its tests share."""

import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
CASES = ROOT / "tests" / "cases"
BINARY = str(Path(os.environ.get("SHARDCHECK_BINARY", ROOT / "build" / "shardcheck")).resolve())


def run(*args, status=0, **options):
    """Requires the exit `status`, unless that is None."""
    done = subprocess.run(
        [BINARY, *map(str, args)], capture_output=True, text=True, timeout=120, **options
    )
    assert status in (None, done.returncode), done.stdout[-2000:] + done.stderr
    return done


def report(*args, status=0, **options):
    return json.loads(run(*args, "--json", "-", status=status, **options).stdout)


def refusal(*args):
    done = run(*args, status=2)
    assert done.stdout == ""
    return done.stderr


def load(path):
    return json.loads(Path(path).read_text(encoding="utf-8"))


def save(path, data):
    Path(path).write_text(json.dumps(data), encoding="utf-8")
    return path


def timeless(document):
    return {**document, "seconds": 0}


def rule_sets(document):
    return [{rule["rule"] for rule in result["rules"]} for result in document["results"]]


def verdicts(document):
    return [rule["verdict"] for result in document["results"] for rule in result["rules"]]


def tensor(*shape, dtype="float32", **narrowing):
    return {"shape": list(shape), "dtype": dtype, **narrowing}


def mean_claim(rows, **fields):
    """Holds on two ranks if `rows` is even."""
    call = {"op": "aten.mean.dim", "args": {"self": tensor(rows, 3), "dim": [0]}, "mesh": [2]}
    return {"id": f"mean-{rows}", **call, "rule": "S(0) -> P(avg)", **fields}


def rejected_claim():
    """Its kernel refuses every trial."""
    args = {"self": tensor(2, 3), "mat2": tensor(4, 5)}
    return {"id": "bad-mm", "op": "mm", "args": args, "rule": "S(0), R -> S(0)"}
