"""Pickles code as references that `loading.py` resolves, so that a script sees later edits."""

import contextlib
import dataclasses
import importlib
import inspect
import os
import pickle
import site
import sys
import sysconfig
import types
from typing import Any

from shardcheck.parallel import loading

_INSTALLED = tuple(
    os.path.join(folder, "")
    for folder in (
        sysconfig.get_path("stdlib"),
        *site.getsitepackages(),
        site.getusersitepackages(),
    )
)

Namespace = dict[str, Any]


def is_installed(path: str) -> bool:
    return os.path.join(path, "").startswith(_INSTALLED)


class Pickler(pickle.Pickler):
    """Adds the names of shardcheck's modules that it refers to to `own_modules`."""

    own_modules: set[str]

    def reducer_override(self, item: Any) -> Any:
        if isinstance(item, types.ModuleType):
            return _Module(vars(item)).__reduce__()
        if not isinstance(item, type | types.FunctionType) and not _is_wrapper(item):
            return NotImplemented
        if str(item.__module__).partition(".")[0] == "shardcheck":
            self.own_modules.add(item.__module__)
            return NotImplemented
        home = _home_of(item)
        if _is_named_in(home, item):
            if _is_importable(home):
                return NotImplemented
            return loading.load_name, (_Module(home), item.__qualname__)
        if isinstance(item, types.FunctionType):
            return _reduce_function(item)
        if isinstance(item, type) and "<locals>" in item.__qualname__:
            return _reduce_class(item, home)
        if not _is_importable(home):
            raise pickle.PicklingError(f"`{item.__qualname__}` is not found in a file")
        return NotImplemented


@dataclasses.dataclass
class _Module:
    """Unpickles as the module that has this namespace."""

    namespace: Namespace

    def __reduce__(self) -> tuple[Any, ...]:
        name = self.namespace["__name__"]
        if _is_importable(self.namespace) or name == "shardcheck":
            return importlib.import_module, (name,)
        source = (name, self.namespace.get("__package__"), _file_of(self.namespace))
        return loading.load_module, (source,)


def _is_wrapper(item: Any) -> bool:
    """Such as `functools.cache` makes. A bound method is pickled by way of its object."""
    is_callable = callable(item) and not inspect.ismethod(item)
    return is_callable and {"__wrapped__", "__qualname__"} <= getattr(item, "__dict__", {}).keys()


def _home_of(item: Any) -> Namespace:
    """The globals of the defining module, which need not be in `sys.modules`."""
    for member in vars(item).values() if isinstance(item, type) else [item]:
        function = getattr(member, "__func__", member) if isinstance(item, type) else member
        if inspect.isfunction(function) or _is_wrapper(function):
            namespace: Namespace = getattr(inspect.unwrap(function), "__globals__", {})
            if namespace.get("__name__") == item.__module__:
                return namespace
    return getattr(sys.modules.get(item.__module__), "__dict__", {})


def _is_named_in(namespace: Namespace, item: Any) -> bool:
    first, *rest = item.__qualname__.split(".")
    found = namespace.get(first)
    for name in rest:
        found = getattr(found, name, None)
    return found is item


def _is_importable(namespace: Namespace) -> bool:
    name, path = namespace.get("__name__", ""), namespace.get("__file__")
    if name == "__main__" or getattr(sys.modules.get(name), "__dict__", None) is not namespace:
        return False
    is_library = name.partition(".")[0] in ("torch", *sys.stdlib_module_names)
    return is_library or not path or not path.endswith(".py") or is_installed(path)


def _file_of(namespace: Namespace) -> str:
    path = namespace.get("__file__") or ""
    if not os.path.isfile(path):
        raise pickle.PicklingError(f"the code of `{namespace.get('__name__')}` is not in a file")
    return os.path.abspath(path)


def _variables_of(function: types.FunctionType) -> dict[str, Any]:
    variables = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # It has no value yet.
            variables[name] = cell.cell_contents
    return variables


def _reduce_function(function: types.FunctionType) -> tuple[Any, ...]:
    code = function.__code__
    namesakes = loading.codes_named(_file_of(function.__globals__), code.co_qualname)
    on_line = [i for i, c in enumerate(namesakes) if c.co_firstlineno == code.co_firstlineno]
    # pytest rewrites the code of a function with an `assert`, so that only its line is the same.
    matches = [i for i in on_line if namesakes[i] == code] or on_line
    if len(matches) != 1:
        raise pickle.PicklingError(f"`{code.co_qualname}` is not found in its file")
    attributes = {name: getattr(function, name) for name in ("__defaults__", "__kwdefaults__")}
    state = (_variables_of(function), attributes | vars(function))
    where = (_Module(function.__globals__), code.co_qualname, matches[0])
    return loading.load_function, where, state, None, None, loading.fill_function


def _reduce_class(kind: type, home: Namespace) -> tuple[Any, ...]:
    """The variables that its body needs are known only if its methods hold them."""
    members = (getattr(member, "__func__", member) for member in vars(kind).values())
    methods = [inspect.unwrap(member) for member in members if inspect.isfunction(member)]
    variables = {name: x for method in methods for name, x in _variables_of(method).items()}
    variables.pop("__class__", None)
    bodies = loading.codes_named(_file_of(home), kind.__qualname__)
    is_whole = len(bodies) == 1 and variables.keys() >= set(bodies[0].co_freevars)
    if not is_whole or dataclasses.is_dataclass(kind) or any(x is kind for x in variables.values()):
        raise pickle.PicklingError(f"`{kind.__qualname__}` must be defined at the top of its file")
    return loading.load_class, (_Module(home), kind.__qualname__, kind.__bases__, variables)
