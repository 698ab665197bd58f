"""Whose code decides how an operator is sharded: PyTorch's alone, or a user's too."""

import contextlib
import functools
import hashlib
import sys
import types
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import torch
import torch.distributed.tensor

from shardcheck.dtensor import internals
from shardcheck.dtensor.internals import RuleSource

_DTENSOR = torch.distributed.tensor
_STOCK_NAMESPACES = ("aten", "prims")
_STOCK_PACKAGES = {"torch", "shardcheck", "typing_extensions", *sys.stdlib_module_names}


def stock_digest(overload: Any) -> str:
    """Identifies the code behind PyTorch's own operator. It is empty if any other has a part."""
    reached = functions_behind([*_members_of_dtensor(), *_rules_behind(overload)])
    if overload.namespace not in _STOCK_NAMESPACES or not all(map(_is_stock, reached)):
        return ""
    rules = functions_behind(internals.registrations(overload))
    return " ".join([_installed_digest(), *sorted(rule.__qualname__ for rule in rules)])


def _rules_behind(overload: Any) -> Iterator[Any]:
    yield from internals.registrations(overload)
    has_rules = internals.rule_source(overload) in (RuleSource.table, RuleSource.function)
    if has_rules and not internals.is_composite(overload):
        return
    # It may call any other operator of PyTorch's.
    for other in internals.with_rules():
        if other.namespace in _STOCK_NAMESPACES:
            yield from internals.registrations(other)


@functools.cache
def _installed_digest() -> str:
    """The version is not enough: in a checkout of PyTorch it stays as the rules are edited."""
    digest = hashlib.sha256(f"{torch.__version__} {torch.version.git_version}".encode())
    for package in (_DTENSOR, torch._decomp, torch._refs):
        for path in sorted(Path(package.__path__[0]).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()


def _is_stock(function: types.FunctionType) -> bool:
    # Its `__module__` would be that of whatever it claims to wrap.
    package = str(function.__globals__.get("__name__")).partition(".")[0]
    return package in _STOCK_PACKAGES or package.startswith("namedtuple_")


def _members_of_dtensor() -> Iterator[Any]:
    """Where a patch would lie."""
    for name, module in list(sys.modules.items()):
        if not name.startswith(_DTENSOR.__name__):
            continue
        for member in list(vars(module).values()):
            is_own_class = isinstance(member, type) and member.__module__ == name
            yield from vars(member).values() if is_own_class else [member]


def functions_behind(values: Iterable[Any]) -> list[types.FunctionType]:
    """The functions among `values`, and those that they wrap."""
    seen: dict[int, Any] = {}
    pending = list(values)
    while pending:
        value = pending.pop()
        if id(value) in seen:
            continue
        seen[id(value)] = value
        if isinstance(value, functools.partial):
            pending += [value.func, *value.args, *value.keywords.values()]
        elif isinstance(value, types.MethodType | staticmethod | classmethod):
            pending.append(value.__func__)
        elif isinstance(value, types.FunctionType):
            for cell in value.__closure__ or ():
                # A variable that has not been assigned has an empty cell.
                with contextlib.suppress(ValueError):
                    pending.append(cell.cell_contents)
    return [value for value in seen.values() if isinstance(value, types.FunctionType)]
