"""The steps that a program may have. The engine combines them, and drops those that a fault spares.

A name's first word is its family, which is also the name of the plainest member. A step's code has
these fields:

- `{x}` is the input that it works on, and `{first}` the first input;
- `{z}` is the latest result. For an ending it may be all of the call's, and `{one}` is just one;
- `{trained}` is the first input that gets a gradient;
- `{again}` is the call on other values, and `{fed}` the call with `{z}` as its first input;
- in a setting or an ending, `{body}` is all that it encloses.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from shardcheck._core import Case, FaultClass, Offer, Placement, ProgramStep, StepStage
from shardcheck.dtensor.programs.subject import Operand, Subject


@dataclass(frozen=True)
class Site:
    """One input of a placed call."""

    subject: Subject
    mesh: Sequence[int]
    operand: Operand
    layout: Sequence[Placement]

    @property
    def shape(self) -> Sequence[int]:
        return self.operand.spec.shape

    @property
    def is_data(self) -> bool:
        """Whether other floats would do as well. Boundaries must stay sorted, and so are given."""
        operand = self.operand
        return operand.is_float and operand.spec.values is None and not operand.is_destination

    @property
    def is_partial_data(self) -> bool:
        return self.is_data and any(placement.is_partial for placement in self.layout)

    @property
    def pieces(self) -> int:
        """The size of a shard along its first sharded dimension if all are equal, and else 0."""
        for ranks, placement in zip(self.mesh, self.layout, strict=True):
            if placement.is_shard:
                size, rest = divmod(self.shape[placement.dim], ranks)
                return 0 if rest or placement.split_factor > 1 else size
        return 0

    @property
    def is_like_first(self) -> bool:
        first, own = self.subject.operands[0], self.operand
        alike = (first.spec.shape, first.spec.dtype) == (own.spec.shape, own.spec.dtype)
        is_free = own.spec.values is None and (own.is_float or own.spec.range is None)
        return own is not first and alike and is_free

    @property
    def may_overlap(self) -> bool:
        """Whether inputs may be one tensor. Most kernels must not read what they are writing."""
        return self.subject.is_pointwise or not any(o.is_written for o in self.subject.operands)

    @property
    def can_repeat(self) -> bool:
        """Whether half of each value is as valid as the value."""
        specs = [operand.spec for operand in self.subject.operands if not operand.is_float]
        return all(s.values is None and (s.range is None or s.range[0] <= 0) for s in specs)

    @property
    def can_train(self) -> bool:
        operands = self.subject.operands
        has_out = any(operand.is_destination for operand in operands)
        has_results = bool(self.subject.results or self.subject.written)
        return has_results and not has_out and any(operand.is_trained for operand in operands)


@dataclass(frozen=True)
class Step:
    stage: StepStage
    code: str
    # What it adds to "when ...".
    clause: str
    # Whether it suits an input. Only a step that `picks` one is offered for others than the first.
    suits: Callable[[Site], bool] = lambda _: True
    picks: bool = False
    # What a failure that needs it is called, and the code of DTensor that it puts to the test.
    fault: FaultClass | None = None
    decider: str = ""
    is_odd: bool = False

    # The helper that makes its mesh of the world's, if that is another.
    mesh: str = ""
    # Whether strided shards spell an order of mesh dimensions, and whether the call gets the
    # `log_softmax` of its first input.
    orders_shards: bool = False
    follows_log_softmax: bool = False
    # Whether the inputs get gradients, and whether it writes to tensors.
    trains: bool = False
    writes: bool = False
    # Whether it gives an input unusual strides.
    restrides: bool = False
    # Whether it is part of what is asked of the call, so that no copy of a result can stand in.
    # Such an ending leaves all that it has to show in `z`.
    is_own: bool = False
    # What its code goes on with in a program that trains.
    if_trained: str = ""
    # What each float input becomes first.
    inputs: str = ""


_SETTING, _BEFORE, _AFTER, _ENDING = (
    StepStage.setting,
    StepStage.before,
    StepStage.after,
    StepStage.ending,
)


def _orders_shards(site: Site) -> bool:
    """Whether a strided shard only says that an inner axis cuts first, as under FSDP2 with TP."""
    for axis, outer in enumerate(site.layout):
        inner = zip(site.mesh[axis + 1 :], site.layout[axis + 1 :], strict=True)
        ranks = math.prod(n for n, p in inner if p.is_shard and p.dim == outer.dim)
        if outer.is_shard and outer.split_factor == ranks > 1:
            return True
    return False


def _shards_classes(site: Site) -> bool:
    return any(p.is_shard and p.dim == min(1, len(site.shape) - 1) for p in site.layout)


def _mesh(helper: str, clause: str, suits: Callable[[Site], bool], is_odd: bool = False) -> Step:
    return Step(_SETTING, "{body}", clause, suits, mesh=helper, is_odd=is_odd)


_SETTINGS = {
    "sub_mesh": _mesh("sub_mesh", "the mesh is part of a larger one", lambda s: len(s.mesh) < 3),
    # A fault of these meshes lies in redistribution, and would be blamed on each operator in turn.
    "flattened_mesh": _mesh(
        "flattened_mesh",
        "the mesh has been flattened",
        lambda s: s.subject.lays_out and len(s.mesh) > 1,
    ),
    "reversed_mesh": _mesh(
        "reversed_mesh", "the mesh lists its ranks downward", lambda s: s.subject.lays_out, True
    ),
    "transposed_mesh": _mesh(
        "transposed_mesh",
        "the mesh lists its ranks by columns",
        lambda s: s.subject.lays_out and len(s.mesh) > 1,
        True,
    ),
    "shard_order": Step(
        _SETTING, "{body}", "FSDP2 shards a TP shard", _orders_shards, orders_shards=True
    ),
    "loss_parallel": Step(
        _SETTING,
        "with loss_parallel_for(x0):\n    {body}",
        "it runs in loss_parallel()",
        lambda s: s.subject.meets_loss_parallel and any(p.is_shard for p in s.layout),
        decider="parallel.loss:_log_softmax_backward_handler",
    ),
    "parallel_cross_entropy": Step(
        _SETTING,
        "with loss_parallel_for(x0):\n    {body}",
        "it follows log_softmax in loss_parallel()",
        lambda s: s.subject.is_nll_loss and _shards_classes(s),
        decider="parallel.loss:_nll_loss_forward_handler",
        follows_log_softmax=True,
    ),
}


def _before(code: str, clause: str, suits: Callable[[Site], bool], decider: str = "") -> Step:
    return Step(_BEFORE, code, clause, suits, picks=True, decider=decider)


def _restriding(code: str, clause: str, suits: Callable[[Site], bool]) -> Step:
    return Step(_BEFORE, code, clause, suits, picks=True, restrides=True)


_PRODUCERS = {
    "transposed": _restriding(
        "{x}.transpose(0, -1).contiguous().transpose(0, -1)",
        "an input is transposed",
        lambda s: len(s.shape) > 1,
    ),
    "gapped": _restriding(
        "torch.stack([{x}, {x}], -1)[..., 1]",
        "an input is a slice with gaps",
        lambda s: len(s.shape) > 0,
    ),
    "expanded": _restriding(
        "{x}[..., :1].expand_as({x})",
        "an input is expanded",
        lambda s: s.is_data and not s.operand.is_written and len(s.shape) > 0,
    ),
    "flattened": _before("flattened({x})", "an input is a strided shard", lambda s: s.pieces > 1),
    "flattened finely": _before(
        "flattened({x}, finely=True)", "an input is a strided shard", lambda s: s.pieces > 3
    ),
    "looked_up": _before(
        "looked_up({x})",
        "an input comes from a sharded embedding",
        lambda s: s.is_partial_data and len(s.shape) > 1,
    ),
    "normed": _before("normed({x})", "an input is a sharded norm", lambda s: s.is_partial_data),
    "in_flight": _before(
        "in_flight({x})",
        "an input's collective is still running",
        lambda s: not all(placement.is_replicate for placement in s.layout),
    ),
    "same": _before(
        "{first}", "two inputs are one tensor", lambda s: s.is_like_first and s.may_overlap
    ),
    "alike": _before(
        "torch.where(last_of({x}), {x}, {first})",
        "two inputs differ in one element",
        lambda s: s.is_like_first and not s.operand.is_written,
    ),
    "frozen": _before(
        "{x}.detach()",
        "an input takes no gradient",
        lambda s: s.operand.is_trained and sum(o.is_trained for o in s.subject.operands) > 1,
    ),
    "empty_out": _before(
        "emptied({x})",
        "out= is empty, to be resized",
        lambda s: s.operand.is_destination and len(s.shape) > 0,
        decider="_dispatch:OpDispatcher._dispatch_fast_path_python_tail",
    ),
}


def _after(code: str, what: str, suits: Callable[[Site], bool] = lambda _: True) -> Step:
    return Step(_AFTER, code, f"the result is {what}", suits)


def _write(code: str, clause: str, if_trained: str = "") -> Step:
    return Step(
        _AFTER,
        code,
        clause,
        lambda s: s.subject.has_definite_aliasing,
        fault=FaultClass.lost_write,
        decider="_dispatch:OpDispatcher.redistribute_local_args",
        writes=True,
        if_trained=if_trained,
    )


_CONSUMERS = {
    "transpose": _after("z = {z}.transpose(0, -1).contiguous()", "transposed"),
    "flatten": _after("z = {z}.flatten()", "flattened"),
    "unflatten": _after("z = {z}.unflatten(-1, (2, -1))", "unflattened"),
    "slice": _after("z = {z}[1:]", "sliced"),
    "sum": _after("z = {z}.sum(0)", "summed"),
    "mean": _after("z = {z}.mean()", "averaged"),
    "square": _after("z = {z} * {z}", "squared"),
    "shift": _after("z = {z} + 1", "added to"),
    "feed": _after(
        "z = {fed}", "given to the operator again", lambda s: s.is_data and s.may_overlap
    ),
    "add_another": _after("z = {z} + {again}", "added to another", lambda s: s.can_repeat),
    "reuse": _after(
        "{z}.abs()\n{again}", "used before and after another call", lambda s: s.can_repeat
    ),
    # The gradient then flows from the base of the view.
    "write": _write("{z}.zero_()", "the result is written to", if_trained="\nz = {first}"),
    "write input": _write("{first}.zero_()", "the input is written to afterwards"),
    "gather": Step(
        _AFTER,
        "z = whole({z})",
        "the result is gathered",
        lambda s: s.subject.lays_out,
        is_own=True,
    ),
}


def _backward(
    code: str, clause: str, suits: Callable[[Site], bool] = lambda _: True, overwrites: bool = False
) -> Step:
    return Step(
        _ENDING,
        "{body}\n" + code if "{body}" not in code else code,
        clause,
        lambda s: s.can_train and suits(s),
        fault=FaultClass.gradient,
        trains=True,
        writes=overwrites,
        is_own=overwrites,
    )


def _saved(how: str, clause: str, decider: str) -> Step:
    code = (
        "{x}.requires_grad_()\n"
        f"loss = {how}.square().sum()\n"
        "(first,) = torch.autograd.grad(loss, {x}, retain_graph=True)\n"
        "with torch.no_grad():\n    {body}\n"
        "z = drift(loss, {x}, first)"
    )
    return Step(
        _ENDING,
        code,
        clause,
        lambda s: s.operand.is_written and s.operand.is_float,
        picks=True,
        fault=FaultClass.gradient,
        decider=decider,
        is_own=True,
    )


_ENDINGS = {
    "backward": _backward("backward({z})", "backward runs"),
    "backward replicated": _backward('backward({z}, "replicated")', "backward gets a replica"),
    "backward sharded": _backward('backward({z}, "sharded")', "backward gets shards"),
    "backward partial": _backward('backward({z}, "partial")', "backward gets a Partial"),
    "backward twice": _backward(
        "for _ in range(2):\n    {body}\n    backward({z})", "gradients accumulate"
    ),
    "backward twice_with_another": _backward(
        "for _ in range(2):\n    {body}\n    backward({one} + {again})",
        "two results are added and gradients accumulate",
        suits=lambda s: s.can_repeat and bool(s.subject.results),
    ),
    "backward second_order": _backward(
        'penalty(loss_of({z}, "sharded"), {trained}).backward()', "a gradient is differentiated"
    ),
    "overwrite": _backward(
        "loss = loss_of({z})\n"
        "(first,) = torch.autograd.grad(loss, {trained}, retain_graph=True)\n"
        "with torch.no_grad():\n    {first}.mul_(2)\n"
        "z = drift(loss, {trained}, first)",
        "the input is overwritten before backward",
        overwrites=True,
    ),
    "saved": _saved(
        "{x}",
        "it overwrites a tensor that autograd has saved",
        "_dispatch:OpDispatcher._dispatch_fast_path_python_tail",
    ),
    "saved locally": _saved(
        "local({x})",
        "it overwrites a tensor whose to_local() autograd has saved",
        "_api:_ToTorchTensor.forward",
    ),
    "nan": Step(
        _ENDING,
        "{body}\nz = whole({one}).isnan()",
        "an element is NaN",
        lambda s: s.is_data and s.operand.is_read and bool(s.subject.results),
        fault=FaultClass.non_finite,
        is_own=True,
        inputs="torch.where(last_of({x}), nan, {x})",
    ),
    "redraw": Step(
        _ENDING,
        "torch.manual_seed(0)\n"
        "draws = []\n"
        "for _ in range(64):\n    {body}\n    draws.append({one})\n"
        "z = repeats(draws)",
        "all ranks have one seed, so that their shards repeat",
        lambda s: s.subject.is_random and bool(s.subject.results),
        decider="_random:is_rng_supported_mesh",
        is_own=True,
        inputs="torch.full_like({x}, 0.5)",
    ),
}

STEPS = _SETTINGS | _PRODUCERS | _CONSUMERS | _ENDINGS


def offers(subject: Subject, placed: Case) -> Iterator[Offer]:
    sites = [
        Site(subject, placed.mesh, operand, layout)
        for operand, layout in zip(subject.operands, placed.inputs, strict=True)
    ]
    results = len(subject.results) or len(subject.written)
    if any(0 in site.shape for site in sites):
        return
    for name, step in STEPS.items():
        # Nothing can be compared that follows from unspecified values.
        if not subject.has_values and name != "redraw":
            continue
        if step.picks:
            tensors = [
                i for i, site in enumerate(sites) if site.operand.is_read and step.suits(site)
            ]
        else:
            count = results if step.stage is _AFTER else 1
            tensors = list(range(count)) if step.suits(sites[0]) else []
        yield from (Offer(ProgramStep(name, tensor), step.stage) for tensor in tensors)
