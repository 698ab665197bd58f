"""`--log-level` on the native executable."""

import re

import pytest

from cli_support import load, mean_claim, refusal, run, save

COMMANDS = ["discover", "check", "audit", "replay", "list", "lookup", "export", "diff", "merge"]
DEBUG = re.compile(r"shardcheck: debug: \d\d:\d\d:\d\d\.\d{3} \[process \d+, thread (\d+)\] (.*)")


def debug_lines(*args):
    """The thread and the message of each line."""
    lines = run(*args, "--log-level", "debug").stderr.splitlines()
    return [DEBUG.fullmatch(line).groups() for line in lines]


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_takes_a_level(command):
    assert "error, warning, info or debug, not 'loud'" in refusal(command, "--log-level", "loud")


def test_a_level_hides_what_is_below_it():
    claims = save("claims.json", [mean_claim(4)])
    assert run("check", claims, "--json", "old.json").stderr == ""
    words = ["check", claims, "--baseline", "old.json", "--json", "-"]
    assert run(*words).stderr.startswith("shardcheck: info: against the baseline")
    assert run(*words, "--log-level", "Warning").stderr == ""
    assert refusal("check", "absent.json", "--log-level", "error").startswith("shardcheck: error: ")


def test_the_debug_log_has_kernels_files_and_each_job_s_start_and_end():
    claims = save("claims.json", [mean_claim(rows, op="mean") for rows in (2, 4, 6)])
    lines = debug_lines("check", claims, "--jobs", "2", "--json", "loud.json")
    log = "\n".join(message for _, message in lines)
    assert "using the builtin kernels" in log
    assert "'mean' is taken as aten.mean.dim" in log
    assert re.search(r"read \d+ bytes from claims.json", log)
    assert re.search(r"wrote \d+ bytes to loud.json", log)
    assert len(set(re.findall(r"started with seed (\d+)", log))) == 3
    for rows in (2, 4, 6):
        start, end = (line for line in lines if f"[mean-{rows}]" in line[1])
        assert start[0] == end[0] != lines[0][0]
        assert re.search(r"ended after \d+\.\d+ s", end[1])
    run("check", claims, "--json", "quiet.json")
    assert load("loud.json")["results"] == load("quiet.json")["results"]


def test_users_text_is_escaped_and_stays_on_its_line():
    claims = save("claims.json", [mean_claim(4, id="a\x1b[2J\nb {}")])
    assert any(r"[a\x1b[2J b {}]" in message for _, message in debug_lines("check", claims))
