"""Named rewrites, and the rules of the neural-network and sparse kernels."""

import re
import shlex

import pytest

from cli_support import CASES, ROOT, load, report, rule_sets, run, save, verdicts

SPARSE = {claim["id"]: claim for claim in load(CASES / "sparse-claims.json")}
LOOKUP = "int_nbit_split_embedding_codegen_lookup_function"
BY_ROWS = "S(0), R, R, R, R, R, R, R"
BY_COLUMNS = "S(1), R, R, R, R, R, R, R"
BY_SAMPLES = "R, R, R, R, R, R, S(0), S(0)"
SOUND_LOOKUPS = {
    f"{BY_COLUMNS} -> S(1) with table_wise",
    f"{BY_COLUMNS} -> S(1) with column_wise",
    f"{BY_ROWS} -> P(sum) with mask",
    f"{BY_SAMPLES} -> S(0) with data_parallel",
}


def discovered_rewrites(name, tmp_path, *flags):
    call = {key: SPARSE[name][key] for key in ("op", "args", "mesh")}
    found = report("discover", "--calls", save(tmp_path / "calls.json", [call]), *flags)
    # The second input of a lookup is empty, so it may have any placement.
    return {
        rule
        for rule in rule_sets(found)[0]
        if " with " in rule and not re.match(r"\S+, P\(\w+\), R", rule)
    }


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("cases", ["sparse-claims.json", "nn-claims.json"])
def test_each_claim_gets_its_verdict(cases, seed):
    found = report("check", CASES / cases, "--seed", seed)
    assert verdicts(found) == [claim["expect"] for claim in load(CASES / cases)]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("embedding-mask", {"S(0), R -> P(sum) with mask"}),
        (
            "csr-rebase",
            {
                "R, S(0) -> P(sum) with rebase",
                "R, S(1) -> P(sum) with columns",
                "S(0), R -> S(0) with segments",
                "S(0), S(0) -> S(0) with rebased_segments",
            },
        ),
        ("mask-sum", SOUND_LOOKUPS | {f"{BY_ROWS} -> P(sum) with row_wise"}),
        ("mask-mean", SOUND_LOOKUPS),
    ],
)
def test_discovery_finds_the_sound_rewrites_if_asked(name, expected, tmp_path):
    assert discovered_rewrites(name, tmp_path, "--rewrites") == expected
    assert discovered_rewrites(name, tmp_path) == set()


def test_row_wise_mean_fails_on_its_values_and_the_failure_replays(tmp_path):
    found = report("check", save(tmp_path / "claims.json", [SPARSE["row-wise-mean"]]))
    assert found["results"][0]["rules"][0]["counterexample"]["reason"] == "values"
    replayed = report("replay", save(tmp_path / "report.json", found), status=None)
    assert verdicts(replayed) == ["refuted"]


@pytest.mark.parametrize("mesh", ["2", "3", "4"])
@pytest.mark.parametrize(
    ("op", "rule"),
    [
        ("embedding", "S(0), R -> P(sum) with mask"),
        ("segment_sum_csr", "R, S(0) -> P(sum) with rebase"),
        ("segment_sum_csr", "R, S(1) -> P(sum) with columns"),
        ("segment_sum_csr", "S(0), R -> S(0) with segments"),
        ("segment_sum_csr", "S(0), S(0) -> S(0) with rebased_segments"),
        (LOOKUP, f"{BY_COLUMNS} -> S(1) with column_wise"),
        (LOOKUP, f"{BY_SAMPLES} -> S(0) with data_parallel"),
    ],
)
def test_a_sound_rewrite_holds_on_generated_calls(op, rule, mesh):
    assert verdicts(report("check", "--op", op, "--rule", rule, "--mesh", mesh)) == ["holds"]


def test_a_rewrite_judges_no_placements_that_it_was_not_made_for(tmp_path):
    claim = {**SPARSE["csr-rebase"], "rule": "R, S(1) -> P(sum) with rebase"}
    found = report("check", save(tmp_path / "claims.json", [claim]), status=None)
    judged = found["results"][0]["rules"][0]
    assert judged["verdict"] == "inconclusive"
    assert "'rebase' is for the inputs R, S(0)" in judged["message"]


def test_the_commands_of_the_page_succeed():
    commands = re.findall(r"^tools/run (.*)", (ROOT / "docs" / "sparse.md").read_text(), re.M)
    assert commands
    for command in commands:
        run(*shlex.split(command), cwd=ROOT)
