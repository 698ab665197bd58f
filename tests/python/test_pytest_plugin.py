"""The plugin makes one test of each operator."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import shardcheck

FAULTY = Path(__file__).with_name("faulty_ops.py")
VECTOR = {"shape": [4], "dtype": "float32"}
CLAIMS = [
    {"op": "aten.neg", "args": {"self": VECTOR}, "rule": "S(0) -> S(0)"},
    {"op": "aten.relu", "args": {"self": VECTOR}, "rule": "P(sum) -> P(sum)"},
    {"op": "aten.neg", "args": {"self": VECTOR}, "rule": "P(max) -> P(min)"},
]


@pytest.fixture
def project(tmp_path):
    (tmp_path / "claims.json").write_text(json.dumps(CLAIMS))
    (tmp_path / "pytest.ini").write_text("[pytest]\nshardcheck = check claims.json\n")
    return tmp_path


def run_pytest(project, *args):
    environment = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    words = [sys.executable, "-m", "pytest", "-p", "shardcheck.pytest_plugin", "-rA", *args]
    return subprocess.run(
        words, cwd=project, env=environment, capture_output=True, text=True
    ).stdout


def test_each_operator_is_a_test_that_shows_its_counterexample(project):
    output = run_pytest(project)
    assert "1 failed, 1 passed" in output
    assert "PASSED shardcheck[check claims.json]::aten.neg.default" in output
    assert "P(sum) -> P(sum)" in output
    assert "1 passed, 1 deselected" in run_pytest(project, "-k", "neg")


def test_naming_a_test_file_leaves_the_configured_commands_out(project):
    (project / "test_other.py").write_text("def test_other(): pass\n")
    assert " 1 passed in" in run_pytest(project, "test_other.py")


@pytest.mark.parametrize("folder", [".", "tests"])
def test_naming_a_folder_runs_the_configured_commands(project, folder):
    (project / "tests").mkdir()
    (project / "tests" / "test_other.py").write_text("def test_other(): pass\n")
    assert "1 failed, 2 passed" in run_pytest(project, folder)
    assert " 1 passed in" in run_pytest(project, "tests/test_other.py::test_other")


def test_a_printed_id_selects_its_test(project):
    (project / "test_other.py").write_text("def test_other(): pass\n")
    (failed,) = re.findall(r"^(shardcheck.*) FAILED", run_pytest(project, "-v"), re.M)
    assert " 1 failed in" in run_pytest(project, failed)
    assert "1 failed, 1 passed in" in run_pytest(project, failed, "test_other.py")
    assert " 1 failed in" in run_pytest(project, "-p", "xdist", "-n", "1", failed)
    assert "1 failed, " in (again := run_pytest(project, "--lf"))
    assert "passed" not in again
    assert "2 passed, 1 deselected" in run_pytest(project, "--deselect", failed)
    assert "no test for aten.abs" in run_pytest(project, failed.replace("relu", "abs"))


def test_an_id_is_enough_from_another_folder_or_without_its_option(project):
    below = project / "below"
    below.mkdir()
    for words in ([".."], ["--shardcheck=check --op aten::relu --rule 'P(sum) -> P(sum)'"]):
        (failed,) = re.findall(r"^(.*shardcheck.*) FAILED", run_pytest(below, "-v", *words), re.M)
        assert " 1 failed in" in run_pytest(below, failed)


def test_an_ops_file_and_a_baseline(project):
    (project / "ops.txt").write_text("aten.neg.default\naten.abs.default  # even\n")
    shardcheck.run("check", project / "claims.json").save(project / "known.json")
    commands = ["discover --ops-file ops.txt", "check claims.json --baseline known.json"]
    assert " 4 passed in" in run_pytest(project, *[f"--shardcheck={line}" for line in commands])


def test_under_xdist_a_crash_fails_one_test(project):
    crash = {"op": "faulty.crash", "args": {"x": VECTOR, "code": 9}, "rule": "S(0) -> S(0)"}
    (project / "claims.json").write_text(json.dumps([crash, *CLAIMS]))
    command = f"--shardcheck=check claims.json --import '{FAULTY}'"
    output = run_pytest(project, "-p", "xdist", "-n", "2", command)
    assert "2 failed, 1 passed" in output
    assert "while running faulty.crash.default" in output


def test_bad_input_is_an_error_of_collection(project):
    output = run_pytest(project, "--shardcheck=check absent.json")
    assert "1 error" in output
    assert "absent.json" in output
    assert "Traceback" not in output
