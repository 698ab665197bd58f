"""A command's jobs, run one after another or on an executor."""

import contextlib
import os
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Executor

from shardcheck import _core
from shardcheck.host import PythonHost
from shardcheck.isolation import IsolatedRun
from shardcheck.report import Report
from shardcheck.workers import JobFailed, setup_for

_COMMANDS = ("discover", "check", "audit", "models", "replay")


def run(*args: str | os.PathLike[str], executor: Executor | None = None) -> Report:
    """The report of a `discover`, `check`, `audit`, `models` or `replay` command line.

    Each job goes to `executor`, whose workers need this package and the modules of `--import`.
    After Ctrl-C, the `KeyboardInterrupt` has the finished results as its `report`.
    """
    plan = plan_command(*args)
    report = plan.report
    try:
        if report.kernels == "torch":
            with contextlib.closing(IsolatedRun(setup_for(plan, plan.jobs.values()))) as isolated:
                run_all(isolated, plan.jobs, report, executor)
        else:
            run_all(_run_builtin, plan.jobs, report, executor)
    except KeyboardInterrupt as interrupt:
        finished = {result["job"] for result in Report(report).results}
        for position in sorted(plan.jobs.keys() - finished):
            report.add_interrupted(position, plan.jobs[position])
        interrupt.report = Report(report, plan.baseline)  # type: ignore[attr-defined]
        raise
    return Report(report, plan.baseline)


def plan_command(*args: str | os.PathLike[str]) -> _core.Plan:
    if not args or args[0] not in _COMMANDS:
        raise _core.InputError(f"the command must be one of {', '.join(_COMMANDS)}")
    return _core.plan_cli([os.fspath(arg) for arg in args], PythonHost())


def run_all(
    work: Callable[[str], str],
    texts: Mapping[int, str],
    report: _core.Report,
    executor: Executor | None,
) -> None:
    """Adds to `report` the results of the jobs `texts`, which are keyed by position."""
    start = time.perf_counter()
    futures = {job: executor.submit(work, text) for job, text in texts.items() if executor}
    try:
        for job, text in texts.items():
            try:
                report.add(job, futures[job].result() if futures else work(text))
            except JobFailed as failure:
                report.add_failure(job, text, str(failure))
            except Exception as error:  # Each kind of executor has its own for a lost worker.
                if not futures or isinstance(error, _core.InputError):
                    raise
                report.add_failure(job, text, f"the executor raised {error!r}")
    finally:
        for future in futures.values():
            future.cancel()
    report.seconds = time.perf_counter() - start


def _run_builtin(text: str) -> str:
    """An executor can pickle this, but not the compiled function."""
    return _core.run_builtin_job(text)
