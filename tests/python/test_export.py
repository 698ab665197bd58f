"""Exported rules work in the systems that they are written for."""

import ast
import json
import os
import random
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch.distributed.tensor import Partial, Replicate, Shard

import shardcheck
from export_calls import torch_values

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


def run(*args, cwd=None, status=0):
    line = [sys.executable, *map(str, args)]
    done = subprocess.run(line, cwd=cwd, capture_output=True, text=True, timeout=600)
    assert done.returncode == status, done.stdout[-3000:] + done.stderr[-3000:]
    return done


def command(*args, **options):
    return run("-m", "shardcheck", *args, **options).stdout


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


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    """A folder with the whole library's export, and drawn calls of each of ATen's operators."""
    folder = tmp_path_factory.mktemp("library")
    command("export", "--to", "dtensor", "--output", folder / "library.py")
    drawn = json.loads(command("discover", "aten.*", "--samples", 8, "--trials", 1, "--json", "-"))
    calls = [
        {key: r[key] for key in ("op", "args", "mesh")} for r in drawn["results"] if "args" in r
    ]
    (folder / "calls.json").write_text(json.dumps(calls))
    return folder


def placements_in(side):
    def placement(text):
        if text == "R":
            return Replicate()
        return Shard(int(text[2:-1])) if text[0] == "S" else Partial(text[2:-1])

    return tuple(placement(text) for text in side.split(", ") if text)


def with_odd_scalars(call):
    """Its floats become ones that a kernel may round to 0 or to infinity."""
    for scale in (1e-50, 1e-9, 1e6, 1e50):
        args = {k: v * scale if isinstance(v, float) else v for k, v in call["args"].items()}
        if args != call["args"]:
            yield call | {"args": args}


def test_exported_conditions_mean_what_the_library_s_do(library):
    """The export restates the language in Python, so the two are compared on every operator."""
    registrations = "FOUND = {}\ndef strategy(name, dims=(), optional=False):\n"
    registrations += "    return lambda rules: FOUND.update({name: (rules, dims)})\n"
    source = (library / "library.py").read_text()
    (library / "all.py").write_text(source.replace("@strategy(", registrations + "@strategy(", 1))
    module = runpy.run_path(str(library / "all.py"))

    calls = json.loads((library / "calls.json").read_text())
    for call in calls:
        # DTensor knows nothing of a tensor's values.
        for item in module["leaves"](list(call["args"].values())):
            if isinstance(item, dict):
                item.pop("range", None), item.pop("values", None), item.pop("also", None)
    calls += [odd for call in calls for odd in with_odd_scalars(call)]
    (library / "plain.json").write_text(json.dumps(calls))
    looked_up = json.loads(command("lookup", "--calls", library / "plain.json", "--json", "-"))

    compared, draw, whole = 0, random.Random(0), Replicate()
    for result in looked_up["results"]:
        rules, dims = module["FOUND"][result["op"]]
        op, values = torch_values(result, lambda shape, dtype, _: module["Tensor"](shape, dtype))
        call = module["Call"](op._schema, dims, values, result["mesh"][0])
        listed = {tuple(map(placements_in, r["rule"].split(" -> "))) for r in result["rules"]}
        if not listed or any(0 in tensor.shape for tensor in call.tensors):
            continue
        count = len(next(iter(listed))[1])
        # A strategy cannot give each rank its own sizes, or its own number of groups.
        has_sizes = {"size", "shape", "HxW"} & values.keys() or values.get("groups", 1) > 1
        wanted = sorted({inputs for inputs, _ in listed if set(inputs) != {whole}}, key=repr)
        others = [
            [draw.choice(module["anything"](call.inputs, t)) for t in call.tensors]
            for _ in range(4)
        ]
        for given in [*draw.sample(wanted, min(len(wanted), 16)), *others]:
            _, *found = module["strategies_of"](call, rules(call), count, given)
            for inputs, outputs in found:
                # Lookup leaves out the Partials that an R output implies.
                assert any(
                    all(
                        a == b or (b == whole and a.is_partial())
                        for a, b in zip(outputs, other, strict=True)
                    )
                    for left, other in listed
                    if left == inputs
                ), (inputs, outputs, result)
            if given in wanted and not (has_sizes and any(p.is_shard() for p in given)):
                assert given in [inputs for inputs, _ in found], (given, result)
                compared += 1
    assert compared > 3000


def test_importing_the_library_makes_no_call_fail_or_communicate_more(library):
    script = Path(__file__).with_name("export_calls.py")
    outcomes = json.loads(run(script, library, 200).stdout)
    worked = {call: pair for call, pair in outcomes.items() if isinstance(pair[0], int)}
    assert {c: (a, b) for c, (a, b) in worked.items() if isinstance(b, str) or b > a} == {}
    assert len(worked) > 150
    assert [call for call in outcomes if call.startswith("program") and call not in worked] == []
    assert any(after < before for before, after in worked.values())


def audit_of(op, *flags, status, cwd):
    imports = ["--import", "strategies.py", "--samples", 64, "--mesh", 2, "--json", "-"]
    command("export", op, "--to", "dtensor", "--output", "strategies.py", *flags, cwd=cwd)
    report = json.loads(command("audit", op, *imports, cwd=cwd, status=status))
    return {rule["verdict"] for result in report["results"] for rule in result["rules"]}


@pytest.mark.parametrize("op", ["mse_loss_backward.default", "convolution.default"])
def test_replacing_mends_a_wrong_rule_or_handler_of_dtensor_s(op, tmp_path):
    assert audit_of(op, "--replace", status=0, cwd=tmp_path) == {"holds"}


EXAMPLES = """
import torch, shardcheck
from torch import Tensor

@torch.library.custom_op("own::rare", mutates_args=())
def rare(x: Tensor, salt: int, dtype: torch.dtype = torch.float32) -> Tensor:
    return x * 2 if salt == 7 else x.flatten().cumsum(0).view(x.shape).sin()

@torch.library.custom_op("own::none", mutates_args=())
def none(x: Tensor) -> Tensor:
    return x.flatten().cumsum(0).view(x.shape).sin()

@torch.library.custom_op("own::accumulate", mutates_args=("total",))
def accumulate(total: Tensor, parts: list[Tensor]) -> None:
    for part in parts:
        total.add_(part)

@torch.library.custom_op("own::copies", mutates_args=())
def copies(x: Tensor, unread: Tensor, count: int) -> list[Tensor]:
    return [x.clone() for _ in range(count)]

rare.register_fake(lambda x, salt, dtype=torch.float32: torch.empty_like(x))
copies.register_fake(lambda x, unread, count: [torch.empty_like(x) for _ in range(count)])
shardcheck.example(rare, torch.empty(4, 6), 7)
shardcheck.example(none, torch.empty(4, 6))
"""

OWN_RULES = """
own.rare
  S(0) -> S(0) if salt == 7 and dtype is float32
own.accumulate
  S(d)... -> S(d)
  P(sum)... -> P(sum)
own.copies
  S(d), R -> S(d)...
  R, P(any) -> R...
"""

RARE_CALL = {"op": "own.rare", "args": {"x": {"shape": [4, 6], "dtype": "float32"}, "salt": 7}}

FAKE_RANKS = """
import sys
sys.path.append({folder!r})
import torch
from export_calls import P, R, S, _StridedShard, collectives, meshes, placed
import own, strategies
line, grid = meshes()
"""


def run_on_fake_ranks(folder, code):
    run("-c", FAKE_RANKS.format(folder=str(Path(__file__).parent)) + code, cwd=folder)


def export_own(folder, *args, status=0):
    (folder / "own.py").write_text(EXAMPLES)
    flags = ["--import", "own.py", "--output", "strategies.py", "--samples", 2]
    done = run("-m", "shardcheck", "export", *args, *flags, cwd=folder, status=status)
    return done.stderr, (folder / "strategies.py").read_text()


def test_strategies_take_lists_written_tensors_and_any_placement(tmp_path):
    (tmp_path / "own.rules").write_text(OWN_RULES)
    errors, text = export_own(tmp_path, "--rules", "own.rules", "--to", "dtensor")
    note = "S(1) -> S(1) holds on x=float32[4, 6], salt=7 with 2 ranks, and is left out"
    assert note in errors
    assert note in text
    assert "S(0) -> S(0) holds" not in errors
    code = """
x, partial = placed(grid, (5, 6), S(0), S(1)), placed(grid, (5, 6), P(), S(1))
assert collectives(lambda: own.accumulate(x, [x, x])) == 0
assert collectives(lambda: own.accumulate(partial, [partial])) == 0
assert collectives(lambda: own.accumulate(x, [partial])) == 1
assert isinstance(collectives(lambda: own.accumulate(placed(line, (4,), P("max")), [])), str)
unread = placed(grid, (3,), P("max"), R)
assert collectives(lambda: own.copies(x, unread, 3)) == 0
assert [y.placements for y in own.copies(x, unread, 1)] == [x.placements]
assert own.rare(placed(line, (4, 6), S(0)), 7).placements == (S(0),)
assert own.rare(placed(line, (4, 6), S(0)), 8).placements == (R,)
strided = placed(grid, (8, 6), _StridedShard(0, split_factor=2), S(0))
assert own.rare(strided, 7).placements == (R, R)
"""
    run_on_fake_ranks(tmp_path, code)


def test_an_example_s_rules_are_exported_if_only_for_that_call(tmp_path):
    (tmp_path / "calls.json").write_text(json.dumps([RARE_CALL]))
    errors, text = export_own(tmp_path, "--calls", "calls.json", "--to", "dtensor")
    assert all(f"# Note: {line.split('default: ')[1]}." in text for line in errors.splitlines())
    code = """
for placement in (S(0), S(1), P()):
    assert own.rare(placed(line, (4, 6), placement), 7).placements == (placement,)
    assert own.rare(placed(line, (4, 6), placement), 8).placements == (R,)
"""
    run_on_fake_ranks(tmp_path, code)


@pytest.mark.parametrize(
    ("target", "note"), [("dtensor", "no rule that can be exported"), ("jax", "no factor can be")]
)
def test_an_empty_export_says_so_and_fails(target, note, tmp_path):
    errors, text = export_own(tmp_path, "own.none", "--to", target, status=3)
    assert note in errors
    assert note in text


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
