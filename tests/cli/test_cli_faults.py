"""Whatever befalls a run, finished results and earlier reports survive."""

import contextlib
import os
import pty
import re
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest

from cli_support import BINARY, load, mean_claim, refusal, run, save, verdicts

EARLIER = "an earlier report"
# The false claim ends at its first trial, and the true one would take hours.
ENDLESS = ("--trials", "10000000", "--jobs", "1")


def endless_claims():
    return save("claims.json", [mean_claim(5), mean_claim(20_000)])


@pytest.mark.parametrize("flag", ["--json", "--html", "--junit", "--markdown"])
@pytest.mark.parametrize("path", ["absent/report", ".", "claims.json/report"])
def test_an_unwritable_path_is_refused_before_the_run(flag, path):
    assert f"cannot write {path}" in refusal("check", endless_claims(), *ENDLESS, flag, path)
    assert os.listdir() == ["claims.json"]


def test_a_report_never_replaces_an_input():
    claims = save("claims.json", [mean_claim(4)])
    assert "would overwrite" in refusal("check", claims, "--json", "./claims.json")
    assert load(claims) == [mean_claim(4)]


def test_a_report_keeps_the_link_and_the_mode_of_the_file_that_it_replaces():
    Path("real.json").touch(mode=0o600)
    Path("link.json").symlink_to("real.json")
    run("check", save("claims.json", [mean_claim(4)]), "--json", "link.json")
    assert verdicts(load("real.json")) == ["holds"]
    assert Path("real.json").stat().st_mode & 0o777 == 0o600


def test_a_full_disk_harms_no_earlier_report():
    Path("report.json").write_text(EARLIER)
    args = ("check", save("claims.json", [mean_claim(5)]), "--json", "report.json")
    done = run(
        *args, status=2, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))
    )
    assert "cannot write report.json" in done.stderr
    assert "refuted  S(0) -> P(avg)" in done.stdout
    assert Path("report.json").read_text() == EARLIER
    assert sorted(os.listdir()) == ["claims.json", "report.json"]


def test_results_that_cannot_be_written_are_kept_elsewhere():
    args = ("check", save("claims.json", [mean_claim(5)]), "--json", "/dev/full")
    done = run(*args, "--junit", "results.xml", status=2)
    assert "No space left" in done.stderr
    assert verdicts(load(re.search(r"kept in (.*)", done.stderr)[1])) == ["refuted"]
    assert Path("results.xml").exists()


def test_a_closed_pipe_costs_neither_the_report_nor_the_status():
    reader, writer = os.pipe()
    os.close(reader)
    args = [BINARY, "check", save("claims.json", [mean_claim(5)]), "--json", "-"]
    done = subprocess.run([*args, "--junit", "results.xml"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")
    assert "<failure" in Path("results.xml").read_text()


@contextlib.contextmanager
def halfway(*flags, **options):
    """A run whose progress line has counted one finished job."""
    screen, terminal = pty.openpty()
    args = [BINARY, "check", endless_claims(), *ENDLESS, "--json", "report.json", *flags]
    environment = {**os.environ, "TERM": "xterm"}
    with subprocess.Popen(
        args, stdout=subprocess.PIPE, stderr=terminal, env=environment, **options
    ) as process:
        os.close(terminal)
        try:
            shown = b""
            while b"1 of 2 jobs done, 1 finding" not in shown:
                shown += os.read(screen, 1000)
                assert len(shown) < 20_000
            yield process
        finally:
            process.kill()
            os.close(screen)


def interrupt(signal_number, times=1):
    # The tests themselves may run under nohup, which the child would inherit.
    with halfway(preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)) as process:
        for _ in range(times):
            process.send_signal(signal_number)
            time.sleep(0.001)
        assert b"refuted" in process.communicate(timeout=30)[0]
    assert process.returncode == 128 + signal_number


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("times", [1, 3])
def test_an_interrupt_keeps_the_finished_results(signal_number, times):
    interrupt(signal_number, times)
    partial = load("report.json")
    assert partial["interrupted"]
    assert verdicts(partial) == ["refuted"]
    assert "interrupted" in partial["results"][1]["error"]
    assert "interrupted" in refusal("merge", "report.json")


def test_a_later_ctrl_c_ends_a_run_that_cannot_finish_writing():
    os.mkfifo("unread")
    with halfway("--junit", "unread") as process:
        process.send_signal(signal.SIGINT)
        time.sleep(1)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == -signal.SIGINT


def test_under_nohup_a_hangup_changes_nothing():
    with halfway(preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)) as process:
        process.send_signal(signal.SIGHUP)
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.3)


def test_an_interrupt_harms_no_earlier_report():
    Path("report.json").write_text(EARLIER)
    interrupt(signal.SIGINT)
    assert Path("report.json").read_text() == EARLIER
    assert verdicts(load("report.partial.json")) == ["refuted"]


def cost(*args):
    """The CPU time and the peak memory of one run, which other load on the machine leaves alone."""
    process = subprocess.Popen([BINARY, *args], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode in (0, 1)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss


def assert_linear(small, large):
    """At ten times the work; quadratic growth would be a hundredfold."""
    for before, after in zip(small, large, strict=True):
        assert after < 25 * before


def test_cost_grows_with_the_number_of_calls_and_no_faster():
    def costs(count):
        claims = save("claims.json", [mean_claim(2 + i % 4, id=str(i)) for i in range(count)])
        checking = cost("check", claims, "--trials", "8", "--json", "r.json")
        views = ("--html", "r.html", "--junit", "r.xml", "--markdown", "r.md")
        return *checking, *cost("merge", "r.json", "--baseline", "r.json", *views)

    assert_linear(costs(500), costs(5000))


def test_cost_grows_with_the_size_of_tensors_and_no_faster():
    def costs(rows):
        claims = save("claims.json", [mean_claim(rows), mean_claim(rows, rule="S(0) -> P(sum)")])
        return cost("check", claims, "--json", "r.json", "--html", "r.html")

    assert_linear(costs(1000), costs(10_000))
