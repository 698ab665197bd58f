"""Cuts a config down to the first layer of each kind."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

_DEPTH = re.compile(r"num_hidden_layers|n_layers?|num_layers|depth|num_blocks|encoder_layers")
# A number of layers at the start or the end, or the index of the layer at which something changes.
_LEADING = re.compile(
    r"first_k_dense_replace|num_dense_(layers|blocks)|max_window_layers|n_input_layers"
    r"|moe_layer_start_index|loop_layer_index_(start|end)"
)
_TRAILING = re.compile(r"num_kv_shared_layers|n_output_layers")
# Every n-th layer differs, and no list says which.
_PERIOD = re.compile(r".*_layer_period|decoder_sparse_step|moe_layer_(interval|freq)")
_INDICES = re.compile(r"(?!no_rope).*(_layers|_layer_ids|_idxs|_layer_indices)")
# Lists that are as long as the model is deep only by chance.
_NOT_PER_LAYER = re.compile(r"architectures|mtp_.*|.*(_token_id|_multipliers|_limit)")


@dataclass(frozen=True)
class _Field:
    """A field that tells layers apart."""

    kind: Callable[[int], object]
    # Its value in a model of only these layers.
    select: Callable[[list[int]], object]


def shrink_layers(fields: dict[str, Any]) -> None:
    if fields.get("num_layers_per_stack"):
        # The config multiplies the depth by its cycles if this is unset.
        fields.update(num_hidden_layers=fields["num_layers_per_stack"], num_layers_per_stack=None)
    depths = [name for name in fields if _DEPTH.fullmatch(name) and type(fields[name]) is int]
    depth = fields[depths[0]] if depths else len(fields.get("layers_block_type") or ())
    telling = {
        name: field
        for name, value in fields.items()
        if (field := _classify(name, value, depth)) is not None
    }
    first: dict[str, int] = {}
    for layer in range(depth):
        first.setdefault(repr([field.kind(layer) for field in telling.values()]), layer)
    kept = list(first.values())
    fields.update({name: field.select(kept) for name, field in telling.items()})
    fields.update(dict.fromkeys(depths, len(kept)))
    if "n_recurrent_layers" in fields:
        # It is derived from the others.
        fields["n_recurrent_layers"] = None


def _classify(name: str, value: Any, depth: int) -> _Field | None:
    if type(value) is int:
        return _classify_number(name, value, depth)
    if name == "per_layer_config" and value:
        own = {int(layer): overrides for layer, overrides in value.items()}
        return _Field(own.get, lambda kept: {n: own[i] for n, i in enumerate(kept) if i in own})
    if not isinstance(value, list | tuple) or _NOT_PER_LAYER.fullmatch(name):
        return None
    if name == "kv_source_layers":
        # Each layer names the one whose keys it reads: itself, or an earlier one.
        return _Field(lambda i: (value[i] == i, value[i] in value[i + 1 :]), _sources(value))
    if _INDICES.fullmatch(name):
        # Per-layer embeddings count their layers from 1.
        base = int(name == "ple_layer_ids")
        return _Field(
            lambda i: i + base in value,
            lambda kept: [n + base for n, i in enumerate(kept) if i + base in value],
        )
    if len(value) == depth:
        return _Field(value.__getitem__, lambda kept: [value[i] for i in kept])
    return None


def _classify_number(name: str, value: int, depth: int) -> _Field | None:
    if _LEADING.fullmatch(name):
        return _Field(lambda i: i < value, lambda kept: sum(i < value for i in kept))
    if _TRAILING.fullmatch(name):
        start = depth - value
        return _Field(lambda i: i >= start, lambda kept: sum(i >= start for i in kept))
    if name == "moe_layer_end_index" and value >= 0:
        return _Field(lambda i: i <= value, lambda kept: sum(i <= value for i in kept) - 1)
    if _PERIOD.fullmatch(name) and value > 1:
        return _Field(lambda i: i % 2, lambda kept: 2)
    if name == "router_hidden_size":
        # Such a router mixes in the state of the one before it, which the first lacks.
        return _Field(lambda i: i == 0, lambda kept: value)
    if name.endswith("_layer_offset"):
        return _Field(lambda i: None, lambda kept: value % 2)
    return None


def _sources(source: Any) -> Callable[[list[int]], list[int]]:
    def select(kept: list[int]) -> list[int]:
        # A layer whose source is gone reads the last one that is still read.
        shared = [i for i in kept if source[i] == i and i in source[i + 1 :]]
        return [
            kept.index(source[i] if source[i] in kept else max(s for s in shared if s < i))
            for i in kept
        ]

    return select
