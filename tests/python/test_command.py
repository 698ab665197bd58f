"""The `shardcheck` command on PyTorch's kernels."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import shardcheck

CASES = Path(__file__).parents[1] / "cases"
FAULTY = Path(__file__).with_name("faulty_ops.py")
COMMAND = [sys.executable, "-m", "shardcheck"]
VECTOR = {"shape": [4], "dtype": "float32"}


def command(*args, cwd=None):
    return subprocess.run([*COMMAND, *args], cwd=cwd, capture_output=True, text=True, timeout=300)


def claims_file(directory, *claims):
    entries = [{"op": op, "args": args, "mesh": [2], "rule": rule} for op, args, rule in claims]
    (directory / "claims.json").write_text(json.dumps(entries))
    return directory / "claims.json"


@pytest.mark.parametrize("seed", "01234")
def test_discovery_is_exact(seed):
    cases = CASES / "discover.json"
    report = shardcheck.run("discover", "--calls", cases, "--kernels", "torch", "--seed", seed)
    found = {r["id"]: sorted(j["rule"] for j in r["rules"]) for r in report.require().results}
    assert found == {case["id"]: sorted(case["rules"]) for case in json.loads(cases.read_text())}


@pytest.mark.parametrize("seed", "01234")
def test_each_claim_gets_its_verdict(seed):
    cases = CASES / "claims.json"
    report = shardcheck.run("check", cases, "--kernels", "torch", "--seed", seed)
    found = {result["id"]: result["rules"][0]["verdict"] for result in report.results}
    assert found == {case["id"]: case["expect"] for case in json.loads(cases.read_text())}


def test_workers_give_the_results_of_one_process_and_they_replay(tmp_path):
    words = ["check", CASES / "claims.json", "--kernels", "torch"]
    assert command(*words, "--jobs", "2", "--json", tmp_path / "report.json").returncode == 0
    assert (
        shardcheck.Report.load(tmp_path / "report.json").results == shardcheck.run(*words).results
    )
    again = shardcheck.run("replay", tmp_path / "report.json", "--kernels", "torch")
    assert {rule["verdict"] for result in again.results for rule in result["rules"]} == {"refuted"}


def test_a_crash_or_a_hang_costs_one_job(tmp_path):
    claims = claims_file(
        tmp_path,
        ("faulty.crash", {"x": VECTOR, "code": signal.SIGKILL}, "S(0) -> S(0)"),
        ("faulty.chatter", {"x": VECTOR}, "P(max) -> P(min)"),
        ("faulty.hang", {"x": VECTOR}, "S(0) -> S(0)"),
        ("faulty.scribble", {"x": VECTOR, "y": VECTOR}, "P(max), R -> P(max)"),
    )
    flags = ["--import", FAULTY, "--jobs", "1", "--time-limit", "4", "--json", "-"]
    done = command("check", claims, *flags, cwd=tmp_path)
    crash, chatter, hang, scribble = json.loads(done.stdout)["results"]
    assert done.returncode == 3
    assert "signal 9" in crash["error"]
    assert "faulty.crash.default(x=float32[4], code=9)" in crash["error"]
    assert "time limit of 4 s while running faulty.hang.default" in hang["error"]
    assert chatter["rules"][0]["verdict"] == scribble["rules"][0]["verdict"] == "holds"


def test_what_a_user_s_code_prints_goes_to_stderr_and_pytorch_s_noise_nowhere(tmp_path):
    # MKL prints an error for each matrix with a NaN.
    not_finite = {"shape": [2, 2], "dtype": "float32", "values": ["nan"] * 4}
    claims = claims_file(
        tmp_path,
        ("aten.linalg_lstsq", {"self": not_finite, "b": not_finite}, "R, R -> R, R, R, R"),
        ("faulty.chatter", {"x": VECTOR}, "R -> R"),
    )
    done = command("check", claims, "--import", FAULTY, "--jobs", "1", "--json", "-")
    assert len(json.loads(done.stdout)["results"]) == 2
    assert set(done.stderr.splitlines()) == {"loading", "running", "running in C"}


def test_a_kernel_may_use_a_thread_that_its_import_started(tmp_path):
    (tmp_path / "pooled.py").write_text(
        "import concurrent.futures, torch\n"
        "pool = concurrent.futures.ThreadPoolExecutor(1)\n"
        "pool.submit(int).result()\n"
        "@torch.library.custom_op('pooled::neg', mutates_args=())\n"
        "def neg(x: torch.Tensor) -> torch.Tensor:\n"
        "    return pool.submit(torch.neg, x).result()\n"
    )
    claims = claims_file(tmp_path, ("pooled.neg", {"x": VECTOR}, "S(0) -> S(0)"))
    done = command("check", claims, "--import", "pooled.py", "--time-limit", "20", cwd=tmp_path)
    assert done.returncode == 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_no_process_and_no_folder_behind(tmp_path, number):
    claims = claims_file(
        tmp_path,
        ("aten.neg", {"self": VECTOR}, "S(0) -> S(0)"),
        ("faulty.hang", {"x": VECTOR}, "S(0) -> S(0)"),
    )
    words = [*COMMAND, "check", claims, "--import", FAULTY, "--jobs", "1", "--json", "report.json"]
    marker, temporary = tmp_path / "hanging", tmp_path / "tmp"
    temporary.mkdir()
    places = {"TMPDIR": str(temporary), "TORCHINDUCTOR_CACHE_DIR": str(tmp_path / "cache")}
    with subprocess.Popen(
        words, cwd=tmp_path, env=os.environ | places, stderr=subprocess.PIPE, start_new_session=True
    ) as process:
        while not (marker.exists() and marker.read_text()):
            assert process.poll() is None
            time.sleep(0.1)
        # A terminal sends Ctrl-C to the whole group.
        (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
        # The pipe closes only when each process that inherited it has ended.
        process.communicate(timeout=60)
    assert not list(temporary.iterdir())
    if number != signal.SIGKILL:
        assert process.returncode == 128 + number
        finished, unfinished = json.loads((tmp_path / "report.json").read_text())["results"]
        assert finished["rules"][0]["verdict"] == "holds"
        assert "interrupted" in unfinished["error"]
        with pytest.raises(ProcessLookupError):
            os.kill(int(marker.read_text()), 0)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("absent.py", "no such file"),
        ("absent_module", "No module named 'absent_module'"),
        ("raises.py", r'(?s)raises.py", line 1.*ZeroDivisionError'),
    ],
)
def test_a_failed_import_is_bad_input(tmp_path, monkeypatch, name, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "raises.py").write_text("1 / 0\n")
    with pytest.raises(shardcheck.InputError, match=message):
        shardcheck.run("discover", "aten.mm", "--import", name)


def test_without_pytorch_the_command_says_what_to_install():
    script = "import sys; sys.modules['torch'] = None; import shardcheck.__main__"
    words = [sys.executable, "-c", script, "list", "aten.mm"]
    assert subprocess.run(words, capture_output=True).returncode == 0
    done = subprocess.run([*words, "--kernels", "torch"], capture_output=True, text=True)
    assert done.returncode == 2
    assert "pip install" in done.stderr


def test_pytorch_s_convolutions_get_local_groups(tmp_path):
    claims = json.loads((CASES / "nn-claims.json").read_text())
    grouped = [claim for claim in claims if claim["args"].get("groups", 1) > 1]
    (tmp_path / "grouped.json").write_text(json.dumps(grouped))
    report = shardcheck.run("check", tmp_path / "grouped.json", "--kernels", "torch").require()
    assert {result["rules"][0]["verdict"] for result in report.results} == {"holds", "refuted"}
