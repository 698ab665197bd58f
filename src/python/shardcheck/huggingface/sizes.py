"""Small sizes for a config's heads, widths, experts, windows and vocabulary.

Widths that are equal stay equal, since a model may rely on that. Others differ, so that a mix-up
shows.
"""

import itertools
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

from shardcheck.huggingface.rope import rotates_pairs, shrink_rope

Fields: TypeAlias = dict[str, Any]

_HIDDEN = r"hidden_size|n_embd|d_model"
_QUERY_HEADS = r"(swa_)?num_(sliding_)?attention_heads(_per_layer)?|n_heads?|num_heads"
_KEY_HEADS = r"(swa_)?num_(global_)?key_value_heads|kv_n_heads"
_HEAD_SIZE = r"(?!mamba).*head_dim|rotary_dim"
_WIDTH = (
    r".*(intermediate|hidden|latent|embedding)_size(_mlp|_per_layer_input)?|.*_(low)?rank|n_inner"
    r"|.*(embed|embedding|expert|_in|_out|input|output)_dim|prediction_head_size|d_rel"
    r"|.*_d_state|ssm_state_size|.*_channels?_size|ext_pw_out_channel|.*_conv_channels"
)
_VOCABULARY = r".*vocab_size(_per_layer_input|_base)?|codebook_size"
_EXPERTS = r"(moe_)?num_(local_)?experts|n_routed_experts"
_TOKEN = r".*_token_(id|index)|.*_(bos|eos)_id"

# Counts that are only capped. Windows are shorter than the input, so that they mask something.
_CAPS = {
    r"num_experts_per_tok(en)?|moe_(k|top_?k)|top_k_experts|.*_shared_experts|zero_expert_num": 2,
    r".*window(_size)?|(.*_)?chunk_size|block_size|index_topk|indexer_budget|index_pool_size": 4,
    r"index_(kpool|compression|block_size|topk_blocks|num_.*_tokens)|indexer_compress_ratio": 2,
    r"hc_(mult|count|sinkhorn_iters)|altup_num_inputs|[HL]_cycles|loop_num_passes": 2,
    r"num_codebooks|num_code_groups|heads_per_ngram|split_ngram_parts": 2,
    r"block_multiple_of|make_.*_divisible_by": 4,
    r"n_layers_per_attn_res_block": 1,
    r"rel_extent": 6,
    r"n_positions|n_ctx|max_seq_len": 64,
}


@dataclass(frozen=True)
class Divisibility:
    ranks: int
    # Whether a size that the ranks do not divide must stay so.
    keep_uneven: bool

    def like(self, size: int, multiple: int) -> int:
        """A stand-in for `size`: this multiple of the ranks, plus any remainder to be kept."""
        remainder = size % self.ranks if self.keep_uneven else 0
        return min(size, multiple + remainder) if remainder or size == 1 else multiple

    def at_least(self, size: int) -> int:
        """The next multiple of the ranks that is even too, as fused and paired sizes must be."""
        step = math.lcm(2, self.ranks)
        return -(-size // step) * step


def shrink_sizes(fields: Fields, split: Divisibility, head_step: int) -> None:
    """Head sizes become multiples of `head_step`, which is even."""
    overrides = (fields.get("per_layer_config") or {}).values()
    scopes = [fields, *overrides]
    # Each scope as its layers see it, before anything is changed.
    sources = [fields | scope for scope in scopes]
    head_sizes = _head_sizes(sources, head_step, split.ranks)
    for scope, source in zip(scopes, sources, strict=True):
        _shrink_heads(scope, source, split)
        _replace(scope, _HEAD_SIZE, head_sizes.__getitem__)
        _shrink_experts(scope, split)
        for pattern, cap in _CAPS.items():
            _replace(scope, pattern, partial(min, cap))
    source = sources[0]
    widths = _widths(sources, fields, head_sizes, split)
    for scope in scopes:
        _replace(scope, f"{_HIDDEN}|{_WIDTH}", widths.__getitem__)
    _shrink_state_space(fields, source, split)
    _shrink_vocabulary(fields, split)
    if rates := fields.get("compress_rates"):
        fields["compress_rates"] = {
            kind: 2 * (n + 1) for n, kind in enumerate(sorted(rates, key=rates.get))
        }
    if head_size := _head_size(source):
        shrink_rope(fields, source, head_size, head_sizes[head_size])


def _sizes(fields: Fields, pattern: str) -> Iterator[int]:
    for name, value in fields.items():
        if re.fullmatch(pattern, name):
            values = value if isinstance(value, list | tuple) else [value]
            yield from (size for size in values if type(size) is int and size > 0)


def _first(fields: Fields, pattern: str) -> int:
    return next(_sizes(fields, pattern), 0)


def _replace(fields: Fields, pattern: str, shrink: Callable[[int], int]) -> None:
    """Zero, a negative number and None switch a feature off, so they stay."""

    def replaced(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [replaced(item) for item in value]
        return shrink(value) if type(value) is int and value > 0 else value

    fields.update({name: replaced(fields[name]) for name in fields if re.fullmatch(pattern, name)})


def _heads(fields: Fields) -> int:
    return _first(fields, r"num_attention_heads|n_heads?|num_heads")


def _head_size(fields: Fields) -> int:
    heads = _heads(fields)
    return _first(fields, "head_dim") or (heads and _first(fields, _HIDDEN) // heads)


def _head_sizes(sources: list[Fields], least_step: int, ranks: int) -> dict[int, int]:
    """Small head sizes in the order of the source's: a rotary part must fit into its head."""
    rotated = {_head_size(source) for source in sources} - {0}
    parts = {
        (source["qk_nope_head_dim"], source["qk_rope_head_dim"])
        for source in sources
        if source.get("qk_nope_head_dim") and source.get("qk_rope_head_dim")
    }
    sums = {sum(pair): pair for pair in parts}
    small: dict[int, int] = {}
    for size in sorted(rotated.union(*(_sizes(source, _HEAD_SIZE) for source in sources))):
        step = least_step if size % ranks else math.lcm(least_step, ranks)
        larger = itertools.count((max(small.values(), default=4) // step + 1) * step, step)
        if size in sums:
            small[size] = sum(small[part] for part in sums[size])
        elif size in rotated:
            small[size] = next(n for n in larger if n >= size or rotates_pairs(sources[0], n))
        else:
            small[size] = next(larger)
    return small


def _shrink_heads(scope: Fields, source: Fields, split: Divisibility) -> None:
    # Two on each rank: a single head would broadcast, and hide a wrong shape.
    def few(heads: int) -> int:
        return split.like(heads, 2 * split.ranks)

    def grouped(heads: int, keys: int) -> int:
        if heads == keys or heads % keys:
            return few(heads)
        shared = math.gcd(heads, split.ranks) if split.keep_uneven else split.ranks
        candidates = itertools.count(2 * few(keys), few(keys))
        return next(n for n in candidates if math.gcd(n, split.ranks) == shared)

    keys = _first(source, "num_key_value_heads|kv_n_heads")
    _replace(scope, _QUERY_HEADS, lambda heads: grouped(heads, keys or heads))
    value_keys = _first(source, "linear_num_key_heads")
    _replace(scope, "linear_num_value_heads", lambda heads: grouped(heads, value_keys or heads))
    _replace(scope, f"{_KEY_HEADS}|linear_num(_key)?_heads|index(er)?_(n|kv)_heads|o_groups", few)
    # These are some of the query heads of one key head.
    _replace(scope, "index_num_heads", lambda heads: min(heads, 2))


def _shrink_experts(fields: Fields, split: Divisibility) -> None:
    _replace(fields, _EXPERTS, lambda experts: split.like(experts, split.at_least(6)))
    experts = _first(fields, _EXPERTS)
    # The router scores a group by its two best experts.
    groups = next((n for n in range(2, experts // 2 + 1) if experts % n == 0), 1)
    _replace(fields, "n_group|num_expert_group", lambda count: groups if count > 1 else 1)
    _replace(fields, "topk_group", lambda count: 1)


def _widths(
    sources: list[Fields], fields: Fields, head_sizes: dict[int, int], split: Divisibility
) -> dict[int, int]:
    """The small width for each of the source's. `fields` has its small heads already."""
    source = sources[0]
    hidden, heads, head_size = _first(source, _HIDDEN), _heads(fields), _head_size(source)
    small: dict[int, int] = {}
    taken: set[int] = set()
    if hidden and heads:
        queries = heads * head_sizes[head_size]
        # Configs check that the heads divide the hidden size, even if they have their own size.
        whole = head_size == hidden // _heads(source)
        small[hidden] = queries if whole else queries + math.lcm(heads, 2 * split.ranks)
        taken = {queries, small[hidden], _first(fields, _KEY_HEADS) * head_sizes[head_size]}
    step = 2 * split.ranks
    free = (n for n in itertools.count(-(-20 // step) * step, step) if n not in taken)
    widths = {size for scope in sources for size in _sizes(scope, f"{_HIDDEN}|{_WIDTH}")}
    return small | {size: split.like(size, next(free)) for size in sorted(widths - small.keys())}


def _shrink_state_space(fields: Fields, source: Fields, split: Divisibility) -> None:
    """Mamba's heads must fill its inner width."""
    _replace(fields, "(mamba_)?n_groups", lambda groups: split.like(groups, split.ranks))
    _replace(fields, "mamba_(n|num)_heads", lambda heads: split.like(heads, 2 * split.ranks))
    _replace(fields, "mamba_head_dim", lambda size: split.at_least(10))
    if heads := _first(fields, "mamba_n_heads"):
        _replace(fields, "mamba_d_ssm", lambda size: split.at_least(10) * heads)
        inner = fields.get("mamba_d_ssm") or source["mamba_expand"] * fields["hidden_size"]
        fields["mamba_d_head"] = inner // heads


def _shrink_vocabulary(fields: Fields, split: Divisibility) -> None:
    source = _first(fields, "vocab_size")
    size = split.at_least(70)
    # One that is smaller than the main vocabulary, as it is without padding, stays smaller.
    _replace(
        fields,
        _VOCABULARY,
        lambda n: split.like(n, size - split.at_least(1) if n < source else size),
    )
    # Special tokens stay distinct, and at their end of the vocabulary.
    end = min(_sizes(fields, _VOCABULARY), default=size)
    late = sorted({token for token in _sizes(fields, _TOKEN) if token >= end // 2}, reverse=True)
    _replace(fields, _TOKEN, lambda token: end - 1 - late.index(token) if token in late else token)
