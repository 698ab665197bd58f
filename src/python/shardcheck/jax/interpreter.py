"""Running a jaxpr again with changes, inside its loops and branches too."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend.core import Jaxpr, JaxprEqn
from jax.sharding import PartitionSpec

from shardcheck.jax import jaxprs
from shardcheck.jax.jaxprs import Aval, bind, callee, scan_operands, varying_axes, while_operands

Flags: TypeAlias = dict[str, Any]
Values: TypeAlias = Sequence[Any]


def vary(array: Any, axes: Iterable[str]) -> Any:
    """`array`, typed as varying along at least these axes of the mesh."""
    present = varying_axes(jax.typeof(array))
    return lax.pcast(array, tuple(axis for axis in axes if axis not in present), to="varying")


class Interpreter:
    """Changes nothing itself. A subclass may hold any pytree in the place of an array.

    Its flags are bools that the running program raises, on each rank for itself.
    """

    def __init__(self, flags: Iterable[str]) -> None:
        self.flags = _cleared_flags(flags)

    def constant(self, value: Any, aval: Aval) -> Any:
        """What stands for a literal, or for an array that the function closes over."""
        return value

    def materialize(self, value: Any, aval: Aval) -> Any:
        """`value` as a pytree of arrays, which can leave the jaxpr or cross a loop or a branch."""
        return value

    def apply(self, eqn: JaxprEqn, operands: Values) -> Values:
        """The results of an equation that is neither a call nor control flow."""
        return bind(eqn, operands)

    def choose(self, index: Any, eqn: JaxprEqn) -> Any:
        """The path to take where the program asks for `index`. A `while` goes on by path 1."""
        return index

    def flag(self, name: str, where: Any) -> None:
        self.flags = self.flags | {name: self.flags[name] | jnp.any(where)}

    def run(self, jaxpr: Jaxpr, operands: Values) -> list[Any]:
        return self._materialized(self._inline(jaxpr, operands), jaxpr.outvars)

    def _materialized(self, values: Values, atoms: Sequence[Any]) -> list[Any]:
        return [
            self.materialize(value, atom.aval) for value, atom in zip(values, atoms, strict=True)
        ]

    def _inline(self, jaxpr: Jaxpr, operands: Values) -> Values:
        return jaxprs.evaluate(jaxpr, operands, self.constant, self._in_its_context)

    def _in_its_context(self, eqn: JaxprEqn, operands: Values) -> Values:
        with eqn.ctx.manager:
            return self._equation(eqn, operands)

    def _equation(self, eqn: JaxprEqn, operands: Values) -> Values:
        if call := callee(eqn, operands):
            return self._inline(*call)
        control = {
            "cond": self._cond,
            "scan": self._scan,
            "shard_map": self._shard_map,
            "while": self._while,
        }.get(eqn.primitive.name)
        if control is None:
            return self.apply(eqn, operands)
        results, self.flags = control(eqn, self._materialized(operands, eqn.invars))
        return results

    def _within(self, jaxpr: Jaxpr, operands: Values, flags: Flags) -> tuple[Values, Flags]:
        self.flags = flags
        return self.run(jaxpr, operands), self.flags

    def _cond(self, eqn: JaxprEqn, operands: Values) -> tuple[Values, Flags]:
        branches = eqn.params["branches"]
        index = self.choose(operands[0], eqn)
        paths = [partial(self._within, branch) for branch in branches]
        results, flags = lax.switch(index, paths, operands[1:], self.flags)
        return results, flags

    def _scan(self, eqn: JaxprEqn, operands: Values) -> tuple[Values, Flags]:
        constants, first, scanned = scan_operands(eqn, operands)

        def step(state: Any, slices: Values) -> Any:
            carry, flags = state
            results, flags = self._within(eqn.params["jaxpr"], [*constants, *carry, *slices], flags)
            return (results[: len(carry)], flags), results[len(carry) :]

        (last, flags), stacked = lax.scan(
            step, (first, self.flags), scanned, eqn.params["length"], eqn.params["reverse"]
        )
        return [*last, *stacked], flags

    def _while(self, eqn: JaxprEqn, operands: Values) -> tuple[Values, Flags]:
        test, body = eqn.params["cond_jaxpr"], eqn.params["body_jaxpr"]
        test_constants, body_constants, first = while_operands(eqn, operands)

        # The condition runs at the end of the body, as only that can pass its flags on.
        def tested(carry: Values, flags: Flags) -> Any:
            (active,), _ = self._within(test, [*test_constants, *carry], flags)
            goes_on = self.choose(jnp.any(active).astype(jnp.int32), eqn)
            return goes_on > 0, active, carry, self.flags

        def step(state: Any) -> Any:
            _, active, carry, flags = state
            results, flags = self._within(body, [*body_constants, *carry], flags)
            if active.ndim:  # Under `vmap` each element of the batch stops by itself.
                results = jax.tree.map(partial(_select_leading, active), results, carry)
            return tested(results, flags)

        *_, last, flags = lax.while_loop(lambda state: state[0], step, tested(first, self.flags))
        return last, flags

    def _shard_map(self, eqn: JaxprEqn, operands: Values) -> tuple[Values, Flags]:
        params, outer = eqn.params, self.flags

        def local(*shards: Any) -> Any:
            results, flags = self._within(params["jaxpr"], shards, _cleared_flags(outer))
            axes = tuple(params["newly_manual_axes"])
            return tuple(results), {
                k: lax.pmax(v.astype(jnp.int32), axes) for k, v in flags.items()
            }

        results, inner = jax.shard_map(
            local,
            mesh=params["mesh"],
            in_specs=tuple(params["in_specs"]),
            out_specs=(tuple(params["out_specs"]), PartitionSpec()),
            axis_names=params["newly_manual_axes"],
            check_vma=params["check_vma"],
        )(*operands)
        return results, {name: outer[name] | (inner[name] > 0) for name in outer}


def _cleared_flags(names: Iterable[str]) -> Flags:
    axes = jax.sharding.get_abstract_mesh().manual_axes
    return {name: vary(jnp.zeros((), bool), axes) for name in names}


def _select_leading(mask: Any, chosen: Any, other: Any) -> Any:
    return jnp.where(mask.reshape(mask.shape + (1,) * (chosen.ndim - mask.ndim)), chosen, other)
