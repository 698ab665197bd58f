"""Ranks whose branches lead to different collectives. XLA would wait, and then kill the process."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax._src.core import NamedAxisEffect
from jax.extend.core import Jaxpr, JaxprEqn, jaxprs_in_params

from shardcheck.functions.ranks import Arrays, RankError, Unsupported
from shardcheck.jax.interpreter import Flags, Interpreter
from shardcheck.jax.jaxprs import equations, operand_avals, varying_axes

# Ranks may meet in like collectives of two branches, but XLA's CPU runtime cannot pair those.
_UNPAIRED = "the ranks reach one collective by different branches, which XLA's CPU cannot run"


def run_in_lockstep(jaxpr: Jaxpr, arrays: Arrays) -> tuple[Arrays, Flags]:
    """The results, and flags for `check_lockstep`."""
    branchings = [paths for eqn in equations(jaxpr) if any(map(_collectives, paths := _paths(eqn)))]
    if not branchings:
        return jax.core.eval_jaxpr(jaxpr, jaxpr.consts, *arrays), {}
    lockstep = _Lockstep([_UNPAIRED, *map(_deadlock, branchings)])
    return lockstep.run(jaxpr, arrays), lockstep.flags


def check_lockstep(flags: Flags) -> None:
    """Raises if the ranks took different branches. Each flag has a value for each rank."""
    raised = [message for message, ranks in flags.items() if ranks.any()]
    # Once ranks have been sent another way, what they do next shows nothing.
    if _UNPAIRED in raised:
        raise Unsupported(_UNPAIRED)
    if raised:
        raise RankError(int(flags[raised[0]].argmax()), RuntimeError(raised[0]))


class _Lockstep(Interpreter):
    """Where ranks would diverge, it raises a flag and sends them all the same way."""

    def choose(self, index: Any, eqn: JaxprEqn) -> Any:
        paths = _paths(eqn)
        calls = list(map(_collectives, paths))
        involved = {axis for path in calls for _, axes, _ in path for axis in axes}
        axes = tuple(axis for axis in varying_axes(jax.typeof(index)) if axis in involved)
        if not axes:
            return index

        def ranks_differ(by_path: list[int]) -> Any:
            own = jnp.array(by_path, jnp.int32)[index]
            return lax.pmin(own, axes) != lax.pmax(own, axes)

        diverged = ranks_differ([number if path else -1 for number, path in enumerate(calls)])
        disagree = ranks_differ([calls.index(path) for path in calls])
        self.flag(_deadlock(paths), disagree)
        self.flag(_UNPAIRED, diverged & ~disagree)
        return jnp.where(diverged, lax.pmin(index, axes), index)


def _paths(eqn: JaxprEqn) -> Sequence[Sequence[Jaxpr]]:
    match eqn.primitive.name:
        case "cond":
            return [[branch] for branch in eqn.params["branches"]]
        case "while":
            return [[], [eqn.params["body_jaxpr"], eqn.params["cond_jaxpr"]]]
    return []


def _collectives(path: Sequence[Jaxpr]) -> list[tuple[str, list[str], str]]:
    """The name, axes and operand types of each collective on the path."""
    calls = []
    for eqn in (eqn for jaxpr in path for eqn in equations(jaxpr)):
        axes = sorted(str(e.name) for e in eqn.effects if isinstance(e, NamedAxisEffect))
        if axes and eqn.primitive.name != "axis_index" and not any(jaxprs_in_params(eqn.params)):
            operands = ", ".join(f"{aval.dtype}{list(aval.shape)}" for aval in operand_avals(eqn))
            calls.append((eqn.primitive.name.removesuffix("_invariant"), axes, operands))
    return calls


def _deadlock(paths: Sequence[Sequence[Jaxpr]]) -> str:
    def describe(path: Sequence[Jaxpr]) -> str:
        calls = [f"{name}({of}) over {'+'.join(axes)}" for name, axes, of in _collectives(path)]
        return " then ".join(calls) or "no collective"

    choices = ", or ".join(dict.fromkeys(map(describe, paths)))
    return f"the ranks would deadlock, as they go on to {choices}"
