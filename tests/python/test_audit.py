"""`audit` on real DTensor. The tests of particular faults hold for two versions of PyTorch."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import shardcheck

CASES = Path(__file__).parents[1] / "cases"
CUSTOM = Path(__file__).with_name("audited_ops.py")
FAULTS = json.loads((CASES / "dtensor-faults.json").read_text())

pinned_version = pytest.mark.skipif(
    torch.__version__.split("+")[0] not in ("2.14.1", "2.16.0"),
    reason="these faults are those of PyTorch 2.14.1 and 2.16.0",
)
# The cases whose rules PyTorch 2.16 no longer has.
GONE = {"sum-empty-dims", "amax-empty-dims", "var-empty-dims", "add-uint8-wrap"}
GONE |= {"add-negative-alpha-max"}
is_mended = torch.__version__ >= "2.16"
EMPTY_DIMS = [] if is_mended else [r"S -> S.*len\(dim\) == 0"]


def with_verdict(report, verdict):
    rules = (rule for result in report.results for rule in result["rules"])
    return [rule for rule in rules if rule["verdict"] == verdict]


def audit_calls(directory, entries, *flags):
    (directory / "calls.json").write_text(json.dumps(entries))
    return shardcheck.run("audit", "--calls", directory / "calls.json", *flags)


def tensor(*shape):
    return {"shape": shape, "dtype": "float32"}


def test_only_the_wrong_rule_of_a_custom_operator_is_reported(tmp_path):
    flags = ["--import", CUSTOM]
    report = shardcheck.run("audit", "audited.shift", "--samples", "64", "--confirm", *flags)
    (finding,) = with_verdict(report, "refuted")
    assert finding["rule"] == "P(sum) -> P(sum)"
    assert finding["counterexample"]["confirmed"]
    assert "S(0) -> S(0)" in [rule["rule"] for rule in with_verdict(report, "holds")]

    report.save(tmp_path / "audit.json")
    again = shardcheck.run("replay", tmp_path / "audit.json", *flags)
    assert len(with_verdict(again, "refuted")) == 1

    (tmp_path / "script.py").write_text(finding["script"])
    done = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True)
    assert "are not close" in done.stderr
    assert "import shardcheck" not in finding["script"]


def test_the_script_of_a_finding_on_a_norm_partial_shows_the_fault(tmp_path):
    args = {"x": {**tensor(2), "range": [1, 4]}}
    entry = {"op": "audited.bump", "args": args, "placements": "_NormP(2)"}
    (finding,) = with_verdict(audit_calls(tmp_path, [entry], "--import", CUSTOM), "refuted")
    assert finding["rule"] == "_NormP(2) -> _NormP(2)"
    (tmp_path / "script.py").write_text(finding["script"])
    done = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True)
    assert "are not close" in done.stderr


def test_a_right_rule_holds_beside_wrong_ones_of_its_form():
    flags = ["--samples", "200", "--mesh", "2", "--import", CUSTOM]
    report = shardcheck.run("audit", "audited.scan", *flags)
    assert report.rules == ["R -> R", "S(1) -> S(1)"]


def test_an_out_tensor_that_must_be_resized_is_no_finding():
    (result,) = shardcheck.run("audit", "aten.index.Tensor_out", "--samples", "128").results
    shown = [rule["counterexample"] for rule in result["rules"] if rule["verdict"] == "refuted"]
    assert result["tried"] > 0
    assert all(one["args"]["out"]["shape"] == one["expected"][0]["shape"] for one in shown)


def test_no_finding_has_boundaries_that_do_not_ascend():
    report = shardcheck.run("audit", "aten.bucketize.Tensor")
    for rule in with_verdict(report, "refuted"):
        boundaries = np.array(rule["counterexample"]["args"]["boundaries"]["values"], dtype=float)
        assert not (np.diff(boundaries) < 0).any()
    assert with_verdict(report, "holds")


@pytest.mark.parametrize(
    ("op", "args", "placements"),
    [
        ("prims.prod.default", {"inp": tensor(2, 2, 2, 2), "dims": [2, 0, 2]}, "S(3)"),
        ("prims.var.default", {"inp": tensor(2), "dims": [], "correction": 0.0}, "S(0)"),
        (
            "aten.unfold_backward.default",
            {"grad_in": tensor(2), "input_sizes": [], "dim": 0, "size": 6, "step": 2},
            "R",
        ),
        (
            "aten.select_backward.default",
            {"grad_output": tensor(4), "input_sizes": [1, 4, 1], "dim": -1, "index": 0},
            "S(0)",
        ),
        ("aten.view.dtype", {"self": tensor(2), "dtype": "bool"}, "P(min)"),
    ],
)
def test_a_call_without_one_right_result_is_no_finding(tmp_path, op, args, placements):
    entry = {"op": op, "args": args, "mesh": [2], "placements": placements}
    report = audit_calls(tmp_path, [entry])
    assert report.results[0]["tried"] > 0
    assert not with_verdict(report, "refuted")


def test_no_finding_has_a_nan_among_the_shares_of_a_maximum():
    for rule in with_verdict(shardcheck.run("audit", "aten.argmin.default"), "refuted"):
        if rule["rule"].startswith(("P(max)", "P(min)")):
            assert "nan" not in json.dumps(rule["counterexample"]["locals"])


@pytest.mark.parametrize(("mesh", "placements"), [([3], "P(sum)"), ([2, 2], "[P(sum), P(sum)]")])
def test_a_share_that_is_absorbed_as_ranks_add_up_is_no_finding(tmp_path, mesh, placements):
    args = {"self": {**tensor(6, 1), "range": [1e-12, 1e-11]}, "dim": 1}
    entry = {"op": "aten.all.dim", "args": args, "mesh": mesh, "placements": placements}
    report = audit_calls(tmp_path, [entry])
    assert report.results[0]["tried"] > 0
    assert not with_verdict(report, "refuted")


@pinned_version
def test_a_fault_of_dispatch_is_found_among_many_shares(tmp_path):
    entry = {"op": "aten._local_scalar_dense.default", "args": {"self": tensor()}}
    report = audit_calls(tmp_path, [{**entry, "mesh": [8], "placements": "P(sum)"}])
    assert with_verdict(report, "refuted")


def test_sound_rules_hold():
    cases = json.loads((CASES / "dtensor-sound.json").read_text())
    report = shardcheck.run("audit", "--calls", CASES / "dtensor-sound.json")
    found = [[(rule["rule"], rule["verdict"]) for rule in r["rules"]] for r in report.results]
    for case, verdicts in zip(cases, found, strict=True):
        if is_mended and case["id"] in GONE:
            assert {verdict for _, verdict in verdicts} == {"holds"}
        else:
            assert verdicts == [(case["rule"], "holds")]


@pytest.mark.parametrize(
    "op", ["view.default", "embedding.default", "mm.default", "_softmax.default"]
)
def test_local_sizes_masks_and_rounding_raise_no_alarm(op):
    report = shardcheck.run("audit", op, "--samples", "64", "--dtype", "bfloat16")
    assert any("S(" in rule["rule"] for rule in with_verdict(report, "holds"))
    # DTensor really is wrong on views of strided shards and on a reused mask, on gloo too.
    real = {"view.default": "strided", "embedding.default": "before and after another call"}
    whens = [rule["notes"]["when"] for rule in with_verdict(report, "refuted")]
    assert [when for when in whens if op not in real or real[op] not in when] == []


def test_masked_norm_and_strided_outputs_are_judged(tmp_path):
    indices = {"shape": [5], "dtype": "int64", "range": [0, 6]}
    entries = [
        {"op": "embedding", "args": {"weight": tensor(7, 2), "indices": indices}},
        {"op": "linalg_vector_norm", "args": {"self": tensor(5)}},
        {"op": "aten.view.default", "args": {"self": tensor(3, 4), "size": [12]}},
    ]
    held = {
        rule["rule"] for rule in with_verdict(audit_calls(tmp_path, entries).require(), "holds")
    }
    assert {"S(0), R -> P(sum)", "S(0) -> _NormP(2)", "S(1) -> _S(0, 3)"} <= held


def test_recorded_placements_are_judged_with_the_rule_that_they_are_moved_into(tmp_path):
    args = {"self": tensor(4, 6), "mat2": tensor(6, 2)}
    report = audit_calls(tmp_path, [{"op": "mm", "args": args, "placements": "S(1), R"}]).require()
    held = [rule["rule"] for rule in with_verdict(report, "holds")]
    assert held == ["S(1), S(0) -> P(sum)", "S(1), R -> P(sum)"]


@pytest.mark.parametrize(
    ("op", "self", "placements"),
    [
        ("aten.signbit.default", {**tensor(2), "values": [-0.0, 0.0]}, "P(max)"),
        ("aten.prod.default", {"shape": [4], "dtype": "complex64"}, "S(0)"),
    ],
)
def test_what_a_collective_leaves_open_is_no_finding(tmp_path, op, self, placements):
    entry = {"op": op, "args": {"self": self}, "placements": placements}
    assert not with_verdict(audit_calls(tmp_path, [entry]), "refuted")


def test_a_refusal_is_no_finding(tmp_path):
    entry = {"op": "aten.relu_.default", "args": {"self": tensor(4)}, "placements": "P(sum)"}
    (result,) = audit_calls(tmp_path, [entry]).results
    assert not result["rules"]
    assert "refuses" in result["error"]


def test_an_unreadable_dtensor_gets_a_clear_message():
    program = (
        "import torch.distributed.tensor.debug as debug, shardcheck;"
        "del debug._clear_sharding_prop_cache;"
        "shardcheck.run('audit', '--all')"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "InputError: cannot read the DTensor of PyTorch" in done.stderr


@pinned_version
def test_missing_rules_stand_apart_from_faults(tmp_path):
    report = audit_calls(
        tmp_path, [{"op": "aten.tril.default", "args": {"self": tensor(4, 3, 3)}}], "--missing"
    )
    assert "S(0) -> S(0)" in [rule["rule"] for rule in report.require().results[0]["missing"]]


@pinned_version
@pytest.mark.parametrize("seed", range(3))
def test_a_rule_that_is_false_for_a_mean_never_holds(seed):
    flags = ["--samples", "200", "--seed", str(seed)]
    report = shardcheck.run("audit", "aten.mse_loss_backward.default", *flags)
    assert "R, R, R -> R" in report
    # The mean divides by the number of elements that a rank has of `self`, the second input.
    assert not [rule for rule in report.rules if re.match(r"(R|S\(.\)), S", rule)]


@pinned_version
def test_no_rule_holds_of_an_operator_that_dtensor_does_not_run(tmp_path):
    op = "aten.__lshift__.Scalar"
    args = {"self": {"shape": [4, 4], "dtype": "int64"}, "other": 1}
    pinned = audit_calls(tmp_path, [{"op": op, "args": args}])
    for report in (pinned, shardcheck.run("audit", op, "--samples", "200")):
        assert with_verdict(report, "refuted")
        assert not with_verdict(report, "holds")


@pinned_version
def test_each_known_fault_is_refuted_on_its_own_call():
    report = shardcheck.run("audit", "--calls", CASES / "dtensor-faults.json")
    for case, result in zip(FAULTS, report.results, strict=True):
        refuted = [rule["rule"] for rule in result["rules"] if rule["verdict"] == "refuted"]
        assert (case["rule"] in refuted) != (is_mended and case["id"] in GONE), case["id"]


@pinned_version
@pytest.mark.parametrize(
    ("op", "samples", "faults"),
    [
        ("threshold.default", 128, [r"values: P\(max\) -> P\(max\).*value > threshold"]),
        ("sum.dim_IntList", 128, ["dtype is", "self is bool", *EMPTY_DIMS]),
        ("fill_.Scalar", 128, [r"values: P\(sum\) -> P\(sum\)"]),
        ("mse_loss_backward.default", 256, ["values: R, S, S -> S"]),
        ("to.dtype", 128, [r"values: P\(sum\) -> P\(sum\).*inference_mode"]),
        ("neg.default", 128, [r"P\(max\) -> P\(min\).*uint8"]),
        ("gather.default", 128, ["values: S, S -> S"]),
        ("mse_loss.default", 128, [r"values: S, S -> P\(avg\)"]),
        ("mean.dtype_out", 128, [r"values: S -> P\(avg\)"]),
        ("convolution.default", 128, [r"values: P\(sum\), R -> R"]),
        ("copy_.default", 1000, [r"values: P\(sum\), R -> P\(sum\)"]),
        ("argmax.default", 1000, ["values: S -> R"]),
        ("_fft_r2c.default", 128, [r"shape or dtype: P\(max\) -> P\(max\)"]),
        ("topk.default", 128, ["stale cache.*with another k"]),
    ],
)
def test_each_known_cause_is_found_from_the_operator_s_name(op, samples, faults):
    report = shardcheck.run("audit", f"aten.{op}", "--samples", str(samples))
    found = [f"{rule['kind']} {rule.get('notes')}" for rule in with_verdict(report, "refuted")]
    for fault in faults:
        assert any(re.search(fault, text) for text in found), found


def audit(*words):
    return shardcheck.run("audit", *words)


def test_a_cast_inside_a_custom_operator_is_no_finding():
    report = audit("audited.rounded", "--import", str(CUSTOM), "--dtype", "float32")
    assert not with_verdict(report, "refuted")
    assert "P(sum) -> P(sum)" in [rule["rule"] for rule in with_verdict(report, "holds")]
    assert report.results[0]["set_aside"]["rounding"] > 0


def test_integers_divided_into_float64_are_judged_as_float32():
    report = shardcheck.check(
        "aten.div.out",
        torch.empty(4, dtype=torch.int64),
        shardcheck.within(torch.empty(4, dtype=torch.int64), 1, 9),
        out=torch.empty(4, dtype=torch.float64),
        rule="P(sum), R, R -> P(sum)",
    )
    assert report.results[0]["rules"][0]["set_aside"]["rounding"] > 0


@pinned_version
def test_a_finding_s_error_is_plain_to_see():
    examples = [
        rule["counterexample"] for rule in with_verdict(audit("view_copy.dtype"), "refuted")
    ]
    wrong_values = [example for example in examples if example["reason"] == "values"]
    assert wrong_values
    for example in wrong_values:
        actual, expected = (
            np.array(example[side][0]["values"], dtype=float) for side in ("actual", "expected")
        )
        assert not np.allclose(actual, expected, rtol=1e-3, atol=1e-3)


@pytest.mark.skipif(is_mended, reason="PyTorch 2.16 has mended it")
@pinned_version
def test_a_misshapen_shard_is_found_whichever_values_come_first(tmp_path):
    entries = [fault for fault in FAULTS if fault["id"] == "amax-empty-dims"]
    for seed in range(8):
        assert with_verdict(audit_calls(tmp_path, entries, "--seed", str(seed)), "refuted")
