"""How a finding's script gets classes and functions from the user's files, as they are now."""

import ast
import builtins
import contextlib
import functools
import importlib
import pathlib
import sys
import types
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

# A module's name, its package and its file.
Source = tuple[str, str | None, str]

_DEFINITIONS = (
    ast.Import,
    ast.ImportFrom,
    ast.FunctionDef,
    ast.ClassDef,
    ast.Assign,
    ast.AnnAssign,
)


class _CheckReached(BaseException):
    """It passes the handlers in the user's code."""


class StandIn(types.ModuleType):
    """Takes the checker's place in the user's files, and runs no check."""

    fixed = within = example = staticmethod(lambda first, *_, **__: first)

    def __getattr__(self, name: str) -> Any:
        def check(*_: Any, **__: Any) -> None:
            raise _CheckReached

        if name.startswith("_"):
            raise AttributeError(name)
        return type(name, (Exception,), {}) if name[0].isupper() else check


@functools.cache
def load_module(source: Source) -> types.ModuleType:
    """Runs a file up to its first check. After that, and in a main block, it only defines names."""
    name, package, path = source
    if package:
        with contextlib.suppress(ImportError):
            importlib.import_module(package)
    if getattr(sys.modules.get(name), "__file__", None) == path:
        return sys.modules[name]
    module = types.ModuleType(pathlib.Path(path).stem if name == "__main__" else name)
    module.__file__, module.__package__ = path, package
    sys.modules.setdefault(module.__name__, module)
    flags = _compiled(path).co_flags

    def run(statement: ast.stmt) -> None:
        # The flags carry the file's `__future__` imports to each statement.
        exec(compile(ast.Module([statement], []), path, "exec", flags), vars(module))

    def define(statements: Sequence[ast.stmt]) -> None:
        for statement in statements:
            # It may need the result of something that did not run.
            with contextlib.suppress(Exception, SystemExit, _CheckReached):
                if isinstance(statement, _DEFINITIONS):
                    run(statement)

    statements = ast.parse(pathlib.Path(path).read_bytes(), path).body
    for index, statement in enumerate(statements):
        try:
            run(statement)
        except _CheckReached:
            define(statements[index + 1 :])
            break
        except ModuleNotFoundError as error:
            if not str(error.name).startswith("shardcheck."):
                raise
        is_if = name == "__main__" and isinstance(statement, ast.If)
        if is_if and ast.unparse(statement).startswith("if __name__ == '__main__':"):
            define(statement.body)  # type: ignore[attr-defined]
    return module


def load_name(module: types.ModuleType, qualname: str) -> Any:
    return functools.reduce(getattr, qualname.split("."), module)


def load_function(module: types.ModuleType, qualname: str, index: int) -> types.FunctionType:
    """A lambda or a local function, for `fill_function`. `index` tells namesakes apart."""
    code = codes_named(str(module.__file__), qualname)[index]
    cells = tuple(types.CellType() for _ in code.co_freevars)
    return types.FunctionType(code, vars(module), closure=cells)


def fill_function(function: Any, state: tuple[Mapping[str, Any], Mapping[str, Any]]) -> None:
    """Apart from `load_function`, since a closure may hold the function itself."""
    variables, attributes = state
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        if name in variables:
            cell.cell_contents = variables[name]
    for name, value in attributes.items():
        setattr(function, name, value)


def load_class(
    module: types.ModuleType, qualname: str, bases: Sequence[type], variables: Mapping[str, Any]
) -> Any:
    """A class that is defined in a function."""
    body = load_function(module, qualname, 0)
    fill_function(body, (variables, {}))
    return builtins.__build_class__(body, body.__name__, *bases)


def codes_named(path: str, qualname: str) -> list[types.CodeType]:
    def walk(code: types.CodeType) -> Iterator[types.CodeType]:
        yield code
        for constant in code.co_consts:
            if isinstance(constant, types.CodeType):
                yield from walk(constant)

    return [code for code in walk(_compiled(path)) if code.co_qualname == qualname]


def _compiled(path: str) -> types.CodeType:
    return compile(pathlib.Path(path).read_bytes(), path, "exec")
