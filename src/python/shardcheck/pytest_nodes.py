"""The collector and the tests of the pytest plugin."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from shardcheck import _core
from shardcheck.batch import plan_command
from shardcheck.report import Report, ReportError
from shardcheck.workers import Workers, setup_for


class Command(pytest.Collector):
    """One command line. Its tests share a worker process, so a crash fails one of them."""

    def __init__(
        self, *, words: list[str], base: Path, operators: set[str | None], **kwargs: Any
    ) -> None:
        """None among the `operators` stands for all."""
        super().__init__(**kwargs)
        self._words = words
        self._base = base
        self._operators = operators

    def collect(self) -> Iterator["OperatorTest"]:
        try:
            with contextlib.chdir(self._base):
                self._plan = plan_command(*self._words)
        except _core.InputError as error:
            raise self.CollectError(f"shardcheck {self.name}: {error}") from error
        self._texts = list(self._plan.jobs.values())
        by_operator: dict[str, list[int]] = {}
        for position, text in enumerate(self._texts):
            by_operator.setdefault(json.loads(text)["op"], []).append(position)
        if unknown := self._operators - {None, *by_operator}:
            raise self.CollectError(f"shardcheck {self.name}: no test for {unknown.pop()}")
        for name, positions in by_operator.items():
            if self._operators & {None, name}:
                yield OperatorTest.from_parent(self, name=name, positions=positions)

    def setup(self) -> None:
        # A fork would have whatever earlier tests have left in this process.
        self._workers = Workers(setup_for(self._plan, self._texts), fresh_in=str(self._base))

    def teardown(self) -> None:
        self._workers.close()

    def judge(self, positions: list[int]) -> Report:
        sink = _ReportSink(self._plan.report, self._texts)
        if sink.report.kernels == "torch":
            self._workers.run({job: self._texts[job] for job in positions}, sink)
        else:
            for job in positions:
                sink.finished(job, _core.run_builtin_job(self._texts[job]))
        return Report(sink.report, self._plan.baseline)


class OperatorTest(pytest.Item):
    def __init__(self, *, positions: list[int], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._positions = positions

    def runtest(self) -> None:
        assert isinstance(self.parent, Command)
        self.parent.judge(self._positions).require()

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, ReportError):
            return str(excinfo.value).lstrip("\n")
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, None, str]:
        # Given the name alone, `pytest -v` would print the id with "::" for each of its dots.
        return self.path, None, f"[shardcheck] {self.name}"


class _ReportSink:
    def __init__(self, report: _core.Report, texts: list[str]) -> None:
        self.report = report
        self._texts = texts

    def started(self) -> None:
        pass

    def finished(self, job: int, results: str) -> None:
        self.report.add(job, results)

    def failed(self, job: int, why: str) -> None:
        self.report.add_failure(job, self._texts[job], why)

    refused = failed

    def stopped(self) -> bool:
        return False
