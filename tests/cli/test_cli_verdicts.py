"""discover, check, replay and list, from the command line to the report."""

import json
import re
import shlex
import subprocess

import jsonschema
import pytest

from cli_support import (
    BINARY,
    CASES,
    ROOT,
    load,
    mean_claim,
    refusal,
    rejected_claim,
    report,
    rule_sets,
    run,
    save,
    tensor,
    timeless,
    verdicts,
)

SEEDS = range(20)
SCHEMA = jsonschema.Draft202012Validator(load(ROOT / "data" / "report.schema.json"))
FIXTURES = sorted((ROOT / "tests" / "cli" / "reports").glob("*.json"))


@pytest.fixture(scope="module")
def builtin_claims():
    builtin = {entry["op"] for entry in report("list")["ops"]}
    claims = [claim for claim in load(CASES / "claims.json") if claim["op"] in builtin]
    assert len(claims) >= 90
    return claims


@pytest.mark.parametrize("seed", SEEDS)
def test_discovery_is_exact(seed):
    found = report("discover", "--calls", CASES / "discover.json", "--seed", seed)
    assert rule_sets(found) == [set(call["rules"]) for call in load(CASES / "discover.json")]
    rules = [rule for result in found["results"] for rule in result["rules"]]
    assert all(rule["verdict"] == "holds" and rule["trials"] >= 128 for rule in rules)


def test_a_quarter_of_the_default_trials_refutes_every_false_claim(builtin_claims):
    false = save("false.json", [claim for claim in builtin_claims if claim["expect"] == "refuted"])
    for seed in range(100):
        assert set(verdicts(report("check", false, "--seed", seed, "--trials", 32))) == {"refuted"}


@pytest.mark.parametrize("seed", SEEDS)
def test_claims_get_their_verdicts_and_counterexamples_replay(seed, builtin_claims):
    run("check", save("claims.json", builtin_claims), "--seed", seed, "--json", "report.json")
    checked = load("report.json")
    assert verdicts(checked) == [claim["expect"] for claim in builtin_claims]

    def counterexamples(document):
        rules = [rule for result in document["results"] for rule in result["rules"]]
        return [rule["counterexample"] for rule in rules if rule["verdict"] == "refuted"]

    assert counterexamples(report("replay", "report.json", status=1)) == counterexamples(checked)


def test_reports_follow_the_schema(builtin_claims):
    claims = save("claims.json", [*builtin_claims, rejected_claim()])
    checked = report("check", claims, status=3)
    for document in (checked, report("discover", "mm", "--calls", CASES / "discover.json")):
        SCHEMA.validate(document)
    refuted = next(r for r in checked["results"] if r["rules"][0]["verdict"] == "refuted")
    del refuted["rules"][0]["counterexample"]["locals"]
    assert not SCHEMA.is_valid(checked)


@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: path.stem)
def test_reports_of_earlier_releases_still_open(path):
    saved = load(path)
    SCHEMA.validate(saved)
    assert report("merge", path, status=None) == saved
    assert saved["results"][0]["op"] in run("merge", path, "--html", "-", status=None).stdout
    if "refuted" in verdicts(saved) and saved["kernels"] == "builtin":
        assert set(verdicts(report("replay", path, status=1))) == {"refuted"}


def test_a_pinned_result_echoes_its_call():
    claim = mean_claim(4)
    [result] = report("check", save("claims.json", [claim]))["results"]
    assert all(result[key] == claim[key] for key in ("id", "op", "args", "mesh"))


def test_results_depend_on_the_seed_but_not_on_workers_or_order(builtin_claims):
    def results(claims, *flags):
        found = report("check", save("claims.json", claims), *flags)["results"]
        return {result["id"]: result["rules"] for result in found}

    usual = results(builtin_claims, "--jobs", 1)
    assert results(builtin_claims[::-1], "--jobs", 7) == usual
    assert results(builtin_claims, "--seed", 1) != usual


def test_open_discovery_repeats_itself():
    args = ("discover", "mm,relu", "--samples", 12)
    assert timeless(report(*args, "--jobs", 1)) == timeless(report(*args, "--jobs", 4))


@pytest.mark.parametrize(
    ("claims", "status"),
    [
        ([mean_claim(4)], 0),
        ([mean_claim(5)], 1),
        ([mean_claim(5, expect="refuted")], 0),
        ([mean_claim(4, expect="refuted")], 1),
        ([mean_claim(4), rejected_claim()], 3),
        ([mean_claim(5), rejected_claim()], 1),
    ],
)
def test_exit_status(claims, status):
    run("check", save("claims.json", claims), status=status)


def test_a_call_that_the_kernel_rejects_has_an_error_and_no_rules():
    [result] = report("check", save("claims.json", [rejected_claim()]), status=3)["results"]
    assert result["error"]
    assert result["rules"] == []


def test_an_output_that_cannot_be_recombined_is_null():
    claim = mean_claim(4, rule="S(1) -> S(1)")
    [result] = report("check", save("claims.json", [claim]), status=1)["results"]
    example = result["rules"][0]["counterexample"]
    assert (example["reason"], example["actual"]) == ("layout", [None])


def test_a_call_without_a_mesh_runs_on_each_mesh():
    loose = mean_claim(4, mesh=None)
    found = report("check", save("c.json", [loose, mean_claim(6)]), "--mesh", "2,3,2x2", status=1)
    assert [result["mesh"] for result in found["results"]] == [[2], [3], [2]]
    assert verdicts(found) == ["holds", "refuted", "holds"]


def test_an_open_claim_is_shrunk_in_shapes_and_mesh():
    found = report("check", "--op", "mm", "--rule", "P(max), R -> P(max)", status=1)
    example = found["results"][0]["rules"][0]["counterexample"]
    assert example["mesh"] == [2]
    assert [arg["shape"] for arg in example["args"].values()] == [[1, 1], [1, 1]]
    assert all(abs(value) <= 1 for arg in example["args"].values() for value in arg["values"])


def test_an_open_claim_runs_on_the_overloads_that_it_suits():
    found = report("check", "--op", "mul", "--rule", "P(sum), R -> P(sum)", "--dtype", "float32")
    assert [result["op"] for result in found["results"]] == ["aten.mul.Tensor"]


def test_an_open_operator_is_shown_as_groups_on_one_screen():
    results = report("discover", "mm")["results"]
    groups = [result for result in results if "args" in result]
    assert len(groups) > 1
    assert "S(1), S(0) -> P(sum)" in {rule["rule"] for rule in groups[0]["rules"]}
    assert any(trait["name"].endswith(" is float") for trait in groups[0]["traits"])
    lines = run("discover", "mm").stdout.splitlines()
    assert len(lines) <= 45
    assert max(map(len, lines)) <= 120


def test_flags_narrow_the_search():
    call = save("c.json", [{"op": "neg", "args": {"self": tensor(4)}}])
    found = report("discover", "--calls", call, "--partials", "max", "--trials", 200)
    assert "P(sum) -> P(sum)" not in rule_sets(found)[0]
    assert {rule["trials"] for rule in found["results"][0]["rules"]} == {200}
    drawn = report("discover", "neg", "--dtype", "int32", "--mesh", "3", "--samples", 6)["results"]
    examples = [result for result in drawn if "args" in result]
    assert {(r["args"]["self"]["dtype"], *r["mesh"]) for r in examples} == {("int32", 3)}


def test_filtered_bool_partials_are_counted_and_told():
    call = save("c.json", [{"op": "clone", "args": {"self": tensor(4, dtype="bool")}}])
    assert report("discover", "--calls", call)["results"][0]["filtered"]["bool_partial"] > 0
    assert "--bool-partials" in run("discover", "--calls", call).stdout
    assert "P(max) -> P(max)" in run("discover", "--calls", call, "--bool-partials").stdout


@pytest.mark.parametrize(
    "call",
    [
        {"op": "aten.cat.default", "args": {"tensors": [tensor(2, 2)] * 20}},
        {"op": "add", "args": {"self": tensor(4, 4), "other": tensor(4, 4)}, "mesh": [2, 2, 2]},
    ],
    ids=["twenty inputs", "3-D mesh"],
)
def test_a_search_stays_within_its_budget_and_says_so(call):
    args = ("discover", "--calls", save("c.json", [call]), "--budget", 100)
    [result] = report(*args, status=3)["results"]
    stages = len(result["mesh"]) + 1  # Each axis is searched alone, and then all together.
    assert result["tried"] <= 100 * stages
    assert result["skipped"] > 0
    assert "left out" in run(*args, status=3).stdout


def test_a_counterexample_reads_in_order_and_its_command_replays_it():
    text = run("check", save("claims.json", [mean_claim(3)]), status=1).stdout
    labels = ["S(0) -> P(avg)", "call", "mesh", "full", "rank 0", "rank 1", "recombined"]
    labels += ["expected", "differs", "replay"]
    positions = [text.index(f"  {label} ") for label in labels]
    assert positions == sorted(positions)
    assert len(text.splitlines()) <= 20

    def drawing(output):
        return output[output.index("    call") : output.index("    replay")]

    for shown in (text, run("check", "claims.json", "--json", "my report.json", status=1).stdout):
        command = shlex.split(re.search(r"replay +shardcheck (.*)", shown)[1])
        assert drawing(run(*command, status=1).stdout) == drawing(text)


def test_replay_runs_the_kernel_and_does_not_trust_the_report():
    document = report("check", save("claims.json", [mean_claim(3)]), status=1)
    example = document["results"][0]["rules"][0]["counterexample"]
    for local in example["locals"][0]:
        local["values"] = [1] * len(local["values"])
    assert "result 1" in refusal("replay", save("report.json", document))
    example["args"]["self"]["values"] = [1] * 9
    assert verdicts(report("replay", save("report.json", document))) == ["holds"]


def test_list():
    mm = {"op": "aten.mm.default", "schema": "aten::mm(Tensor self, Tensor mat2) -> Tensor"}
    assert json.loads(run("list", "mm", "--json").stdout) == {"format": 1, "ops": [mm]}
    names = [line.split()[0] for line in run("list", "[ab]*mm").stdout.splitlines()]
    assert {"aten.addmm.default", "aten.bmm.default"} <= set(names)
    assert mm["op"] not in names


def test_every_command_has_help_with_an_example():
    commands = re.findall(r"^  (\w+)  ", run("--help").stdout, re.MULTILINE)
    assert {"discover", "check", "replay", "list", "diff", "merge"} <= set(commands)
    for command in commands:
        text = run(command, "--help").stdout
        examples = re.findall(rf"^  shardcheck {command} .*", text, re.MULTILINE)
        assert examples
        for example in examples:
            flags = [word for word in shlex.split(example) if word.startswith("--")]
            assert all(f"\n  {flag} " in text for flag in flags), example


def test_nothing_but_the_report_goes_to_a_pipe():
    args = [BINARY, "discover", "--calls", CASES / "discover.json", "--trials", "3000"]
    done = subprocess.run(args, capture_output=True, check=True)
    assert done.stderr == b""
    assert b"\x1b" not in done.stdout


def test_a_claims_file_takes_general_rules_with_their_expectations(tmp_path):
    claims = [
        {"op": "mean.dim", "rule": "S(d) -> P(avg) if d in dim", "expect": "refuted"},
        {"op": "mean.dim", "rule": "S(d) -> P(avg) if d in dim and even(self, d)"},
    ]
    assert verdicts(report("check", save(tmp_path / "general.json", claims))) == [
        "refuted",
        "holds",
    ]


def test_a_range_takes_extra_values(tmp_path):
    def claim(**extra):
        target = tensor(4, dtype="int64", range=[0, 2], **extra)
        args = {"self": tensor(4, 3), "target": target, "weight": None}
        args |= {"reduction": 1, "ignore_index": -100}
        return {"op": "nll_loss_forward", "args": args, "rule": "S(0), S(0) -> P(avg), P(sum)"}

    path = save(tmp_path / "labels.json", [claim(), claim(also=[-100])])
    document = report("check", path, status=1)
    SCHEMA.validate(document)
    assert verdicts(document) == ["holds", "refuted"]
    assert "expected" in refusal("check", save(path, [claim(also=[0.5])]))


def test_a_tolerance_is_counted_and_must_not_be_negative():
    args = json.dumps({"self": tensor(4), "other": 0.001})
    words = ("check", "--op", "add.Scalar", "--args", args, "--rule", "P(sum) -> P(sum)")
    run(*words, status=1)
    assert "within rtol and atol" in run(*words, "--atol", "0.002", "--rtol", "1e-5").stdout
    assert "the full result is not finite" in run(*words, "--atol", "1", "--verbose").stdout
    assert "--rtol" in refusal(*words, "--rtol", "-1")


def test_a_summary_gives_the_calls_on_which_a_concrete_rule_holds():
    page = run("discover", "mean.dim", "--markdown", "-").stdout
    rows = [row for row in page.splitlines() if "| holds |" in row]
    assert "even(self, d)" in page
    assert all(re.search(r"on \d+ calls?", row) for row in rows if re.search(r"S\(\d\)", row))
