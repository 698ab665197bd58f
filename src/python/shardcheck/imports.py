"""Loading the user's operators: what `--import` does."""

import contextlib
import importlib
import importlib.util
import sys
import traceback
from collections.abc import Iterable
from pathlib import Path

from shardcheck._core import InputError

# What the latest `load_all` was given, for a finding's script to load too.
loaded: list[str] = []


def load_all(names: Iterable[str]) -> None:
    """Loads each module, Python file or compiled library once. Raises `InputError`."""
    loaded[:] = dict.fromkeys(names)
    for name in loaded.copy():
        try:
            # A report may be on its way to stdout.
            with contextlib.redirect_stdout(sys.stderr):
                _load(name)
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            raise InputError(f"--import {name} failed:\n{_users_traceback(error)}") from error


def _load(name: str) -> None:
    path = Path(name).expanduser()
    if path.suffix not in (".py", ".so", ".dylib") and not path.is_file() and "/" not in name:
        _add_to_path(Path.cwd())
        importlib.import_module(name)
    elif (path / "__init__.py").is_file():
        _add_to_path(path.resolve().parent)
        importlib.import_module(path.resolve().name)
    elif not path.is_file():
        raise InputError(f"--import {name}: no such file")
    elif path.suffix in (".so", ".dylib"):
        importlib.import_module("torch").ops.load_library(path)
    else:
        _load_source(path.resolve())


def _load_source(path: Path) -> None:
    # Under its own name, so that another file's `import` of it registers nothing twice.
    name = path.stem
    while name in sys.modules:
        if Path(getattr(sys.modules[name], "__file__", None) or "").resolve() == path:
            return
        name += "_"
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise InputError(f"--import {path}: not a Python file")
    _add_to_path(path.parent)
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise


def _add_to_path(directory: Path) -> None:
    if str(directory) not in sys.path:
        sys.path.append(str(directory))


def _users_traceback(error: BaseException) -> str:
    summary = traceback.TracebackException.from_exception(error)
    summary.stack[:] = [
        frame
        for frame in summary.stack
        if frame.filename not in (__file__, importlib.__file__)
        and not frame.filename.startswith("<frozen")
    ]
    return "".join(summary.format()).rstrip()
