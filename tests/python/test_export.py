"""Exported rules work in the systems that they are written for."""

import ast
import json
import os
import runpy
import subprocess
import sys

import pytest
import torch

import shardcheck

OPERATOR = """
import torch

@torch.library.custom_op("exported::scale", mutates_args=())
def scale(x: torch.Tensor, bias: torch.Tensor, factor: float) -> torch.Tensor:
    return x * factor + bias

@scale.register_fake
def _(x, bias, factor):
    return x * factor + bias
"""

RANK = """
import sys
import torch, torch.distributed as dist
from torch.distributed.tensor import DTensor, Partial, Shard, distribute_tensor, init_device_mesh
import operators, strategies

rank = int(sys.argv[1])
dist.init_process_group("gloo", store=dist.FileStore("store", 2), rank=rank, world_size=2)
mesh = init_device_mesh("cpu", (2,))
torch.manual_seed(0)
shares, bias = torch.randn(2, 5, 3), torch.randn(3)
x = shares.amax(0)
whole_bias = distribute_tensor(bias, mesh)
for given, factor, placement in [
    (distribute_tensor(x, mesh, [Shard(0)]), 2.0, Shard(0)),
    (DTensor.from_local(shares[rank], mesh, [Partial("max")]), 2.0, Partial("max")),
    (DTensor.from_local(shares[rank], mesh, [Partial("max")]), -2.0, Partial("min")),
]:
    result = operators.scale(given, whole_bias, factor)
    assert result.placements == (placement,), result.placements
    torch.testing.assert_close(result.full_tensor(), x * factor + bias)
dist.destroy_process_group()
"""


def command(*args, cwd=None):
    line = [sys.executable, "-m", "shardcheck", *map(str, args)]
    done = subprocess.run(line, cwd=cwd, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    (folder / "operators.py").write_text(OPERATOR)
    target = ["--to", "dtensor", "--output", "strategies.py"]
    command("export", "exported.scale", "--import", "operators.py", *target, cwd=folder)
    return folder


def test_a_custom_operator_s_strategies_pass_audit(exported):
    imports = ["--import", "operators.py", "--import", "strategies.py"]
    report = json.loads(command("audit", "exported.scale", *imports, "--json", "-", cwd=exported))
    rules = [rule for result in report["results"] for rule in result["rules"]]
    assert {rule["verdict"] for rule in rules} == {"holds"}
    assert any("P(max)" in rule["rule"] for rule in rules)


def test_a_custom_operator_s_strategies_run_on_gloo_ranks(exported):
    (exported / "rank.py").write_text(RANK)
    env = os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    ranks = [
        subprocess.Popen([sys.executable, "rank.py", str(rank)], cwd=exported, env=env)
        for rank in range(2)
    ]
    try:
        assert [rank.wait(timeout=240) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()


def as_argument(value):
    if isinstance(value, dict):
        return torch.empty(value["shape"], dtype=getattr(torch, value["dtype"]), device="meta")
    if isinstance(value, list):
        return [as_argument(item) for item in value]
    if value in ("inf", "-inf", "nan"):
        return float(value)
    named = getattr(torch, value, None) if isinstance(value, str) else None
    return named if isinstance(named, torch.dtype) else value


def as_strategy_rule(placements, outputs):
    def spell(placement):
        if placement.is_shard():
            return f"S({placement.dim})"
        return f"P({placement.reduce_op})" if placement.is_partial() else "R"

    left = ", ".join(spell(each) for each in placements[outputs:])
    return f"{left} -> {', '.join(spell(each) for each in placements[:outputs] if each)}"


def combinations(rules):
    """The rules, and what they combine to as docs/rules.md has it."""
    known = {tuple(tuple(side.split(", ")) for side in rule.split(" -> ")) for rule in rules}
    seconds = [rule for rule in known if not any(item.startswith("S") for item in rule[0])]
    waiting = list(known)
    while waiting:
        first = waiting.pop()
        for second in seconds:
            pairs = [list(zip(*sides, strict=True)) for sides in zip(first, second, strict=True)]
            if all("R" in pair for side in pairs for pair in side):
                both = tuple(tuple(b if a == "R" else a for a, b in side) for side in pairs)
                if both not in known:
                    known.add(both)
                    waiting.append(both)
    return {" -> ".join(", ".join(side) for side in rule) for rule in known}


def test_exported_conditions_mean_what_the_library_s_do(tmp_path):
    """The export restates the vocabulary in Python, so the two are compared on every operator."""
    source = command("export", "aten.*", "--to", "dtensor")
    registrations = "FOUND = {}\ndef strategy(name, dims=(), outputs=None):\n"
    registrations += "    return lambda rules: FOUND.update({name: (rules, dims, outputs)})\n"
    (tmp_path / "all.py").write_text(source.replace("@strategy(", registrations + "@strategy(", 1))
    module = runpy.run_path(str(tmp_path / "all.py"))

    drawn = json.loads(command("discover", "aten.*", "--samples", 8, "--trials", 1, "--json", "-"))
    calls = [
        {key: r[key] for key in ("op", "args", "mesh")} for r in drawn["results"] if "args" in r
    ]
    for call in calls:
        # DTensor knows nothing of a tensor's values.
        for value in call["args"].values():
            for item in value if isinstance(value, list) else [value]:
                if isinstance(item, dict):
                    item.pop("range", None), item.pop("values", None)
    (tmp_path / "calls.json").write_text(json.dumps(calls))
    looked_up = json.loads(command("lookup", "--calls", tmp_path / "calls.json", "--json", "-"))

    compared = 0
    for result in looked_up["results"]:
        rules, dims, count = module["FOUND"][result["op"]]
        _, name, overload = result["op"].split(".")
        schema = getattr(getattr(torch.ops.aten, name), overload)._schema
        values = {p.name: p.default_value for p in schema.arguments}
        values |= {name: as_argument(value) for name, value in result["args"].items()}
        call = module["Call"](schema, dims, values, result["mesh"][0])
        if any(tensor.numel() == 0 for tensor in call.inputs.tensors):
            continue
        outputs = module["outputs_of"](call, count)
        _, *found = module["strategies_of"](call, rules(call), outputs)
        given = {as_strategy_rule(each, sum(map(len, outputs))) for each in found}
        listed = {rule["rule"] for rule in result["rules"]}
        # Lookup leaves out the Partials that an R output implies.
        whole = {rule.split("->")[0] for rule in listed if "R" in rule.split("->")[1]}
        assert {rule for rule in given - listed if rule.split("->")[0] not in whole} == set(), (
            result
        )
        shards_sizes = {"size", "shape", "HxW"} & values.keys()
        # The export has no rule whose inputs are all R, and leaves the combining to lookup.
        kept = {rule for rule in listed if set(rule.split(" ->")[0].split(", ")) != {"R"}}
        wanted = {rule for rule in kept if not (shards_sizes and "S(" in rule)}
        # Nor can a strategy give each rank its own number of groups.
        wanted = {rule for rule in wanted if values.get("groups", 1) == 1 or rule[:4] != "S(1)"}
        assert wanted <= combinations(given | (listed - kept)), result
        compared += len(given)
    assert compared > 3000


def test_jax_reads_every_exported_rule():
    rules = pytest.importorskip("jax._src.custom_partitioning_sharding_rule")
    lines = [line for line in command("export", "--to", "jax").splitlines() if line[:1] == "s"]
    assert len(lines) > 200
    for line in lines:
        call = ast.parse(f"f({line})", mode="eval").body
        arguments = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}
        rules.str_to_sdy_sharding_rule(arguments.pop("sharding_rule"), **arguments)


def test_a_jax_function_is_checked_against_its_sharding_rule():
    jnp = pytest.importorskip("jax.numpy")
    a, b = jnp.ones((4, 6)), jnp.ones((6, 8))
    shardcheck.check(lambda a, b: a @ b, a, b, rule="m k, k n -> m n reduction={k}", trials=16)
    with pytest.raises(shardcheck.Refuted, match="factor j"):
        shardcheck.check(lambda x: jnp.cumsum(x, 1), a, rule="i j -> i j", trials=16)


def test_a_general_rule_is_checked_on_a_function():
    def shift(x, amount):
        return x + amount

    rule = "P(sum) -> P(sum) if amount == 0"
    shardcheck.check(shift, torch.ones(4, 3), 0.0, rule=[rule, "S(d) -> S(d)"])
    with pytest.raises(shardcheck.NotJudged, match="guard"):
        shardcheck.check(shift, torch.ones(4, 3), 1.0, rule=rule)
    with pytest.raises(shardcheck.Refuted):
        shardcheck.check(shift, torch.ones(4, 3), 1.0, rule="P(sum) -> P(sum) if amount >= 0")
