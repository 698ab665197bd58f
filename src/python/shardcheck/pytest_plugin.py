"""Ops files, calls files and rules files as tests, one for each operator.

[pytest]
shardcheck =
    check rules/fused.rules --import my_ops
    audit --ops-file ops.txt --baseline known.json
"""

import shlex
from collections.abc import Generator

import pytest

from shardcheck.pytest_nodes import Command


def pytest_addoption(parser: pytest.Parser) -> None:
    what = "a shardcheck command line whose operators become tests"
    parser.addini("shardcheck", f"on each line, {what}", type="linelist")
    parser.getgroup("shardcheck").addoption(
        "--shardcheck", action="append", default=[], metavar="COMMAND", help=what
    )


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(
    session: pytest.Session, config: pytest.Config, items: list[pytest.Item]
) -> Generator[None, None, None]:
    """Adds the tests before other plugins select among them, as `-k` does."""
    commands = [(line, config.invocation_params.dir) for line in config.getoption("shardcheck")]
    # Naming test files on the command line means those alone.
    if not commands and config.args_source != pytest.Config.ArgsSource.ARGS:
        commands = [(line, config.rootpath) for line in config.getini("shardcheck")]
    for line, directory in commands:
        command = Command.from_parent(
            session,
            name=line,
            nodeid=f"shardcheck[{line}]",
            words=shlex.split(line),
            base=directory,
        )
        items += session.genitems(command)
    return (yield)
