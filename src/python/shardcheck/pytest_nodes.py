"""The collector and the tests of the pytest plugin."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from shardcheck import _core
from shardcheck.batch import plan_command, run_all
from shardcheck.report import Report, ReportError
from shardcheck.workers import JobFailed, Workers, setup_for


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
        by_operator: dict[str, dict[int, str]] = {}
        for position, text in self._plan.jobs.items():
            by_operator.setdefault(json.loads(text)["op"], {})[position] = text
        if unknown := self._operators - {None, *by_operator}:
            raise self.CollectError(f"shardcheck {self.name}: no test for {unknown.pop()}")
        for name, texts in by_operator.items():
            if self._operators & {None, name}:
                yield OperatorTest.from_parent(self, name=name, texts=texts)

    def setup(self) -> None:
        # A fork would have whatever earlier tests have left in this process.
        setup = setup_for(self._plan, self._plan.jobs.values())
        self._workers = Workers(setup, fresh_in=str(self._base))

    def teardown(self) -> None:
        self._workers.close()

    def judge(self, texts: dict[int, str]) -> Report:
        report = self._plan.report
        work = self._run_in_worker if report.kernels == "torch" else _core.run_builtin_job
        run_all(work, texts, report, executor=None)
        return Report(report, self._plan.baseline)

    def _run_in_worker(self, text: str) -> str:
        try:
            return self._workers.result(text)
        except _core.InputError as error:
            raise JobFailed(error) from None


class OperatorTest(pytest.Item):
    def __init__(self, *, texts: dict[int, str], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._texts = texts

    def runtest(self) -> None:
        assert isinstance(self.parent, Command)
        self.parent.judge(self._texts).require()

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, ReportError):
            return str(excinfo.value).lstrip("\n")
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, None, str]:
        # Given the name alone, `pytest -v` would print the id with "::" for each of its dots.
        return self.path, None, f"[shardcheck] {self.name}"
