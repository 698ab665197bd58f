"""One training step of a model, plain or on a rank.

It needs only PyTorch, since a finding's script is made of it.
"""

import contextlib
import copy
import dataclasses
import functools
import types
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.tensor import DTensor, Replicate, Shard
from torch.utils import _pytree as pytree

from shardcheck.parallel.errors import Incomparable
from shardcheck.parallel.randomness import USUAL_LEVEL, Steady, level_for

# A compared tensor's kind and name: ("gradient", "layers.0.weight").
Key = tuple[str, str]
# DTensor's placements, one for each dimension of the mesh.
Layout = Sequence[Any]

# What DDP, FSDP, `torch.compile` and activation checkpointing add to a qualified name.
_WRAPPERS = {"module", "_orig_mod", "_fsdp_wrapped_module", "_checkpoint_wrapped_module"}


@dataclasses.dataclass(frozen=True)
class Piece:
    """What one rank has of a compared tensor."""

    value: Tensor
    layout: Layout


@dataclasses.dataclass
class Training:
    """A function of the data, the weights and the cotangents, in that order."""

    model: Any
    parallelize: Callable[[Any, DeviceMesh], Any]
    # The model's `args` and `kwargs`, flattened. The data takes the places named in `data`.
    leaves: list[Any]
    structure: pytree.TreeSpec
    data: dict[str, int]
    differentiable: list[str]
    weights: list[str]
    accumulate: int
    step: Callable[[Any, DeviceMesh | None], Any] | None = None
    context: Callable[[], contextlib.AbstractContextManager[Any]] | None = None
    # Whether the step may be what reduces the gradients, so that they are read after it.
    step_reduces: bool = False

    # The rest is learnt from the plain model's first run, and then from the ranks'.
    seeded: list[str] = dataclasses.field(default_factory=list)
    buffers: list[str] = dataclasses.field(default_factory=list)
    # By the name of an input or an output, if that is not all replicated.
    layouts: dict[str, Layout] = dataclasses.field(default_factory=dict)
    unclaimed: list[str] = dataclasses.field(default_factory=list)
    is_random: bool = False
    # The random operators of the plain model, and those of the ranks.
    draws: tuple[set[str], set[str]] = dataclasses.field(default_factory=lambda: (set(), set()))
    draws_alike: bool = False
    # What the ranks' gradients are the plain model's times, where data parallelism averages.
    weight_factor: float = 1
    data_factor: float = 1

    @property
    def root(self) -> nn.Module:
        return module_of(self.model)

    def run(
        self,
        values: Sequence[Tensor],
        mesh: DeviceMesh | None = None,
        on_built: Callable[[Any], object] = lambda _: None,
    ) -> dict[Key, Piece]:
        """The plain model's tensors, or a rank's for its own data. It may change `values`."""
        data, weights, cotangents = self.by_name(values)
        own = self.copy_with(weights)
        module = own if mesh is None else self._parallelized(own, mesh)
        owner = module if isinstance(module, nn.Module) else module_of(own)
        on_built(owner)
        for name in self.differentiable:
            data[name] = data[name].detach().requires_grad_()

        state = torch.get_rng_state()
        with contextlib.ExitStack() as stack:
            if self.is_random:
                level = level_for(cotangents.values()) if self.draws_alike else USUAL_LEVEL
                stack.enter_context(Steady(level, self.draws[mesh is not None]))
            if self.context and mesh is not None:
                stack.enter_context(self.context())
            for done in range(max(self.accumulate, 1)):
                # Equal passes would hide a stale gradient, and look like one that is doubled.
                scaled = {name: x / (1 + 0.37 * done) for name, x in cotangents.items()}
                outputs = self._pass(module, data, scaled, mesh)
        self.is_random |= not torch.equal(state, torch.get_rng_state())

        pieces = {("output", name): piece for name, piece in outputs.items()}
        with torch.no_grad():
            if mesh is not None:
                self._undo_averages(owner, data)
            pieces |= self._state_of(owner, data, mesh)
        if self.step and cotangents:
            pieces |= self._update(owner, mesh)
            pieces |= self._state_of(owner, data, mesh) if self.step_reduces else {}
        return pieces

    def by_name(self, values: Sequence[Tensor]) -> list[dict[str, Tensor]]:
        rest = iter(values)
        return [
            dict(zip(names, rest, strict=False)) for names in (self.data, self.weights, self.seeded)
        ]

    def locals_of(self, values: Sequence[Tensor], mesh: DeviceMesh) -> list[Tensor]:
        """Copies of the full `values`, with the data cut for this rank."""
        layouts = [self.layouts.get(name, ()) for name in self.data]
        data = [share_of(cut(x, p, mesh), p, mesh) for x, p in zip(values, layouts, strict=False)]
        return [value.clone() for value in [*data, *values[len(data) :]]]

    def copy_with(self, weights: Mapping[str, Tensor]) -> Any:
        made: dict[int, Any] = {id(buffer): buffer.clone() for buffer in self.root.buffers()}
        for name, value in weights.items():
            old = self.root.get_parameter(name)
            made[id(old)] = nn.Parameter(value.view_as(old), old.requires_grad)
            vars(made[id(old)]).update(vars(old))
        try:
            return copy.deepcopy(self.model, made)
        except Exception as error:
            raise Incomparable(f"each rank needs a copy of the model: {error}") from None

    def _parallelized(self, own: Any, mesh: DeviceMesh) -> Any:
        try:
            module = self.parallelize(own, mesh)
        except Exception as error:
            raise Incomparable("parallelize raised") from error
        return own if module is None else module

    def _pass(
        self,
        module: Any,
        data: Mapping[str, Tensor],
        cotangents: Mapping[str, Tensor],
        mesh: DeviceMesh | None,
    ) -> dict[str, Piece]:
        leaves = list(self.leaves)
        for name, place in self.data.items():
            # A model may write to its inputs.
            leaves[place] = data[name].clone()
        args, kwargs = pytree.tree_unflatten(leaves, self.structure)
        outputs = {
            name: self._gathered(name, output, mesh)
            for name, output in named_outputs(module(*args, **kwargs))
            if name not in self.unclaimed
        }
        terms = []
        for name, piece in outputs.items():
            if self.accumulate and piece.value.requires_grad and name in cotangents:
                cotangent = cut(cotangents[name], piece.layout, mesh)
                # An output of another shape is wrong already.
                if cotangent.shape == piece.value.shape:
                    terms.append((piece.value * cotangent).sum().real)
        if terms:
            sum(terms[1:], terms[0]).backward()
        return outputs

    def _gathered(self, name: str, output: Tensor, mesh: DeviceMesh | None) -> Piece:
        """A DTensor is made whole on the axes of its own mesh. The rule speaks for the others."""
        if mesh is None:
            return Piece(output, ())
        layout = list(self.layouts.get(name) or [Replicate()] * mesh.ndim)
        if not isinstance(output, DTensor):
            return Piece(output, layout)
        spanned = set(output.device_mesh.mesh.flatten().tolist())
        for axis, group in enumerate(mesh.get_all_groups()):
            if spanned.issuperset(torch.distributed.get_process_group_ranks(group)):
                layout[axis] = Replicate()
        return Piece(output.full_tensor(), layout)

    def _undo_averages(self, module: Any, data: Mapping[str, Tensor]) -> None:
        """In place, for an optimizer to see."""
        for tensors, factor in (
            (module.parameters(), self.weight_factor),
            (data.values(), self.data_factor),
        ):
            for tensor in tensors:
                if factor != 1 and tensor.grad is not None:
                    tensor.grad.div_(factor)

    def _state_of(
        self, module: Any, data: Mapping[str, Tensor], mesh: DeviceMesh | None
    ) -> dict[Key, Piece]:
        replicated = [Replicate()] * (mesh.ndim if mesh else 0)
        pieces: dict[Key, Piece] = {}
        for name, buffer in self._matching(module, self.buffers, "buffer").items():
            pieces["buffer", name] = Piece(whole(buffer), replicated)
        for name in self.differentiable:
            layout = [p if not p.is_partial() else Replicate() for p in self.layouts.get(name, ())]
            pieces["gradient", name] = Piece(whole(gradient_of(data[name])), layout or replicated)
        for name, weight in self._matching(module, self._trained(), "parameter").items():
            pieces["gradient", name] = piece_of(gradient_of(weight), mesh)
        for name, weight in self._frozen_in(module).items():
            pieces["gradient", name] = Piece(whole(gradient_of(weight)), replicated)
        return pieces

    def _frozen_in(self, module: Any) -> dict[str, Tensor]:
        """They must get no gradient. Those that a plan renames or cuts are passed over."""
        plain = {name: self.root.get_parameter(name) for name in self.weights if self.accumulate}
        frozen = {name: weight for name, weight in plain.items() if not weight.requires_grad}
        own = dict(module.named_parameters(remove_duplicate=False)) if frozen else {}
        for name, plain_name in (plain_names(own, self.weights) if frozen else {}).items():
            if plain_name in frozen and own[name].shape == frozen[plain_name].shape:
                frozen[plain_name] = own[name]
        return {
            name: weight if weight.requires_grad else weight.detach()
            for name, weight in frozen.items()
        }

    def _update(self, module: Any, mesh: DeviceMesh | None) -> dict[Key, Piece]:
        assert self.step is not None
        returned = self.step(module, mesh)
        with torch.no_grad():
            tensors = self._matching(module, self._trained(), "parameter")
            tensors |= {"step": returned} if isinstance(returned, Tensor) else {}
            replicated = [Replicate()] * (mesh.ndim if mesh else 0)
            return {("update", n): Piece(whole(t), replicated) for n, t in tensors.items()}

    def _trained(self) -> list[str]:
        trained = (name for name in self.weights if self.root.get_parameter(name).requires_grad)
        return list(trained) if self.accumulate else []

    def _matching(self, module: Any, names: Sequence[str], kind: str) -> dict[str, Tensor]:
        """The parallel module's parameters or buffers, under the plain model's `names`."""
        if not names:
            return {}
        own = dict(getattr(module, f"named_{kind}s")(remove_duplicate=False))
        found = {plain: own[name] for name, plain in plain_names(own, names).items()}
        if lacking := [name for name in names if name not in found]:
            raise Incomparable(
                f"the parallel model has no {kind} `{lacking[0]}` ({len(lacking)} of {len(names)}"
                f" are missing); {kind}s must keep their names, apart from wrappers' prefixes"
            )
        for name in names:
            shape = getattr(self.root, f"get_{kind}")(name).shape
            if found[name].shape != shape:
                raise Incomparable(
                    f"the {kind} `{name}` has the shape {list(found[name].shape)} on a rank, and"
                    f" {list(shape)} in the plain model; a cut one must be a DTensor"
                )
        return {name: found[name] for name in names}


def module_of(model: Any) -> nn.Module:
    """That of a bound method or a `partial` too. A function has an empty one."""
    if isinstance(model, functools.partial):
        parts = (model.func, *model.args, *model.keywords.values())
        return max(map(module_of, parts), key=lambda module: len(list(module.parameters())))
    owner = model.__self__ if isinstance(model, types.MethodType) else model
    return owner if isinstance(owner, nn.Module) else nn.Module()


def plain_names(own: Mapping[str, Any], names: Sequence[str]) -> dict[str, str]:
    """Those of a wrapped module's names that stand for one of the plain model's `names`."""

    def bare(name: str) -> str:
        return ".".join(part for part in name.split(".") if part not in _WRAPPERS)

    plain = {bare(name): name for name in names}
    if len(plain) < len(names):
        plain, bare = {name: name for name in names}, str  # type: ignore[assignment]
    last = bare(names[-1])
    prefixes = [""] + [
        bare(name).removesuffix(last) for name in own if bare(name).endswith(f".{last}")
    ]
    matches = (
        {
            name: plain[rest]
            for name in own
            if bare(name).startswith(prefix) and (rest := bare(name).removeprefix(prefix)) in plain
        }
        for prefix in prefixes
    )
    return max(matches, key=len)


def named_outputs(result: Any, name: str = "output") -> Iterator[tuple[str, Tensor]]:
    """The first of a tuple is `output`, and the next `output.1`."""
    if isinstance(result, Tensor):
        yield name, result
    elif isinstance(result, Mapping):
        for key, item in result.items():
            yield from named_outputs(item, f"{name}.{key}")
    elif isinstance(result, list | tuple):
        for index, item in enumerate(result):
            is_first = (name, index) == ("output", 0) and isinstance(item, Tensor)
            yield from named_outputs(item, name if is_first else f"{name}.{index}")
    elif isinstance(result, types.SimpleNamespace):
        yield from named_outputs(vars(result), name)
    elif dataclasses.is_dataclass(result):
        fields = dataclasses.fields(result)
        yield from named_outputs(
            {field.name: getattr(result, field.name) for field in fields}, name
        )


def cut(full: Tensor, layout: Layout, mesh: DeviceMesh | None) -> Tensor:
    """This rank's part under the layout's shards."""
    for axis, placement in enumerate(layout):
        if mesh is not None and hasattr(placement, "dim"):
            parts, _ = placement._split_tensor(full, mesh.size(axis), with_padding=False)
            full = parts[mesh.get_local_rank(axis)]
    return full


def share_of(value: Tensor, layout: Layout, mesh: DeviceMesh) -> Tensor:
    """One way to make the layout's Partials: the first rank has all of a sum or a product."""
    for axis, placement in enumerate(layout):
        reduction = getattr(placement, "reduce_op", None)
        if reduction in ("sum", "product") and mesh.get_local_rank(axis) > 0:
            value = torch.full_like(value, reduction == "product")
    return value


def whole(tensor: Tensor) -> Tensor:
    tensor = tensor.full_tensor() if isinstance(tensor, DTensor) else tensor
    return tensor.detach().to_dense().clone()


def piece_of(tensor: Tensor, mesh: DeviceMesh | None) -> Piece:
    """Plain shards are compared where they are, which saves a collective for each parameter."""
    if (
        isinstance(tensor, DTensor)
        and tensor.device_mesh == mesh
        and all(type(p) in (Shard, Replicate) for p in tensor.placements)
    ):
        return Piece(whole(tensor.to_local()), tensor.placements)
    return Piece(whole(tensor), [Replicate()] * (mesh.ndim if mesh else 0))


def gradient_of(tensor: Tensor) -> Tensor:
    return torch.zeros(tensor.shape, dtype=tensor.dtype) if tensor.grad is None else tensor.grad


def clip_and_descend(module: nn.Module, mesh: DeviceMesh | None) -> Tensor:
    """Plain SGD, since Adam would blow up the rounding errors of a gradient near zero.

    `clip_grad_norm_` would raise for parameters that are on different meshes, or on none.
    """
    weights = [weight for weight in module.parameters() if weight.grad is not None]
    norm = nn.utils.get_total_norm([whole(gradient_of(weight)) for weight in weights])
    with torch.no_grad():
        for weight in weights:
            weight.sub_(gradient_of(weight) * (1 / norm.clamp(min=1)))
    return norm
