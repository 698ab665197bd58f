"""A program that shows a model's fault on gloo, with only the user's code and PyTorch."""

import base64
import dataclasses
import inspect
import io
import os
import re
import sys
import types
import warnings
import zlib

import torch

from shardcheck.messages import printable
from shardcheck.parallel import (
    averaging,
    comparison,
    errors,
    loading,
    pickling,
    randomness,
    replay,
    training,
)
from shardcheck.parallel.comparison import Trial

_MOST_BYTES = 2_000_000
# Floats hardly compress, so more than this is not worth the time.
_MOST_RAW_BYTES = 2 * _MOST_BYTES
_TOO_LARGE = f"it would be larger than {_MOST_BYTES // 10**6} MB"

_PARTS = (errors, randomness, training, averaging, comparison, loading, replay)

_HEADER = """\
# Trains the plain model and the parallel one on gloo processes, and fails while they differ.
# Classes and functions are read from their files on each run. Objects stay as they were when the
# fault was found: the model's attributes, a partial's arguments and a closure's variables.
"""


def script_for(
    trial: Trial, mesh: tuple[int, ...], axes: tuple[str, ...] | None, notes: dict[str, str]
) -> str:
    """The program's text, or "" with the reason in `notes`."""
    try:
        _require(sum(x.nbytes for x in trial.values) <= _MOST_RAW_BYTES, _TOO_LARGE)
        packed, modules = _packed(trial)
        folders = [os.path.abspath(folder) for folder in sys.path if os.path.isdir(folder or ".")]
        folders = [folder for folder in dict.fromkeys(folders) if not pickling.is_installed(folder)]
        script = "\n\n".join(
            [
                _HEADER,
                *map(_source_of, modules),
                f'PACKED = """\n{packed}"""\n\nif __name__ == "__main__":\n'
                f"    sys.exit(replay({tuple(mesh)!a}, {axes!a}, {folders!a}, PACKED))\n",
            ]
        )
        _require(len(script) <= _MOST_BYTES, _TOO_LARGE)
    # Pickling runs the user's code, and no failure of it may lose the finding.
    except Exception as error:
        reason = str(error).partition("\n")[0] or type(error).__name__
        notes["script"] = f"there is none: {printable(reason)}"
        return ""
    return script


def _packed(trial: Trial) -> tuple[str, list[types.ModuleType]]:
    """The trial as text, and the modules of ours that the script must have."""
    referred: set[str] = set()

    class Pickler(pickling.Pickler):
        own_modules = referred

    # The model then shares the trial's weights, which are saved once.
    _, weights, _ = trial.training.by_name(trial.values)
    step = dataclasses.replace(trial.training, model=trial.training.copy_with(weights))
    trial = dataclasses.replace(trial, training=step)
    saved = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        pickler = types.SimpleNamespace(__name__="pickle", Pickler=Pickler)
        torch.save(trial, saved, pickle_module=pickler, pickle_protocol=4)
    _require(saved.tell() <= _MOST_RAW_BYTES, _TOO_LARGE)

    # Such as the plan that `shardcheck models` applies.
    others = [sys.modules[name] for name in sorted(referred) if sys.modules[name] not in _PARTS]
    for other in others:
        stands_alone = "from shardcheck" not in inspect.getsource(other)
        _require(stands_alone, f"it would need `{other.__name__}`")
    packed = base64.encodebytes(zlib.compress(saved.getvalue())).decode()
    return packed, [*_PARTS, *others]


def _source_of(module: types.ModuleType) -> str:
    """The parts share the script's one namespace, and so import nothing from each other."""
    return re.sub(r"(?m)^from shardcheck\S* import (\([^)]*\)|.*)\n", "", inspect.getsource(module))


def _require(condition: bool, reason: str) -> None:
    if not condition:
        raise ValueError(reason)
