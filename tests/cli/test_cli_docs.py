"""The commands on the command line's pages run, and print what the pages say."""

import re
import shlex
from pathlib import Path

import pytest

from cli_support import ROOT, report, run, verdicts


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    found = re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    assert found
    return found


@pytest.mark.parametrize("page", ["cli.md", "ci.md"])
def test_the_commands_run(page):
    Path("data").symlink_to(ROOT / "data")
    for line in "".join(blocks(page, "sh")).splitlines():
        run(*shlex.split(line, comments=True)[1:], status=1 if line.endswith("# exits 1") else 0)


def test_the_counterexample_is_what_the_command_prints():
    command, printed = blocks("cli.md", "console")[0].replace("\\\n", "").split("\n", 1)
    assert run(*shlex.split(command)[2:], status=1).stdout.startswith(printed)


def test_the_readme_shows_what_its_commands_print():
    for block, status in zip(blocks("../README.md", "console"), (0, 1), strict=True):
        command, printed = block.split("\n", 1)
        assert run(*shlex.split(command)[2:], status=status).stdout.startswith(printed)


def test_the_claims_file_is_read():
    assert verdicts(report("check", "-", input=blocks("formats.md", "json")[0])) == ["refuted"]
