"""The code in the Python pages runs, and prints what they say."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import shardcheck

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.M | re.S)


def test_the_python_page_runs():
    exec("\n".join(blocks("python.md", "python")), {"__name__": "page"})


def test_the_parallel_page_finds_its_fault_and_mends_it(capsys):
    exec("\n".join(blocks("parallel.md", "python")), {"__name__": "page"})
    printed = capsys.readouterr().out
    # The place and the time are the reader's own.
    shown = [x for x in blocks("parallel.md", "text")[0].splitlines() if "block.py" not in x]
    assert [line for line in shown if line not in printed and "heads =" not in line] == []


def test_the_readme_s_model_is_refuted_as_it_shows():
    with pytest.raises(shardcheck.Refuted) as raised:
        exec(blocks("../README.md", "python")[0], {"__name__": "page"})
    shown = blocks("../README.md", "text")[0].splitlines()
    assert [x for x in shown if x.strip() not in str(raised.value) and ".py:" not in x] == []


def test_the_open_calls_page_gives_its_operator_calls():
    page = {"__name__": "page"}
    exec(blocks("open-calls.md", "python")[0], page)
    shardcheck.check(page["scaled_rows"], rule="P(avg), R -> P(avg)")


def test_the_models_page_records_both_models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(blocks("models.md", "python")[0], {"__name__": "page"})
    assert "native_layer_norm_backward" in Path("transformer.json").read_text()
    assert "convolution_backward" in Path("convnet.json").read_text()


def test_the_walk_through_finds_its_rules_and_catches_the_wrong_one(capsys):
    page = {"__name__": "page"}
    exec("\n".join(blocks("custom-operators.md", "python")), page)
    assert capsys.readouterr().out == "".join(blocks("custom-operators.md", "text"))
    page["test_backward_keeps_rows_sharded"]()
    with pytest.raises(AssertionError, match="refuted") as caught:
        page["test_weight_gradient_is_replicated"]()
    assert caught.value.report.results[0]["rules"][0]["counterexample"]["reason"] == "values"


def test_the_walk_through_s_commands_succeed(tmp_path):
    (tmp_path / "fused.py").write_text(blocks("custom-operators.md", "python")[0])
    for line in blocks("custom-operators.md", "sh")[0].splitlines():
        command = [sys.executable, "-m", *shlex.split(line)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        assert "fused.rms_norm" in done.stdout.replace("::", ".")
