"""Which of transformers' model types ship a tensor- or expert-parallel plan."""

import re
from pathlib import Path

import transformers
from transformers.models.auto.configuration_auto import (
    CONFIG_MAPPING,
    model_type_to_module_name,
)
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

_CONFIG_PLAN = re.compile(rb"base_model_[te]p_plan")
_CLASS_PLAN = re.compile(rb"\n    _[te]p_plan = \{\s*\"")

# Parts that need another part's states, or that return a cache for one.
_PARTS = frozenset(
    {
        "deepseek_ocr2_encoder",
        "diffusion_gemma_text",
        "qwen3_omni_moe_talker_code_predictor",
        "qwen3_omni_moe_talker_text",
        "t5_gemma_module",
        "t5gemma2_decoder",
        "voxtral_realtime_text",
    }
)


def architectures() -> list[str]:
    """The types that have a plan and read tokens. A multimodal family appears as its text model."""
    return sorted(
        name
        for name in model_types()
        if ships_plan(name) and not is_wrapper(name) and reads_tokens(name)
    )


def model_types() -> list[str]:
    """All that transformers knows, with a plan or without."""
    return list(CONFIG_MAPPING.keys())


def reads_tokens(model_type: str) -> bool:
    return model_type not in _PARTS and hasattr(CONFIG_MAPPING[model_type], "vocab_size")


def ships_plan(model_type: str) -> bool:
    # Searching the source is far quicker than importing it.
    if source_mentions(model_type, "configuration", _CONFIG_PLAN):
        config = CONFIG_MAPPING[model_type]
        if config.base_model_tp_plan or config.base_model_ep_plan:
            return True
    causal = model_type in MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
    return causal and source_mentions(model_type, "modeling", _CLASS_PLAN)


def is_wrapper(model_type: str) -> bool:
    """Whether the type's text model, and so its plan, is that of a nested config."""
    return "text_config" in CONFIG_MAPPING[model_type].sub_configs


def source_mentions(model_type: str, kind: str, pattern: re.Pattern[bytes]) -> bool:
    """Whether the type's "configuration" or "modeling" files have the pattern."""
    folder = Path(transformers.__file__).parent / "models" / model_type_to_module_name(model_type)
    return any(pattern.search(path.read_bytes()) for path in folder.glob(f"{kind}_*.py"))
