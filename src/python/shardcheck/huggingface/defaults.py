"""Default configs, completed so that they run and have the layers that their plans name."""

import copy
from typing import Any

from transformers import PreTrainedConfig

# Sizes that some defaults leave as None, though the model needs them. They are shrunk afterwards.
_UNSET = {
    "attn_layer_indices": [1],
    "indexer_budget": 2048,
    "indexer_compress_ratio": 4,
    "indexer_head_dim": 256,
    "indexer_kv_heads": 1,
    "indexer_n_heads": 4,
    "moe_intermediate_size": 704,
    "n_routed_experts": 64,
    "n_shared_experts": 1,
    "num_experts": 64,
    "num_experts_per_tok": 8,
    "top_k_experts": 8,
}


def _two_layers(kind: str) -> dict[str, Any]:
    return {"num_hidden_layers": 2, "layer_types": [kind, "full_attention"]}


# What these defaults leave to a checkpoint's config, and only the model's code knows.
_SUPPLIED: dict[str, dict[str, Any]] = {
    "cohere_compass_text": {
        "rope_parameters": {"full_attention": {"rope_type": "default", "rope_theta": 1e4}}
    },
    "dbrx": {"attn_config": {"rope_theta": 1e4, "clip_qkv": 8.0, "kv_n_heads": 8}},
    "deepseek_ocr2_text": {"num_hidden_layers": 2, "mlp_layer_types": ["dense", "sparse"]},
    "deepseek_v2": {"first_k_dense_replace": 1},
    "dots1": {"first_k_dense_replace": 1},
    "gemma4_text": {"enable_moe_block": True},
    "granitemoehybrid": _two_layers("linear_attention"),
    "hunyuan_v1_moe": {"num_experts": 64},
    "lfm2": _two_layers("conv"),
    "lfm2_moe": _two_layers("conv") | {"num_dense_layers": 1},
    "step3p5": {"sliding_window": 512},
    "t5gemma2_text": {"dropout_rate": 0.0},
}


def default_config(config_class: type[PreTrainedConfig]) -> PreTrainedConfig:
    return config_class(**copy.deepcopy(_SUPPLIED.get(config_class.model_type, {})))


def complete(fields: dict[str, Any], tp_plan: dict[str, str]) -> None:
    unset = {name for name, value in fields.items() if value is None}
    fields.update({name: size for name, size in _UNSET.items() if name in unset})
    if "head_dim" in unset:
        fields["head_dim"] = fields["hidden_size"] // fields["num_attention_heads"]
    if "num_key_value_heads" in unset:
        fields["num_key_value_heads"] = fields["num_attention_heads"]
    # A plan that splits the keys needs several heads. Elsewhere one may be part of the design.
    if any(name.endswith(".k_proj") and style == "colwise" for name, style in tp_plan.items()):
        for scope in (fields, *(fields.get("per_layer_config") or {}).values()):
            if scope.get("num_key_value_heads") == 1:
                scope["num_key_value_heads"] = 2
