"""Ops files, calls files and rules files as tests, one for each operator.

[pytest]
shardcheck =
    check rules/fused.rules --import my_ops
    audit --ops-file ops.txt --baseline known.json
"""

import re
import shlex
from collections.abc import Generator
from pathlib import Path, PurePath

import pytest

from shardcheck.pytest_nodes import Command

# Below the root directory pytest prints an id after "../".
_TEST_ID = re.compile(r"(?:[^\[]*/)?shardcheck\[(?P<line>.*)\](?:::(?P<operator>[^\]]+))?", re.S)
# The command lines that the arguments name, each with its operators. None stands for all.
_NAMED = pytest.StashKey[dict[str, set[str | None]]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    what = "a shardcheck command line whose operators become tests"
    parser.addini("shardcheck", f"on each line, {what}", type="linelist")
    parser.getgroup("shardcheck").addoption(
        "--shardcheck", action="append", default=[], metavar="COMMAND", help=what
    )


@pytest.hookimpl(tryfirst=True)
def pytest_collection(session: pytest.Session) -> None:
    """Takes our tests' ids from among the arguments, where pytest would look for files."""
    config = session.config
    named = config.stash.setdefault(_NAMED, {})
    # pytest normalises an id as if it were a path, so "a/./b" in it comes back as "a/b".
    known: dict[PurePath, str] = {PurePath(line): line for line in config.getini("shardcheck")}
    for match in filter(None, map(_TEST_ID.fullmatch, config.args)):
        line: str = match["line"]
        named.setdefault(known.get(PurePath(line), line), set()).add(match["operator"])
    config.args = [arg for arg in config.args if not _TEST_ID.fullmatch(arg)]


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(
    session: pytest.Session, config: pytest.Config, items: list[pytest.Item]
) -> Generator[None, None, None]:
    """Adds the tests before other plugins select among them, as `-k` does."""
    configured, given = config.getini("shardcheck"), config.getoption("shardcheck")
    named = config.stash.get(_NAMED, {})
    wanted: dict[str, set[str | None]] = {
        line: {None} for line in given or (configured if _asks_for_all(config) else [])
    }
    for line, operators in named.items():
        if line in given or line not in wanted:
            wanted[line] = operators
    for line, operators in wanted.items():
        is_configured = line in configured and line not in given
        command = Command.from_parent(
            session,
            name=line,
            nodeid=f"shardcheck[{line}]",
            words=shlex.split(line),
            base=config.rootpath if is_configured else config.invocation_params.dir,
            operators=operators,
        )
        items += session.genitems(command)
    return (yield)


def _asks_for_all(config: pytest.Config) -> bool:
    """Naming only test files or tests means those alone."""
    return config.args_source != pytest.Config.ArgsSource.ARGS or any(
        "::" not in arg and not Path(config.invocation_params.dir, arg).is_file()
        for arg in config.args
    )
