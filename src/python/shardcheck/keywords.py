"""The keywords that a function or an operator takes."""

import inspect
import sys
from collections.abc import Callable
from typing import Any


def takes_keyword(target: Callable[..., Any] | str, name: str) -> bool:
    """Whether a parameter has this name. PyTorch's compiled functions go by their operators'."""
    if isinstance(target, str) or "torch" in sys.modules:
        from shardcheck.pytorch.examples import schemas_behind

        if schemas := schemas_behind(target):
            return any(p.name == name for schema in schemas for p in schema.parameters)
    try:
        return name in inspect.signature(getattr(target, "forward", target)).parameters  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return False
