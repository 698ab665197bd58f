"""Programs around an operator, and `audit redistribute`, on real DTensor."""

import json
import shlex
import subprocess
import sys

import pytest
import torch

import shardcheck
from shardcheck._core import Case, Placement, Reduction, parse_args
from shardcheck.dtensor.operators import audited_operators, leading_operators, system_for
from shardcheck.dtensor.programs.helpers import repeats
from shardcheck.dtensor.programs.steps import STEPS
from shardcheck.pytorch.operators import TorchOperator

known_version = pytest.mark.skipif(
    torch.__version__.split("+")[0] not in ("2.14.1", "2.16.0"),
    reason="these faults are those of PyTorch 2.14.1 and 2.16.0",
)


def tensor(*shape):
    return {"shape": shape, "dtype": "float32"}


def entry(op, placements, steps="", mesh=(2,), **args):
    fields = {"op": op, "args": args, "placements": placements, "mesh": mesh}
    return fields | ({"program_steps": steps} if steps else {})


def layout(placements, steps="", shape=(4,), mesh=(2,), via="redistribute"):
    both = tensor(*shape)
    return entry("redistribute", placements, steps, mesh, self=both, like=both, via=via)


def audit(directory, entries, *flags):
    (directory / "calls.json").write_text(json.dumps(entries))
    return shardcheck.run("audit", "--calls", directory / "calls.json", *flags)


def findings(*results):
    return [rule for result in results for rule in result["rules"] if rule["verdict"] == "refuted"]


INDICES = {"shape": [4], "dtype": "int64", "range": [0, 3]}
NORM = {"weight": None, "bias": None, "training": True, "momentum": 0.5, "eps": 1e-5}
STATISTICS = {"running_mean": tensor(2), "running_var": tensor(2)}
SOFTMAX = {"self": tensor(2, 4), "dim": 1, "half_to_float": False}
DROPOUT = {"input": tensor(4), "p": 0.5, "train": True}
FAULTS = {
    "lost write: write": entry("slice.Tensor", "S(0)", "write", self=tensor(4), end=2),
    "lost write: x1": entry(
        "native_batch_norm.default", "S(1), R, R", input=tensor(3, 2), **STATISTICS, **NORM
    ),
    "wrong values: y": entry("_local_scalar_dense", "P(sum)", self=tensor()),
    "wrong values: reuse": entry(
        "embedding.default", "S(0), R", "reuse", weight=tensor(4, 2), indices=INDICES
    ),
    "wrong values: redraw": entry("native_dropout.default", "S(0)", "redraw", **DROPOUT),
    "wrong values: sub_mesh": entry(
        "equal", "S(0), S(0)", "sub_mesh, alike:1", self=tensor(2), other=tensor(2)
    ),
    "wrong on non-finite inputs: nan": entry("max.default", "S(0)", "nan", self=tensor(4)),
    "wrong shape or dtype: strides(y)": entry("t_", "R", self=tensor(2, 2)),
    "wrong shape or dtype: empty_out": entry(
        "neg.out", "S(0), S(0)", "empty_out:1", self=tensor(4), out=tensor(4)
    ),
    "wrong gradient: saved locally": entry("neg_", "S(0)", "saved locally", self=tensor(4)),
    "wrong gradient: loss_parallel, backward": entry(
        "_log_softmax.default", "S(1)", "loss_parallel, backward", **SOFTMAX
    ),
    "wrong gradient: backward twice_with_another": layout(
        "S(0), S(0)", "backward twice_with_another"
    ),
    "wrong gradient: backward second_order": layout(
        "R, R", "backward second_order", via="to_local"
    ),
    "wrong gradient: backward": layout("S(0), R", "backward", via="from_local avg"),
    "wrong values: reversed_mesh": layout("S(0), R", "reversed_mesh"),
    "wrong values: flattened_mesh": layout(
        "[S(0), S(0)], [R, R]", "flattened_mesh", (6,), mesh=(2, 2)
    ),
    "wrong values: R, P(sum) -> P(sum)": layout("R, P(sum)", via="ones"),
}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return audit(tmp_path_factory.mktemp("faults"), list(FAULTS.values()), "--confirm")


@known_version
@pytest.mark.parametrize("kind", FAULTS)
def test_each_known_fault_is_found_in_its_program_and_confirmed(report, kind):
    (finding,) = findings(report.results[list(FAULTS).index(kind)])
    assert finding["kind"].startswith(kind)
    assert finding["counterexample"]["confirmed"]
    assert ("program" in finding["counterexample"]) == ("->" not in kind)
    assert finding["notes"]["when"]
    assert ".py:" in finding["notes"]["decided by"]


@known_version
def test_programs_are_replayed_from_a_report(report, tmp_path):
    report.save(tmp_path / "audit.json")
    assert len(findings(*shardcheck.run("replay", tmp_path / "audit.json").results)) == len(FAULTS)


@known_version
def test_a_program_is_replayed_by_its_printed_command(tmp_path):
    printed = str(audit(tmp_path, [FAULTS["lost write: write"]]))
    (command,) = (line for line in printed.splitlines() if "shardcheck replay" in line)
    assert findings(*shardcheck.run(*shlex.split(command)[2:]).results)


def run_script(directory, text):
    (directory / "script.py").write_text(text)
    return subprocess.run([sys.executable, directory / "script.py"], capture_output=True, text=True)


@known_version
def test_a_script_fails_exactly_while_the_fault_is_there(report, tmp_path):
    (finding,) = findings(report.results[list(FAULTS).index("wrong gradient: backward")])
    script = finding["script"]
    assert "shardcheck" not in script
    assert "are not close" in run_script(tmp_path, script).stderr
    # With sums in place of means, DTensor is right.
    assert run_script(tmp_path, script.replace("x0, 'avg'", "x0, 'sum'")).returncode == 0


@known_version
@pytest.mark.parametrize(
    ("op", "kind"),
    [
        ("aten.select.int", "lost write"),
        ("aten._local_scalar_dense.default", "wrong values"),
        ("aten.embedding.default", "wrong values: reuse"),
        ("aten.ones.default", "wrong values: R, P(sum)"),
    ],
)
def test_a_program_is_found_from_the_operator_s_name(op, kind):
    found = findings(*shardcheck.run("audit", op).results)
    assert any(finding["kind"].startswith(kind) for finding in found)


@known_version
def test_a_view_of_a_strided_shard_is_found_from_the_operator_s_name():
    found = findings(*shardcheck.run("audit", "aten.view.default").results)
    assert any(f["kind"].startswith("wrong values") and "_S(" in f["rule"] for f in found)


def test_redistribute_is_right_between_plain_layouts_and_may_be_listed_among_operators():
    flags = ["--samples", "64", "--mesh", "2", "--dtype", "float32"]
    report = shardcheck.run("audit", "redistribute", "aten.mm.default", *flags)
    assert [result["op"] for result in report.results] == ["redistribute", "aten.mm.default"]
    assert report.results[0]["tried"] > 100
    wrong = [finding["counterexample"] for finding in findings(report.results[0])]
    assert all("program" in example or "via" in example["args"] for example in wrong)


@pytest.mark.parametrize("placement", [Placement.shard(0), Placement.partial(Reduction.sum)])
def test_no_step_raises_an_alarm_about_a_sound_operator(tmp_path, placement):
    args = {"self": tensor(8, 8), "mat2": tensor(8, 8)}
    call = TorchOperator("aten.mm.default").schema.bind(parse_args(json.dumps(args), "mm"))
    placed = Case(call, (2,), [(placement,), (Placement.replicate(),)])
    steps = [offer.step for offer in system_for("aten.mm.default").steps(placed)]
    entries = [
        entry("mm.default", f"{placement}, R", f"{s.name}:{s.tensor}", **args) for s in steps
    ]
    report = audit(tmp_path, entries, "--trials", "4")
    assert not findings(*report.results)
    assert sum(bool(result["rules"]) for result in report.results) > len(STEPS) / 2


def test_no_step_is_offered_that_has_a_kernel_read_what_it_writes():
    args = json.dumps({"self": tensor(2, 2), "mat1": tensor(2, 2), "mat2": tensor(2, 2)})
    call = TorchOperator("aten.addmm_.default").schema.bind(parse_args(args, "addmm_"))
    offers = system_for("aten.addmm_.default").steps(Case(call, (2,), [(Placement.shard(0),)] * 3))
    assert {"saved", "same", "feed"} & {offer.step.name for offer in offers} == {"saved"}


def test_no_step_goes_on_with_an_empty_tensor(tmp_path):
    args = {"self": tensor(4, 4), "split_sizes": [0, 4]}
    (result,) = audit(tmp_path, [entry("split_with_sizes", "S(1)", "flatten, sum", **args)]).results
    assert "empty tensor" in result["error"]


def test_a_cross_entropy_in_loss_parallel_is_right(tmp_path):
    args = {"self": tensor(4, 4), "target": INDICES, "weight": None, "reduction": 1}
    steps = "parallel_cross_entropy, backward"
    call = entry("nll_loss_forward.default", "S(1), R", steps, **args, ignore_index=-100)
    assert audit(tmp_path, [call]).require().rules == ["S(1), R -> _"]


@known_version
def test_the_fault_of_another_step_is_not_listed_under_the_operator(tmp_path):
    call = entry("relu.default", "S(0)", "slice, write", self=tensor(4))
    (result,) = audit(tmp_path, [call]).results
    assert not findings(result)
    assert result["set_aside"]["other_step"] == 1


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ("wirte", "no program has the step 'wirte'"),
        ("transposed:3", "a tensor that the call lacks"),
    ],
)
def test_a_step_that_cannot_be_is_named(tmp_path, steps, message):
    with pytest.raises(shardcheck.InputError, match=message):
        audit(tmp_path, [entry("relu.default", "S(0)", steps, self=tensor(4, 4))])


def test_only_elements_that_vary_count_as_repeated():
    draws = torch.rand(64, 6, generator=torch.Generator().manual_seed(0)) < 0.5
    assert not repeats(list(draws))
    assert not repeats(list(torch.cat([draws, torch.ones(64, 2)], 1)))
    assert repeats(list(torch.cat([draws, draws[:, :1]], 1)))


def test_all_searches_each_function_s_first_operator_deeply():
    leading = set(leading_operators())
    assert {"redistribute", "aten.view.default", "aten.embedding.default"} <= leading
    assert leading <= set(audited_operators())
    assert len(leading) < len(audited_operators()) / 5
