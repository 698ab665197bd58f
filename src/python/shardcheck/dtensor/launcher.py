"""Ranks as gloo processes, forked from a copy of this process that has run no backward pass.

Where PyTorch sees an accelerator, or has pretended to for its fake tensors, it refuses autograd in
any fork that is made after one.
"""

import functools
import pickle
from collections.abc import Sequence
from multiprocessing.connection import Connection

from shardcheck import processes
from shardcheck.dtensor import internals
from shardcheck.dtensor.rank import Piece, Scene, Task, perform
from shardcheck.functions.ranks import RankError
from shardcheck.messages import without_logging
from shardcheck.processes import Child, Died
from shardcheck.pytorch.gloo import SetupError, run_on_gloo

# At most one, with what it was started for.
_launchers: dict[object, Child] = {}


def start_launcher(operators: object) -> None:
    """One serves for as long as `operators`, which it must know, stay the same."""
    if operators not in _launchers or _launchers[operators].has_ended():
        while _launchers:
            _launchers.popitem()[1].end()
        _launchers[operators] = Child(_serve)


def perform_on_gloo(scene: Scene, tasks: Sequence[Task]) -> list[list[Piece]]:
    """Each rank's outputs. Raises `RankError` or `SetupError`."""
    (launcher,) = _launchers.values()
    # Pickled here, or PyTorch would send each tensor through shared memory.
    launcher.send(pickle.dumps((scene, tasks)))
    try:
        reply: list[list[Piece]] | Exception = pickle.loads(launcher.receive())
    except (Died, OSError) as error:
        raise SetupError(f"the process that starts gloo ranks is gone: {error}") from None
    if isinstance(reply, Exception):
        raise reply
    return reply


def _serve(parent: Connection) -> None:
    processes.end_with_parent()
    while True:
        scene, tasks = pickle.loads(parent.recv())
        ranks = [functools.partial(perform, task) for task in tasks]
        try:
            # DTensor's whole search stays, but not the ones within it, whose results it never uses.
            with without_logging(), internals.short_traces(outermost_too=False):
                parent.send(pickle.dumps(run_on_gloo(scene.world, ranks, scene.names)))
        except (RankError, SetupError) as error:
            parent.send(pickle.dumps(error))
        except Exception as error:
            parent.send(pickle.dumps(SetupError(f"gloo ranks could not start: {error}")))
