"""Keeping what kernels say from spoiling a verdict or a report."""

import contextlib
import logging
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import TypeVar

T = TypeVar("T")


def printable(text: str) -> str:
    """With escapes for lone surrogates, which the engine's UTF-8 cannot hold."""
    return text.encode(errors="backslashreplace").decode()


def quieten_pytorch() -> None:
    """Its kernels log a warning for each odd trial. This counts only before it is imported."""
    os.environ.setdefault("TORCH_CPP_LOG_LEVEL", "ERROR")


@contextlib.contextmanager
def without_logging() -> Iterator[None]:
    """DTensor logs a traceback for many a call that it refuses, and advice on each rank."""
    level = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        yield
    finally:
        logging.disable(level)


def quietly(work: Callable[[], T]) -> T:
    """Trials overflow and divide by zero on purpose, and a warning made an error would refute."""
    with warnings.catch_warnings(action="ignore"):
        if "torch" not in sys.modules:
            return work()
        from shardcheck.pytorch.operators import with_python_warnings

        return with_python_warnings(work)
