"""A run's report, in Python."""

import json
import os
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

from shardcheck import _core
from shardcheck._core import InputError, Standing


class ReportError(AssertionError):
    """A report that fails a test. The message is the report as the CLI prints it."""

    def __init__(self, message: str, report: "Report | None" = None) -> None:
        super().__init__(message)
        self.report = report


class Refuted(ReportError):
    """A rule has a counterexample, or a verdict differs from the one expected."""


class NotJudged(ReportError):
    """Nothing was refuted, but a call could not run or a rule had too few informative trials."""


class Report:
    """Prints as the CLI's output. `rule in report` says whether that rule holds."""

    def __init__(self, report: _core.Report, baseline: _core.Report | None = None) -> None:
        self._report = report
        self._baseline = baseline

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "Report":
        return Report(_core.Report.read(os.fspath(path)))

    @cached_property
    def results(self) -> list[dict[str, Any]]:
        """The `results` of the JSON report."""
        results: list[dict[str, Any]] = json.loads(self.to_json())["results"]
        return results

    @property
    def rules(self) -> list[str]:
        """The rules that hold in every result."""
        holding = [
            [judged["rule"] for judged in result.get("rules", []) if judged["verdict"] == "holds"]
            for result in self.results
        ]
        first, *others = holding or [[]]
        return [rule for rule in first if all(rule in other for other in others)]

    def require(self) -> "Report":
        """Raises `Refuted` or `NotJudged` where the CLI's exit status is 1 or 3."""
        __tracebackhide__ = True
        standing = self._report.standing(self._baseline)
        if standing is Standing.fine:
            return self
        error = Refuted if standing is Standing.failed else NotJudged
        raise error(f"\n{self!r}", self)

    def to_json(self) -> str:
        return self._report.to_json()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes JSON, HTML, JUnit XML or Markdown, as the file's suffix says."""
        report = self._report
        writers: dict[str, Callable[[_core.Report | None], str]] = {
            ".json": lambda _: report.to_json(),
            ".html": report.to_html,
            ".xml": report.to_junit,
            ".md": report.to_markdown,
        }
        suffix = Path(path).suffix.lower()
        if suffix not in writers:
            raise InputError(f"{path}: a report's name ends in one of {', '.join(writers)}")
        _core.write_text(os.fspath(path), writers[suffix](self._baseline))

    def __contains__(self, rule: str) -> bool:
        return str(_core.Rule.parse(rule)) in self.rules

    def __repr__(self) -> str:
        return self._report.to_text(self._baseline).rstrip()

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_json, (self.to_json(),)


def _from_json(text: str) -> Report:
    return Report(_core.Report.parse(text, "a pickled report"))
