"""Reading a jaxpr."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias, TypeVar

from jax.extend.core import Jaxpr, JaxprEqn, Literal, jaxprs_in_params

Aval: TypeAlias = Any
T = TypeVar("T")

_CALLS = {
    "closed_call",
    "composite",
    "custom_jvp_call",
    "custom_vjp_call",
    "custom_vmap_call",
    "eval_jaxpr",
    "jit",
    "remat2",
}


def evaluate(
    jaxpr: Jaxpr,
    operands: Sequence[T],
    constant: Callable[[Any, Aval], T],
    equation: Callable[[JaxprEqn, list[T]], Sequence[T]],
) -> list[T]:
    """The jaxpr's results, given what stands for a constant and what an equation returns."""

    def read(atom: Any) -> T:
        return constant(atom.val, atom.aval) if isinstance(atom, Literal) else values[atom]

    values = dict(zip(jaxpr.invars, operands, strict=True))
    # Before JAX 0.11, a jaxpr without constants may lack the attribute.
    for var, value in zip(jaxpr.constvars, getattr(jaxpr, "consts", ()), strict=True):
        values[var] = constant(value, var.aval)
    for eqn in jaxpr.eqns:
        values.update(zip(eqn.outvars, equation(eqn, list(map(read, eqn.invars))), strict=True))
    return list(map(read, jaxpr.outvars))


def callee(eqn: JaxprEqn, operands: Sequence[T]) -> tuple[Jaxpr, Sequence[T]] | None:
    """If `eqn` does no more than run another jaxpr: that jaxpr, and its operands."""
    params = eqn.params
    if eqn.primitive.name in _CALLS:
        return next(jaxprs_in_params(params)), operands
    if eqn.primitive.name == "custom_linear_solve":
        sizes = params["const_lengths"]
        solve = operands[sizes.matvec + sizes.vecmat :][: sizes.solve]
        return params["jaxprs"].solve, [*solve, *operands[sum(sizes) :]]
    if platforms := params.get("branches_platforms"):
        # The default branch, whose platforms are None, comes last.
        index = next(i for i, names in enumerate(platforms) if names is None or "cpu" in names)
        return params["branches"][index], operands[1:]
    return None


def scan_operands(eqn: JaxprEqn, operands: Sequence[T]) -> list[list[T]]:
    """The constants, the carry and the arrays that are scanned."""
    if "ft_in" in eqn.params:
        return [list(group) for group in eqn.params["ft_in"].update(operands).unpack()]
    return _three_parts(operands, eqn.params["num_consts"], eqn.params["num_carry"])  # JAX 0.10.


def while_operands(eqn: JaxprEqn, operands: Sequence[T]) -> list[list[T]]:
    """The constants of the condition, those of the body, and the carry."""
    return _three_parts(operands, eqn.params["cond_nconsts"], eqn.params["body_nconsts"])


def _three_parts(operands: Sequence[T], first: int, second: int) -> list[list[T]]:
    rest = first + second
    return [list(operands[:first]), list(operands[first:rest]), list(operands[rest:])]


def operand_avals(eqn: JaxprEqn) -> list[Aval]:
    return [atom.aval for atom in eqn.invars]


def result_avals(eqn: JaxprEqn) -> list[Aval]:
    return [var.aval for var in eqn.outvars]


def equations(jaxpr: Jaxpr) -> Iterator[JaxprEqn]:
    """Those of `jaxpr`, and then those of all that it contains."""
    yield from jaxpr.eqns
    for eqn in jaxpr.eqns:
        for inner in jaxprs_in_params(eqn.params):
            yield from equations(inner)


def bind(eqn: JaxprEqn, operands: Sequence[Any], **changes: Any) -> list[Any]:
    """The results of `eqn` for these operands, with `changes` to its parameters."""
    results = eqn.primitive.bind(*operands, **eqn.primitive.get_bind_params(eqn.params | changes))
    return list(results) if eqn.primitive.multiple_results else [results]


def varying_axes(aval: Aval) -> tuple[str, ...]:
    """The mesh axes along which `shard_map` takes a value to differ among the ranks."""
    return tuple(axis for axis in aval.sharding.mesh.axis_names if axis in aval.mat.varying)
