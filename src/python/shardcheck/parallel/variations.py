"""What `vary=True` tries beside the example: uneven sizes, and other numbers of ranks."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch
from torch.utils import _pytree as pytree

from shardcheck.functions.arrays import Input, as_input
from shardcheck.parallel.verdict import Request, Result, judge

_MOST_RANKS = 8
# A fault of sizes shows on most values.
_TRIALS = 3


def judge_varied(request: Request) -> Result:
    """The first variation that is refuted, or else the example's result with notes on the rest."""
    result = judge(request)
    if _verdict_of(result) != "holds":
        return result
    settings = {**request.settings, "trials": min(request.settings["trials"], _TRIALS)}
    held, notes = [], result.setdefault("notes", {})
    for label, variation in _variations(replace(request, settings=settings)):
        other = judge(variation)
        if "error" in other and other["error"].startswith("the plain model"):
            continue
        rule = other.get("rules", [{}])[0]
        why = (
            other.get("error")
            or rule.get("message")
            or rule.get("counterexample", {}).get("message")
        )
        # Ranks that wait for each other, or disagree on a collective, refuse nothing.
        is_refused = (
            rule.get("kind") == "raises" and rule["trials"] == 1 and why.startswith("rank ")
        )
        if rule.get("verdict") == "refuted" and not is_refused:
            other.setdefault("notes", {})["varied"] = label
            return other
        if _verdict_of(other) == "holds":
            held.append(label)
        else:
            notes[f"refused with {label}"] = why.splitlines()[0]
    notes["varied"] = "it also holds with " + "; ".join(held) if held else "no variation could run"
    return result


def _verdict_of(result: Result) -> str:
    return "error" if "error" in result else str(result["rules"][0]["verdict"])


def _variations(request: Request) -> Iterator[tuple[str, Request]]:
    arguments = (tuple(request.args), dict(request.kwargs))
    inputs = filter(None, map(as_input, pytree.tree_leaves(arguments)))
    sizes = dict.fromkeys(pair for given in inputs for pair in enumerate(given.example.shape))
    for dim, size in sizes:
        # One more and one fewer are uneven, and a single row leaves a rank without any.
        for new in dict.fromkeys(
            new for new in (size + 1, size - 1, 1) if 0 < new != size and size
        ):
            args, kwargs = pytree.tree_map(lambda x: _resized(x, dim, size, new), arguments)  # noqa: B023
            yield (
                f"size {new} for {size} in dimension {dim}",
                replace(request, args=args, kwargs=kwargs),
            )
    for axis, ranks in enumerate(request.mesh):
        for count in dict.fromkeys((2, 3, 4, 2 * ranks)):
            mesh = (*request.mesh[:axis], count, *request.mesh[axis + 1 :])
            if count != ranks and math.prod(mesh) <= max(_MOST_RANKS, math.prod(request.mesh)):
                yield "mesh " + "x".join(map(str, mesh)), replace(request, mesh=mesh)


def _resized(leaf: Any, dim: int, size: int, new: int) -> Any:
    """Sizes that are equal stay so, in the same dimension of each input."""
    given = as_input(leaf)
    if given is None or given.example.shape[dim : dim + 1] != (size,):
        return leaf
    example = given.example.detach().index_select(dim, torch.arange(new) % size)
    example.requires_grad_(given.example.requires_grad)
    return replace(leaf, example=example) if isinstance(leaf, Input) else example
