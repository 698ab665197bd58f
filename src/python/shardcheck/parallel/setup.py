"""A user's model, examples and rule as a `Training`, and what a first run of each side teaches."""

import contextlib
import dataclasses
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.distributed.tensor import DTensor
from torch.utils import _pytree as pytree

from shardcheck import _core
from shardcheck._core import InputError, Placement, Rule
from shardcheck.functions.arrays import Input, as_input, to_tensor
from shardcheck.functions.ranks import describe
from shardcheck.parallel.averaging import factors_for, noting_wrappers, replicas_in
from shardcheck.parallel.errors import Incomparable
from shardcheck.parallel.training import Key, Piece, Training, module_of
from shardcheck.pytorch.dtensors import to_dtensor
from shardcheck.pytorch.samples.capture import reproducibly
from shardcheck.pytorch.threads.world import World, current_mesh

# Each rank holds every weight and gradient several times over, as doubles.
MOST_ELEMENTS = 2**24


@dataclasses.dataclass
class Subject:
    """What is checked on one mesh."""

    training: Training
    data: dict[str, Input]
    # The example's data, weights and cotangents, and the plain model's tensors for them.
    examples: list[Tensor]
    expected: dict[Key, Tensor]
    rule: Rule
    # The numbers of replicas that DDP or FSDP averages gradients over.
    replicas: frozenset[int] = frozenset()


def named_inputs(
    model: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[list[Any], pytree.TreeSpec, dict[str, int]]:
    """The flat arguments, and each tensor's place among them by its name in the signature."""
    try:
        signature = inspect.signature(getattr(model, "forward", model))
        bound = signature.bind(*args, **kwargs).arguments
    except ValueError:  # Compiled functions have no signature.
        names = [f"arg{position}" for position in range(len(args))]
    except TypeError as error:
        raise InputError(f"the inputs do not suit the model: {error}") from None
    else:
        names = []
        for name, value in bound.items():
            is_many = signature.parameters[name].kind is inspect.Parameter.VAR_POSITIONAL
            names += [f"{name}.{index}" for index in range(len(value))] if is_many else [name]
    paths, structure = pytree.tree_flatten_with_path((tuple(args), dict(kwargs)))
    places = {}
    for place, (path, leaf) in enumerate(paths):
        if given := as_input(leaf):
            if not isinstance(given.example, Tensor) or isinstance(given.example, DTensor):
                raise InputError("the inputs must be whole, plain PyTorch tensors")
            group, first, *rest = (dataclasses.astuple(key)[0] for key in path)  # type: ignore[call-overload]
            places[".".join(map(str, [first if group else names[first], *rest]))] = place
    return [leaf for _, leaf in paths], structure, places


def weights_of(model: Any) -> dict[str, Tensor]:
    named = module_of(model).named_parameters()
    return {
        name: weight for name, weight in named if weight.is_floating_point() or weight.is_complex()
    }


def differentiable(data: Mapping[str, Input]) -> list[str]:
    """Those that say `requires_grad`, or else all floats that are neither fixed nor masks."""
    floats = {name: given for name, given in data.items() if given.example.is_floating_point()}
    return [name for name, given in floats.items() if given.example.requires_grad] or [
        name
        for name, given in floats.items()
        if not given.is_fixed and not _core.is_mask(to_tensor(given.example.detach()))
    ]


def subject_of(training: Training, rule: Rule | None, axes: int) -> Subject:
    """Runs the plain model. Raises `Incomparable`, or `InputError` if the rule does not fit."""
    data = {name: as_input(training.leaves[place]) for name, place in training.data.items()}
    given = {name: each for name, each in data.items() if each}
    examples = [each.example for each in given.values()] + [*weights_of(training.model).values()]
    _require_small_and_real(examples)
    examples = [example.detach().cpu() for example in examples]
    training.leaves = [None if as_input(leaf) else leaf for leaf in training.leaves]
    training.differentiable = differentiable(given) if training.accumulate else []

    training.is_random = _is_random(training, examples)
    # The next run shows the outputs, for which the last has cotangents.
    built: list[Any] = []
    outputs = _outputs_in(_run_plain(training, examples, built.append))
    if not outputs:
        raise Incomparable("the plain model returns no tensor")
    if training.accumulate and _has_foreign_parameters(outputs.values(), built[0]):
        raise Incomparable(
            "the model trains parameters that are not its own, so their gradients cannot be"
            " compared; make it an nn.Module that has them, or freeze them"
        )
    rule = _fitted(rule, {name: each.example for name, each in given.items()}, outputs, axes)
    layouts = dict(zip([*given, *outputs], [*rule.inputs, *rule.outputs], strict=True))
    training.layouts = {name: list(map(to_dtensor, p)) for name, p in layouts.items() if p}
    training.unclaimed = [name for name in outputs if not layouts[name]]
    training.seeded = [
        n for n, y in outputs.items() if y.requires_grad and layouts[n] and training.accumulate
    ]
    training.buffers = _changed_buffers(training.root, built[0])
    with reproducibly():
        examples += [torch.randn_like(outputs[name]) for name in training.seeded]
    expected = {key: piece.value.detach() for key, piece in _run_plain(training, examples).items()}
    return Subject(training, given, examples, expected, rule)


def rehearse(subject: Subject, world: World, ranks: int) -> None:
    """Runs the example on the ranks, to learn of randomness and averaging. Raises as `run` does."""
    training = subject.training
    modules: list[nn.Module] = []

    def task() -> tuple[float, float]:
        mesh = current_mesh()
        pieces = training.run(training.locals_of(subject.examples, mesh), mesh, modules.append)
        return factors_for(training, subject.expected, pieces, mesh, replicas_in(modules))

    was_random = training.is_random
    with reproducibly(), noting_wrappers(modules):
        factors, *_ = world.run([task] * ranks)
        if training.is_random and not was_random:
            factors, *_ = world.run([task] * ranks)
    subject.replicas = frozenset(replicas_in(modules))
    training.weight_factor, training.data_factor = factors
    training.draws_alike = training.draws[0] == training.draws[1]


def _is_random(training: Training, examples: Sequence[Tensor]) -> bool:
    """It may draw from a generator of its own, which the default one's state does not show."""
    steady = dataclasses.replace(training, is_random=True)
    # Compiled code may not run under a dispatch mode.
    with contextlib.suppress(Incomparable):
        _run_plain(steady, examples)
    return bool(steady.draws[0])


def _has_foreign_parameters(outputs: Iterable[Tensor], model: nn.Module) -> bool:
    """Whether the outputs depend on one that is not the model's, as a closure's does."""
    own = set(model.parameters())
    pending = [output.grad_fn for output in outputs]
    seen = set()
    while pending:
        if (node := pending.pop()) is None or node in seen:
            continue
        seen.add(node)
        leaf = getattr(node, "variable", None)
        if isinstance(leaf, nn.Parameter) and leaf not in own:
            return True
        pending += [parent for parent, _ in node.next_functions]
    return False


def _run_plain(
    training: Training, values: Sequence[Tensor], on_built: Callable[[Any], object] = lambda _: None
) -> dict[Key, Piece]:
    try:
        with reproducibly():
            return training.run([value.clone() for value in values], on_built=on_built)
    except Incomparable:
        raise
    except Exception as error:
        raise Incomparable(f"the plain model raised {describe(error)}") from None


def _outputs_in(pieces: Mapping[Key, Piece]) -> dict[str, Tensor]:
    return {name: piece.value for (kind, name), piece in pieces.items() if kind == "output"}


def _require_small_and_real(tensors: Sequence[Tensor]) -> None:
    if (elements := sum(tensor.numel() for tensor in tensors)) > MOST_ELEMENTS:
        raise Incomparable(
            f"the model is too large: it has {elements:,} parameters and input elements, and the"
            f" limit is {MOST_ELEMENTS:,}. A plan has the same faults on fewer, narrower layers"
        )
    if any(tensor.is_meta for tensor in tensors):
        raise Incomparable("the model or an input is on the meta device; build it on the CPU")
    if any(isinstance(tensor, DTensor) for tensor in tensors):
        raise Incomparable("the model has DTensor parameters already; give the plain model")


def _changed_buffers(model: nn.Module, trained: nn.Module) -> list[str]:
    """The others are constants, which a plan may cut as it likes."""
    after = dict(trained.named_buffers())
    return [
        name
        for name, before in model.named_buffers()
        if name in after and before.shape == after[name].shape
        if not torch.allclose(before, after[name].to(before.dtype), 0, 0, equal_nan=True)
    ]


def _fitted(
    rule: Rule | None, inputs: Mapping[str, Tensor], outputs: Mapping[str, Tensor], axes: int
) -> Rule:
    """The rule with its dimensions counted from the front. Without one, all is replicated."""
    if rule is None:
        replicated = [Placement.replicate()] * axes
        return Rule([replicated] * len(inputs), [replicated] * len(outputs))
    if rule.axes != axes:
        raise InputError(f"the rule '{rule}' is for a {rule.axes}-D mesh, and the mesh is {axes}-D")

    def fit(layouts: Sequence[Any], tensors: Mapping[str, Tensor], noun: str) -> list[Any]:
        if len(layouts) != len(tensors):
            raise InputError(
                f"the rule '{rule}' needs a layout for each of the model's tensor {noun}:"
                f" {', '.join(tensors) or 'it has none'}"
            )
        return [
            layout and [_from_front(placement, name, tensor.ndim) for placement in layout]
            for layout, (name, tensor) in zip(layouts, tensors.items(), strict=True)
        ]

    if not any(rule.outputs):
        raise InputError(f"the rule '{rule}' claims nothing of any output")
    return Rule(fit(rule.inputs, inputs, "inputs"), fit(rule.outputs, outputs, "outputs"))


def _from_front(placement: Placement, name: str, ndim: int) -> Placement:
    if not placement.is_shard:
        return placement
    if not -ndim <= placement.dim < ndim:
        raise InputError(f"`{name}` is {ndim}-D, so it cannot be {placement}")
    return Placement.shard(placement.dim % ndim, placement.split_factor)
