"""Baselines, diff, and runs cut into parts."""

import re
from pathlib import Path

import pytest

from cli_support import (
    CASES,
    load,
    mean_claim,
    refusal,
    rejected_claim,
    report,
    run,
    save,
    tensor,
    timeless,
    verdicts,
)

RUN = ("discover", "mm", "--samples", 8, "--calls", CASES / "discover.json")


def check_into(path, claims, *flags):
    run("check", save("claims.json", claims), "--json", path, *flags, status=None)
    return path


def test_a_baseline_excuses_its_findings_whatever_the_seed_id_or_order():
    known = check_into("known.json", [mean_claim(5), mean_claim(7), rejected_claim()])
    renamed = mean_claim(5, id="other")
    renamed["args"] = dict(reversed(renamed["args"].items()))
    claims = save("claims.json", [rejected_claim(), mean_claim(7), renamed])
    assert (
        "0 new findings, 3 known" in run("check", claims, "--seed", 9, "--baseline", known).stdout
    )


def test_a_baseline_excuses_an_open_claim_whatever_its_counterexample():
    claim = ("check", "--op", "relu", "--rule", "P(sum) -> P(sum)")
    run(*claim, "--json", "known.json", status=1)
    run(*claim, "--seed", 3, "--mesh", 3, "--baseline", "known.json")


@pytest.mark.parametrize(
    ("new", "status"),
    [
        (mean_claim(7), 1),
        (mean_claim(5, mesh=[3]), 1),
        (mean_claim(5, rule="S(0) -> P(max)"), 1),
        (rejected_claim(), 3),
    ],
)
def test_a_baseline_excuses_nothing_else(new, status):
    known = check_into("known.json", [mean_claim(5)])
    claims = save("claims.json", [mean_claim(5), new])
    text = run("check", claims, "--baseline", known, status=status).stdout
    assert f"new    {new['id']}" in text


def test_a_finding_is_fixed_only_if_it_was_judged_again():
    known = check_into("known.json", [mean_claim(4, expect="refuted"), mean_claim(5)])
    args = ("check", save("claims.json", [mean_claim(4)]), "--baseline", known)
    for text in (run(*args).stdout, run(*args, "--json", "-").stderr):
        assert "fixed  mean-4" in text
        assert "1 fixed, 1 not judged again" in text


def test_diff_names_new_and_fixed_findings():
    old = check_into("old.json", [mean_claim(4, expect="refuted"), mean_claim(5)])
    new = check_into("new.json", [mean_claim(4), mean_claim(5), mean_claim(7)], "--seed", 1)
    changes = report("diff", old, new, status=1)
    ids = {key: [finding["id"] for finding in changes[key]] for key in ("new", "fixed", "known")}
    assert ids == {"new": ["mean-7"], "fixed": ["mean-4"], "known": ["mean-5"]}
    assert "0 new findings" in run("diff", new, new).stdout


def test_diff_names_the_rules_that_discovery_gained_and_lost():
    calls = save("calls.json", [mean_claim(4)])
    run("discover", "--calls", calls, "--partials", "sum", "--json", "old.json")
    run("discover", "--calls", calls, "--partials", "avg", "--json", "new.json")
    changes = report("diff", "old.json", "new.json")
    assert "P(avg) -> P(avg)" in [change["rule"] for change in changes["gained"]]
    assert [change["rule"] for change in changes["lost"]] == ["P(sum) -> P(sum)"]


def part(index, count, *flags):
    path = f"part-{index}-of-{count}-{len(flags)}.json"
    run(*RUN, "--shard", f"{index}/{count}", "--json", path, *flags)
    return path


@pytest.mark.parametrize("count", [1, 3, 34])
def test_merged_parts_are_the_single_run(count):
    parts = [part(index, count) for index in range(count, 0, -1)]
    assert timeless(report("merge", *parts)) == timeless(report(*RUN))


def test_merge_has_the_status_of_the_whole_run():
    claims = [mean_claim(4), mean_claim(5)]
    parts = [check_into(f"{index}.json", claims, "--shard", f"{index}/2") for index in (1, 2)]
    run("merge", *parts, "--json", "whole.json", status=1)
    run("merge", *parts, "--baseline", "whole.json")


def test_merge_refuses_what_is_not_one_whole_run():
    first, second = part(1, 2), part(2, 2)
    assert "part 2/2 is missing" in refusal("merge", first)
    assert "part 1/2 is missing" in refusal("merge", second)
    assert "part 1/2 is repeated" in refusal("merge", first, second, first)
    assert "seeds differ" in refusal("merge", first, part(2, 2, "--seed", 1))
    assert "flags differ" in refusal("merge", first, part(2, 2, "--trials", 129))
    assert "calls or flags differ" in refusal("merge", first, part(2, 2, "neg"))
    assert "numbers of parts differ" in refusal("merge", first, part(2, 3))
    upgraded = {**load(second), "versions": {"shardcheck": "9"}}
    assert "versions differ" in refusal("merge", first, save("upgraded.json", upgraded))
    cut = {**load(second), "results": load(second)["results"][:-1]}
    assert "not those of part 2/2" in refusal("merge", first, save("cut.json", cut))


@pytest.mark.parametrize(("dtype", "status"), [("float32", 0), ("int64", 1)])
def test_a_whole_float_is_its_integer_unless_it_promotes(dtype, status):
    def adding(number):
        args = {"self": tensor(4, dtype=dtype), "other": number}
        return [{"op": "add.Scalar", "args": args, "rule": "P(sum) -> P(sum)"}]

    known = check_into("known.json", adding(2))
    run("check", save("claims.json", adding(2.0)), "--baseline", known, status=status)


def test_a_claim_that_was_removed_is_not_fixed():
    known = check_into("known.json", [mean_claim(5), mean_claim(5, rule="R -> R")])
    new = check_into("new.json", [mean_claim(5, rule="S(1) -> S(0)")])
    changes = report("diff", known, new)
    assert [finding["rule"] for finding in changes["unchecked"]] == ["S(0) -> P(avg)"]
    assert changes["fixed"] == changes["lost"] == []


def test_a_baseline_does_not_excuse_the_opposite_verdict():
    known = check_into("known.json", [mean_claim(4, expect="refuted")])
    document = load(known)
    document["results"][0]["rules"][0].update(verdict="refuted", expect="holds")
    run("check", "claims.json", "--baseline", save(known, document), status=1)


@pytest.mark.parametrize(
    "command",
    [
        "check claims.json --baseline input.json --json input.json",
        "check claims.json --baseline input.json --markdown ./link.json",
        "merge claims.json --baseline link.json --html input.json",
        "check - --json claims.json",
        "export --rules input.json --to dtensor --output input.json",
    ],
)
def test_no_output_is_an_input(command):
    known = Path(check_into("input.json", [mean_claim(5)]))
    Path("link.json").symlink_to(known)
    before = known.read_bytes()
    with open("claims.json") as stdin:
        assert "would overwrite the input" in run(*command.split(), status=2, stdin=stdin).stderr
    assert known.read_bytes() == before


def test_a_large_call_has_a_small_counterexample_that_is_cut_alike():
    relu = {"op": "relu", "args": {"self": tensor(512, 256)}, "rule": "P(sum) -> P(sum)"}
    even = {"op": "aten.sum.default", "args": {"self": tensor(1024, 64)}, "rule": "S(0) -> R"}
    claims = [{**claim, "mesh": [8]} for claim in (relu, even, mean_claim(20_001))]
    path = check_into("report.json", claims)
    assert Path(path).stat().st_size < 10_000
    results = load(path)["results"]
    assert results[0]["args"]["self"]["shape"] == [512, 256]
    examples = [result["rules"][0]["counterexample"] for result in results]
    assert [example["args"]["self"]["shape"] for example in examples] == [[1, 1], [8, 1], [15, 1]]
    assert verdicts(report("replay", path, status=1)) == ["refuted"] * 3


def test_a_size_argument_shrinks_with_the_sizes_that_it_multiplies():
    args = {"self": tensor(512, 256), "size": [512 * 256]}
    path = check_into("report.json", [{"op": "view.default", "args": args, "rule": "P(sum) -> R"}])
    assert load(path)["results"][0]["rules"][0]["counterexample"]["args"]["size"] == [1]


def test_a_counterexample_that_cannot_shrink_keeps_what_matters():
    args = {"self": tensor(512, 256), "dim": 0, "index": tensor(1, dtype="int64", values=[511])}
    large = {"op": "index_select.default", "args": args, "rule": "P(sum), R -> R"}
    path = check_into("report.json", [large, mean_claim(5)])
    assert Path(path).stat().st_size < 10_000
    document = report("merge", path, status=1)
    message = document["results"][0]["rules"][0]["message"]
    assert re.search(r"at \[0, \d+\]: got .*, expected .* too many to keep", message)

    # Even if all else is mended, this one was not run again.
    document["results"][1]["rules"][0]["counterexample"]["args"]["self"]["values"] = [0] * 15
    document["results"][1]["rules"][0]["counterexample"]["locals"] = [[[0] * 9, [0] * 6]]
    assert "too large to keep" in run("replay", save(path, document), status=3).stderr
