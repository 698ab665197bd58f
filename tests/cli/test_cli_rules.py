"""General rules from the command line: discover, check, lookup and export."""

import itertools
import json
import re
from pathlib import Path

import pytest

from cli_support import CASES, ROOT, load, refusal, report, rule_sets, run, save, tensor, verdicts


def general_rules(op):
    return [rule["rule"] for rule in report("discover", op)["results"][0]["general_rules"]]


@pytest.mark.parametrize(
    ("op", "placements", "condition"),
    [
        ("mean.dim", "S(d) -> P(avg)", r"even\(self, d\)"),
        ("mul.Scalar", "P(k) -> P(k) for k in min, max", "other >=? 0"),
        ("add.Tensor", "R, P(k) -> P(opposite(k)) for k in min, max", "alpha <=? 0"),
        ("constant_pad_nd", "P(sum) -> P(sum)", "value == 0"),
        ("threshold", "P(k) -> P(k) for k in min, max", "value <= threshold"),
    ],
)
def test_discover_finds_a_condition_that_the_rule_needs(op, placements, condition):
    found = general_rules(op)
    [rule, *_] = [r for r in found if r.startswith(placements) and re.search(condition, r)]
    others = [
        part for part in rule.split(" if ")[1].split(" and ") if not re.match(condition, part)
    ]
    weaker = f"{placements} if {' and '.join(others)}" if others else placements
    assert verdicts(report("check", "--op", op, "--rule", weaker, status=1)) == ["refuted"]


def test_discover_shows_what_no_general_rule_explains():
    document = report("discover", "cat", "--mesh", "2,2x2", "--samples", "12")
    flags = {
        (len(result["mesh"]), rule.get("explained", False))
        for result in document["results"]
        for rule in result["rules"]
    }
    assert {(1, True), (2, False)} <= flags
    assert (
        "and for (tensors=" in run("discover", "cat", "--mesh", "2,2x2", "--samples", "12").stdout
    )


def test_a_rules_file_gets_a_verdict_for_each_rule_and_its_counterexamples_replay():
    Path("my.rules").write_text(
        "aten.mean.dim\n  S(d) -> S(kept(d)) if d not in dim\n  S(d) -> P(avg) if d in dim\n"
    )
    document = report("check", "my.rules", status=1)
    assert verdicts(document) == ["holds", "refuted"]
    assert verdicts(report("replay", save("report.json", document), status=1)) == ["refuted"]


def test_a_guard_that_no_call_satisfies_is_inconclusive():
    rule = "S(d) -> S(d) if ndim(self) < 0"
    assert verdicts(report("check", "--op", "neg", "--rule", rule, status=3)) == ["inconclusive"]


def test_a_general_rule_is_judged_on_a_pinned_call():
    def judge(rows, status):
        args = f'{{"self": {{"shape": [{rows}, 3], "dtype": "float32"}}, "dim": [0]}}'
        rule = "S(d) -> P(avg) if d in dim"
        run("check", "--op", "mean.dim", "--args", args, "--rule", rule, status=status)

    judge(4, 0)
    judge(5, 1)


def test_bad_rules_are_refused_with_their_position():
    Path("my.rules").write_text("aten.neg.default\n\n  S(d) -> S(d) if dmi == 0\n")
    assert "my.rules:3:19: aten.neg.default has no argument 'dmi'" in refusal("check", "my.rules")
    Path("my.rules").write_text("# nothing yet\n")
    assert "holds no rules" in refusal("check", "my.rules")
    assert "column 12" in refusal("check", "--op", "neg", "--rule", "S(d) -> S(d ")
    assert "factors" in refusal("check", "--op", "neg", "--rule", "foo -> bar")


def test_lookup_gives_exactly_the_expected_rules_of_everyday_calls():
    cases = load(CASES / "discover.json")
    document = report("lookup", "--calls", CASES / "discover.json")
    assert rule_sets(document) == [set(case["rules"]) for case in cases]
    assert set(verdicts(document)) == {"holds"}


def test_lookup_gives_no_false_rule_on_the_calls_that_catch_tempting_ones():
    calls = CASES / "lookup-calls.json"
    given = report("lookup", "--calls", calls)["results"]
    claims = [
        {**call, "rule": rule["rule"]}
        for call, result in zip(load(calls), given, strict=True)
        for rule in result["rules"][:40]
    ]
    judged = json.loads(
        run("check", save("claims.json", claims), "--json", "-", status=None).stdout
    )
    assert len(claims) > 1000
    assert "refuted" not in verdicts(judged)


def test_lookup_gives_none_of_the_rules_that_a_quirk_of_the_kernel_makes_false():
    traps = CASES / "lookup-traps.json"
    for call, given in zip(load(traps), rule_sets(report("lookup", "--calls", traps)), strict=True):
        assert not given & set(call["false_rules"]), call


def test_lookup_takes_real_sizes_and_discover_refuses_them():
    flat = {"op": "mean.default", "args": {"self": tensor(7 * 10**9)}, "mesh": [8]}
    calls = save("calls.json", [flat, {**flat, "mesh": [3]}])
    even, uneven = rule_sets(report("lookup", "--calls", calls))
    assert even - uneven == {"S(0) -> P(avg)"}
    assert "too large" in refusal("discover", "--calls", calls)


def test_a_long_product_gets_no_rule_that_only_zero_and_infinity_satisfy():
    call = {"op": "prod.default", "args": {"self": tensor(40, 50)}, "mesh": [2]}
    assert rule_sets(report("discover", "--calls", save("calls.json", [call]))) == [set()]


def test_no_share_wraps_around_at_the_end_of_int64():
    args = {"self": {"shape": [2], "dtype": "int64", "values": [2**63 - 1, 5]}}
    claim = {"op": "abs", "args": args, "mesh": [2], "rule": "P(min) -> P(min)"}
    assert set(verdicts(report("check", save("claims.json", [claim])))) == {"holds"}


def test_the_library_is_written_for_people():
    for path in (ROOT / "rules").glob("*.rules"):
        lines = path.read_text().splitlines()
        assert lines[0].startswith("# "), path.name
        assert max(map(len, lines)) <= 100, path.name


def test_lookup_answers_for_a_mesh_of_two_dimensions():
    calls = save("calls.json", [{"op": "neg", "args": {"self": tensor(4)}, "mesh": [2, 2]}])
    [rules] = rule_sets(report("lookup", "--calls", calls))
    assert "[S(0), P(min)] -> [S(0), P(max)]" in rules
    assert [rules] == rule_sets(report("discover", "--calls", calls))


def test_lookup_says_when_its_list_is_cut_short_and_answers_the_other_calls():
    long_list = {"op": "cat", "args": {"tensors": [tensor(2, 4)] * 30}}
    calls = save("calls.json", [long_list, {"op": "neg", "args": {"self": tensor(4)}}])
    assert [len(rules) for rules in rule_sets(report("lookup", "--calls", calls, status=3))] == [
        5,
        5,
    ]
    assert "the list is too long" in run("lookup", "--calls", calls, status=3).stdout


def test_the_built_in_library_is_the_one_in_the_repository():
    text = "\n".join(path.read_text() for path in (ROOT / "rules").glob("*.rules"))
    written, given = set(), []
    for line in (" ".join(line.split()) for line in text.splitlines()):
        if line.startswith("given "):
            given.append(line.removeprefix("given "))
        elif "->" in line:
            rule, *guard = line.split(" if ")
            written.add(" if ".join(filter(None, [rule, " and ".join(guard + given)])))
        elif not line:
            given = []
    # A guard is printed with just the parentheses that it needs.
    bare = str.maketrans("", "", "()")
    listed = set().union(*rule_sets(report("lookup", "*")))
    assert {rule.translate(bare) for rule in listed} == {rule.translate(bare) for rule in written}


def test_exported_factor_rules_hold_and_say_what_they_leave_out():
    calls = [
        {"op": "mm", "args": {"self": tensor(4, 6), "mat2": tensor(6, 8)}},
        {"op": "view", "args": {"self": tensor(4, 6), "size": [24]}},
        {"op": "_softmax", "args": {"self": tensor(4, 6), "dim": 1, "half_to_float": False}},
    ]
    text = run("export", "--calls", save("calls.json", calls), "--to", "shardy").stdout
    rules = [line for line in text.splitlines() if line.startswith("#sdy")]
    assert rules[0] == (
        "#sdy.op_sharding_rule<([i, j], [j, k])->([i, k]) {i=4, j=6, k=8} reduction={j}>"
    )
    assert "// factors cannot express: P(k), R -> P(k) for k in sum, avg" in text
    for call, rule in zip(calls, rules, strict=True):
        run("check", "--op", call["op"], "--args", json.dumps(call["args"]), "--rule", rule)


def test_a_strategy_leaves_out_just_the_rules_that_need_local_groups():
    lines = run("export", "convolution", "--to", "dtensor").stdout.splitlines()
    left_out = [rule for rule, note in itertools.pairwise(lines) if "# is left out" in note]
    assert left_out == [line for line in lines if "# S(1), S(0), S(0) -> S(1)" in line] != []


@pytest.mark.parametrize(("target", "status"), [("dtensor", 0), ("shardy", 3), ("jax", 3)])
def test_an_export_names_the_rules_of_a_call_that_it_lacks(target, status):
    calls = [{"op": "mm", "args": {"self": tensor(4, 6), "mat2": tensor(6, 8)}}]
    flags = ["--calls", save("calls.json", calls), "--to", target]
    assert "left out" not in run("export", *flags).stderr
    done = run("export", *flags, "--rules", "-", input="mm\n  P(sum), R -> P(sum)\n", status=status)
    for text in (done.stdout, done.stderr):
        assert "S(1), S(0) -> P(sum) holds" in text
        assert "P(sum), R -> P(sum) holds" not in text


@pytest.mark.parametrize(
    ("op", "args", "reason"),
    [
        ("view", {"self": tensor(4, 6), "size": [24]}, "cannot make size arguments local"),
        ("abs", {"self": tensor(4, range=[1, 2])}, "may rest on values"),
        ("add_.Tensor", {"self": tensor(4), "other": tensor(4)}, "tensor that is written"),
    ],
)
def test_a_strategy_says_why_it_leaves_out_a_rule_of_a_call(op, args, reason):
    calls = save("calls.json", [{"op": op, "args": args}])
    done = run("export", "--calls", calls, "--to", "dtensor")
    assert reason in done.stderr
    assert reason in done.stdout


def test_a_large_call_is_judged_on_a_small_one_like_it():
    calls = [{"op": "mm", "args": {"self": tensor(4096, 1024), "mat2": tensor(1024, 2048)}}]
    assert run("export", "--calls", save("calls.json", calls), "--to", "dtensor").stderr == ""


def test_an_empty_strategy_is_no_success():
    done = run(
        "export", "--rules", "-", "--to", "dtensor", input="view\n  S(0) -> S(0)\n", status=3
    )
    assert "no rule that can be exported" in done.stderr


def test_lookup_counts_the_groups_that_an_outer_mesh_dimension_leaves():
    args = {"input": tensor(2, 4, 5), "weight": tensor(4, 2, 3), "bias": None, "groups": 2}
    args |= {"stride": [1], "padding": [0], "dilation": [1], "output_padding": [0]}
    call = {"op": "convolution", "args": args | {"transposed": False}, "mesh": [2, 2]}
    rule = "[S(1), S(1)], [S(0), S(1)] -> [S(1), P(sum)]"
    text = run("lookup", "--calls", save("calls.json", [call])).stdout
    assert rule in text
    assert "[S(1), S(1)], [S(0), S(0)] -> [S(1), S(1)]" not in text
    run("check", save("claims.json", [call | {"rule": rule}]))


def test_export_needs_a_known_target():
    assert "dtensor, shardy or jax" in refusal("export", "mm", "--to", "onnx")
    assert "--to dtensor" in refusal("export", "mm", "--to", "jax", "--replace")
