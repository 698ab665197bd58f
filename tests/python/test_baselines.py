"""`audit` as a gate: what it judges on a small budget, and what a baseline excuses."""

import functools
import json
import subprocess
import sys

import pytest
import torch
from torch import Tensor
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard
from torch.distributed.tensor._ops import utils
from torch.distributed.tensor.experimental import register_sharding

import shardcheck
from shardcheck.dtensor.provenance import stock_digest

registered = []
flaws = set()


@torch.library.custom_op("gated::scan", mutates_args=())
def scan(x: Tensor, twice: bool = False) -> Tensor:
    if x.ndim != 3:
        raise ValueError("three dimensions only")
    is_flawed = ("twice" in flaws and twice) or ("float64" in flaws and x.dtype == torch.float64)
    return (x.flip(1) if is_flawed else x).relu().cumsum(0).cumsum(2).to(x.dtype)


@scan.register_fake
def _(x, twice=False):
    return torch.empty_like(x)


@register_sharding(torch.ops.gated.scan.default)
def _(x, *twice):
    return [([p], [p, *[None] * len(twice)]) for p in (Replicate(), *registered)]


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flaws.clear()


def run(*args):
    return shardcheck.run(*map(str, args))


def audit(placements, *flags, samples=100):
    registered[:] = placements
    return run("audit", "gated.scan", "--samples", samples, *flags)


def verdicts(report):
    return {rule["rule"]: rule["verdict"] for result in report.results for rule in result["rules"]}


@pytest.mark.parametrize("seed", range(4))
def test_every_registered_rule_is_judged_on_any_budget(seed):
    report = audit([*map(Shard, range(3)), Partial()], "--seed", seed, samples=1)
    assert verdicts(report) == {
        "R -> R": "holds",
        "S(0) -> S(0)": "refuted",
        "S(1) -> S(1)": "holds",
        "S(2) -> S(2)": "refuted",
        "P(sum) -> P(sum)": "refuted",
    }


def test_a_second_wrong_rule_of_the_same_form_is_new():
    audit([Shard(0), Shard(1)]).save("known.json")
    report = audit([Shard(0), Shard(1), Shard(2)], "--baseline", "known.json")
    with pytest.raises(shardcheck.Refuted):
        report.require()
    assert "new    gated.scan.default: S(2) -> S(2)" in str(report)
    assert "1 new finding, 1 known" in str(report)


@pytest.mark.parametrize("seed", [0, 1])
def test_a_second_cause_under_the_same_rule_is_new(seed):
    flaws.add("twice")
    audit([Shard(1)], samples=300).save("known.json")
    flaws.add("float64")
    assert "1 new finding, 1 known" in str(
        audit([Shard(1)], "--seed", seed, "--baseline", "known.json", samples=300)
    )


@pytest.mark.parametrize("seed", range(1, 4))
def test_another_seed_finds_nothing_new_in_a_users_rules(seed):
    placements = [*map(Shard, range(3)), Partial()]
    audit(placements).save("known.json")
    assert "0 new findings" in str(audit(placements, "--seed", seed, "--baseline", "known.json"))


def test_what_a_seed_missed_in_the_same_pytorch_is_not_new():
    command = ("audit", "aten.fill_.Scalar", "--samples", 32)
    run(*command).save("known.json")
    with open("known.json") as file:
        known = json.load(file)
    known["results"][0]["rules"].clear()
    with open("known.json", "w") as file:
        json.dump(known, file)

    report = run(*command, "--seed", 1, "--baseline", "known.json").require()
    assert "that the baseline's seed missed" in str(report)
    for flags in ([], ["--seed", 1, "--mesh", 3]):
        with pytest.raises(shardcheck.Refuted):
            run(*command, *flags, "--baseline", "known.json").require()


def test_only_pytorchs_own_code_has_a_digest(monkeypatch):
    relu = torch.ops.aten.relu.default
    assert stock_digest(relu)
    assert not stock_digest(torch.ops.gated.scan.default)

    decomposed = torch.ops.aten.relu6.default
    assert stock_digest(decomposed)

    with monkeypatch.context() as patch:
        strategies = DTensor._op_dispatcher.sharding_propagator.op_strategy_funcs
        patch.setitem(strategies, relu, functools.partial(utils.prod, lambda: None))
        assert not stock_digest(relu)
        assert not stock_digest(decomposed)
        assert stock_digest(torch.ops.aten.neg.default)

    monkeypatch.setattr(utils, "prod", functools.wraps(utils.prod)(lambda sizes: 1))
    assert not stock_digest(relu)


def test_a_report_does_not_overwrite_an_imported_module(tmp_path, monkeypatch):
    source = tmp_path / "src" / "gated_package" / "ops.py"
    source.parent.mkdir(parents=True)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "src"), prepend=":")
    source.write_text("import torch\n")
    command = ["discover", "mm", "--import", "gated_package.ops", "--junit", source]
    done = subprocess.run([sys.executable, "-m", "shardcheck", *command], capture_output=True)
    assert b"would overwrite the input" in done.stderr
    assert source.read_text() == "import torch\n"


def test_a_rule_that_dtensor_would_ignore_does_not_pass(tmp_path):
    (tmp_path / "override.py").write_text(
        "import torch\n"
        "from torch.distributed.tensor.experimental import register_sharding\n"
        "register_sharding(torch.ops.aten.clamp.default)(lambda *args: [])\n"
    )
    command = ["audit", "aten.clamp.default", "--import", "override.py"]
    done = subprocess.run([sys.executable, "-m", "shardcheck", *command], capture_output=True)
    assert done.returncode == 3
    assert b"never uses the rules" in done.stdout


def test_a_fault_from_some_number_of_dimensions_on_is_one_cause():
    @torch.library.custom_op("gated::flip_batches", mutates_args=())
    def flip_batches(x: Tensor) -> Tensor:
        return x.flip(0) if x.ndim >= 3 else x.clone()

    flip_batches.register_fake(lambda x: torch.empty_like(x))
    register_sharding(torch.ops.gated.flip_batches.default)(
        lambda x: [([p], [p]) for p in (Replicate(), Shard(0))[: x.ndim + 1]]
    )
    (result,) = run("audit", "gated.flip_batches", "--samples", 8).results
    found = [rule["notes"]["when"] for rule in result["rules"] if rule["verdict"] == "refuted"]
    assert found == ["ndim(x) > 2"]


def test_an_operator_that_cannot_be_judged_has_an_error_and_no_rules():
    (result,) = run("audit", "aten.nonzero_static.out", "--samples", 8).results
    assert "neither a rule nor a decomposition" in result["error"]
    assert result["rules"] == []
