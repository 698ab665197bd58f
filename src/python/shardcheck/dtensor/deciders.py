"""Which function of DTensor to read for a finding, and where it is."""

import inspect
import pkgutil
import types
from pathlib import Path
from typing import Any

import torch.distributed.tensor

from shardcheck.dtensor import internals
from shardcheck.dtensor.provenance import functions_behind

_PACKAGE = torch.distributed.tensor
_FOLDER = Path(_PACKAGE.__path__[0])
# These wrap the functions that are registered, or derive one overload's from another's.
_WRAPPERS = ("autogen.py", "utils.py", "single_dim_strategy.py", "_register_sharding.py")


def named(name: str) -> str:
    """For "_api:DTensor.redistribute". Empty if this version of PyTorch lacks it."""
    try:
        return _described(inspect.unwrap(pkgutil.resolve_name(f"{_PACKAGE.__name__}.{name}")))
    except (ImportError, AttributeError):
        return ""


def of_operator(overload: Any) -> str:
    registered = internals.deciding_registration(overload)
    if registered is None:
        return named("_decompositions:DecompShardingStrategy.propagate_strategy")
    functions = functions_behind([registered])
    own = (f for f in functions if Path(f.__code__.co_filename).name not in _WRAPPERS)
    return next(map(_described, [*own, *functions]), "")


def _described(function: types.FunctionType) -> str:
    path = Path(function.__code__.co_filename)
    shown = path.relative_to(_FOLDER) if path.is_relative_to(_FOLDER) else path.name
    name = function.__qualname__.partition(".<locals>")[0]
    return f"{name}, {shown}:{function.__code__.co_firstlineno}"
