"""The built-in kernels and PyTorch's lead to the same rules."""

import json
from pathlib import Path

import pytest

import shardcheck
from conformance.calls import CALLS, NAMES, generated_calls
from conformance.compare import UNCHECKED
from conformance.deliberate import may_change_rules
from shardcheck._core import Registry, args_to_json

CLAIMS = Path(__file__).parents[1] / "cases" / "aten-claims.json"

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def discovered(path, kernels):
    report = shardcheck.run("discover", "--calls", path, "--kernels", kernels, "--trials", "32")
    return [
        sorted(judged["rule"] for judged in result.get("rules", []) if judged["verdict"] == "holds")
        for result in report.results
    ]


@pytest.mark.parametrize("name", [name for name in NAMES if not UNCHECKED.search(name)])
def test_discovery_finds_the_same_rules(name, tmp_path):
    made = generated_calls(Registry.builtin().get(name), CALLS)
    comparable = [call for call in made if not may_change_rules(name, call)][: 1 + CALLS // 20]
    entries = [
        {"op": name, "args": json.loads(args_to_json(call)), "mesh": [2 + number % 3]}
        for number, call in enumerate(comparable)
    ]
    path = tmp_path / "calls.json"
    path.write_text(json.dumps(entries))
    found = zip(entries, discovered(path, "builtin"), discovered(path, "torch"), strict=True)
    for entry, ours, theirs in found:
        assert ours == theirs, entry


@pytest.mark.parametrize("kernels", ["builtin", "torch"])
def test_each_family_has_a_sound_rule_and_a_false_one(kernels):
    report = shardcheck.run("check", CLAIMS, "--kernels", kernels)
    verdicts = [result["rules"][0]["verdict"] for result in report.results]
    assert verdicts == [claim["expect"] for claim in json.loads(CLAIMS.read_text())]
