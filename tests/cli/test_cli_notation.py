"""Placements are never taken for factors, and `check` reads whatever the other commands print."""

import json
import re
from pathlib import Path

import pytest

from cli_support import CASES, ROOT, refusal, report, rule_sets, run, save, tensor, verdicts


def each_way(op, rule):
    """The arguments of `check` for the rule in a flag, in a claims file and in a rules file."""
    Path("my.rules").write_text(f"{op}\n  {rule}\n")
    claims = save("claims.json", [{"op": op, "rule": rule}])
    return [["--op", op, "--rule", rule], [claims], ["my.rules"]]


@pytest.mark.parametrize(
    ("op", "item", "meant"),
    [("relu", item, "P(sum)") for item in ("Psum", "P_sum", "psum", "PartialSum", "P[sum]")]
    + [("t", item, "S(0)") for item in ("S0", "s0", "S_0", "Shard0", "S[0]", "shard[0]")],
)
def test_other_spellings_of_a_placement_are_judged_as_it(op, item, meant):
    for args in each_way(op, f"{item} -> {item}"):
        document = report("check", *args, status=1)
        assert rule_sets(document) == [{f"{meant} -> {meant}"}]


LOOKALIKES = "RS0 S0R SR S Sd S01 rs0 Pmean Psm P_add P(summ) Q(sum) Parital shrad0 ShardDim0 sum"
LOOKALIKES += " MaskPartial Unreduced pmx pagv pmaximum"


@pytest.mark.parametrize(
    "item",
    [
        *LOOKALIKES.split(),
        "S0 R",
        "S R",
        "Partial sum",
        "Shard d",
        "Shard 0",
        "([Psum])",
        "p sum",
        "P add",
    ],
)
def test_what_only_resembles_a_placement_is_refused_with_a_hint(item):
    flag, claims, rules = each_way("relu", f"{item} -> {item}")
    assert "P(sum)" in refusal("check", *flag)
    assert "P(sum)" in refusal("check", *claims)
    assert "my.rules:2:" in refusal("check", *rules)


@pytest.mark.parametrize(
    ("op", "rule"),
    [
        ("mv", "m r, r -> m"),
        ("mm", "s p, p r -> s r"),
        ("dot", "r, r ->"),
        ("relu", "s -> s"),
        ("relu", "B S H -> B S H"),
        ("relu", "batch s1 s2 -> batch s1 s2"),
        ("view", "s (h d) -> s h d {h=2}"),
        ("mm", "([p, r], [r, s])->([p, s]) reduction={r}"),
        ("mm", "sharding_rule='p r, r s -> p s', reduction_factors=('r',)"),
    ],
)
def test_a_factor_may_have_the_letter_of_a_placement(op, rule):
    for args in each_way(op, rule)[:2]:
        [texts] = rule_sets(report("check", *args))
        assert all(text.startswith(f"{rule}: factor ") for text in texts)


def test_the_arguments_of_def_partition_sum_only_what_they_list():
    run("check", "--op", "mm", "--rule", 'sharding_rule="i j, j k -> i k"', status=1)


def test_a_factor_is_judged_on_ranks_that_divide_it_unless_the_mesh_is_given():
    claim = {"op": "cumsum", "args": {"self": tensor(5), "dim": 0}, "rule": "i -> i"}
    assert "factor i on mesh 5" in run("check", save("claims.json", [claim]), status=1).stdout
    run("check", save("claims.json", [claim | {"mesh": 2}]), status=3)


@pytest.mark.parametrize("target", ["shardy", "jax"])
def test_the_export_of_every_operator_is_read_and_holds(target):
    text = run("export", "--to", target).stdout
    results = report("check", "-", "--trials", 16, input=text, status=3)["results"]
    assert len(results) == len(report("list")["ops"])
    others = {
        r.get("message") for each in results for r in each["rules"] if r["verdict"] != "holds"
    }
    assert others == {"it lets no factor be sharded"}


@pytest.mark.parametrize("target", ["shardy", "jax"])
def test_an_export_is_judged_on_its_own_call(target):
    calls = [{"op": "cumsum", "args": {"self": tensor(4, 6), "dim": 0}}]
    text = run("export", "--calls", save("calls.json", calls), "--to", target).stdout
    run("check", "-", input=text)
    run("check", "-", input=text.replace("dim=0", "dim=1"), status=1)
    calls[0]["args"]["self"] = tensor(0, 6)
    empty = run("export", "--calls", save("calls.json", calls), "--to", target).stdout
    assert "result is empty" in run("check", "-", input=empty, status=3).stdout
    headless = "cumsum\n" + text.split("\n", 1)[1]
    assert "-:2: expected the call" in run("check", "-", input=headless, status=2).stderr


@pytest.mark.parametrize("command", ["discover", "lookup"])
@pytest.mark.parametrize("cases", ["discover.json", "nn-claims.json", "sparse-claims.json"])
def test_the_rules_of_pinned_calls_are_read_back_with_their_calls(command, cases):
    def contents(document):
        calls = [
            [each[key] for key in ("id", "op", "args", "mesh")] for each in document["results"]
        ]
        return [pair for pair in zip(calls, rule_sets(document), strict=True) if pair[1]]

    Path("x.rules").write_text(run(command, "--calls", CASES / cases).stdout)
    checked = report("check", "x.rules", "--trials", 8)
    assert contents(checked) == contents(report(command, "--calls", CASES / cases))


@pytest.mark.parametrize("name", ["#1", "note", "a: b (c) -> d", "v1.2", "3 calls where x"])
def test_any_id_is_read_back(name):
    calls = [{"id": name, "op": op, "args": {"self": tensor(4)}} for op in ("neg", "relu")]
    text = run("discover", "--calls", save("calls.json", calls)).stdout
    results = report("check", "-", input=text)["results"]
    assert [(r["id"], r["op"]) for r in results] == [
        (name, f"aten.{c['op']}.default") for c in calls
    ]


@pytest.mark.parametrize(
    "args",
    [
        ["mm", "mean.dim", "sum.default", "embedding.default"],
        ["t", "--verbose"],
        ["mm", "--mesh", "2x2", "--samples", 8],
    ],
)
def test_each_rule_that_an_open_discovery_prints_is_checked(args):
    text = run("discover", *args).stdout
    lacking = len(re.findall(r" - [\[RSP]", text))
    assert verdicts(report("check", "-", input=text)) == ["holds"] * (text.count("->") - lacking)


def test_a_rule_that_is_added_to_a_discovery_is_not_lost():
    text = run("discover", "sum.default").stdout
    assert "note:" in text
    edited = text.replace("  note:", "  S(d) -> R\n  note:")
    [result, *_] = report("check", "-", input=edited, status=1)["results"]
    assert (result["rules"][-1]["rule"], result["open"]) == ("S(d) -> R", True)
    assert "S(d) -> P(sum)" in run("export", "--rules", "-", "--to", "dtensor", input=text).stdout


def test_a_comment_that_names_an_operator_is_no_heading():
    text = "relu  # like: aten.abs\n  # see: aten.neg\n  P(sum) -> P(sum)  # not: torch.neg(x)\n"
    [result] = report("check", "-", input=text, status=1)["results"]
    assert result["op"] == "aten.relu.default"


def test_the_library_is_read_back_as_lookup_prints_it():
    text = run("lookup", "*").stdout
    exports = [
        run("export", "*", "--to", "shardy", *flags, input=text).stdout
        for flags in ([], ["--rules", "-"])
    ]
    assert sorted(exports[0].splitlines()) == sorted(exports[1].splitlines())


def test_the_rules_of_a_report_are_read_back_as_claims():
    results = report("discover", "--calls", ROOT / "data" / "example-calls.json")["results"]
    results += report("lookup", "mean.dim")["results"]
    claims = [
        {key: result[key] for key in ("op", "args", "mesh") if key in result} | {"rule": r["rule"]}
        for result in results
        for r in result["rules"]
    ]
    checked = report("check", "-", input=json.dumps(claims))
    assert rule_sets(checked) == [{claim["rule"]} for claim in claims]


@pytest.mark.parametrize(
    "path", sorted((ROOT / "tests/cli/reports").glob("*.json")), ids=lambda p: p.stem
)
def test_a_report_is_written_again_as_it_was_read(path):
    once = report("merge", path, status=None)
    assert once["results"]
    assert report("merge", save("once.json", once), status=None) == once
