"""A config of some tens of thousands of parameters, with the structure of a full-size one."""

import copy
import re
from typing import Any

from transformers import PreTrainedConfig

from shardcheck._core import InputError
from shardcheck.huggingface.architectures import source_mentions
from shardcheck.huggingface.defaults import complete
from shardcheck.huggingface.layers import shrink_layers
from shardcheck.huggingface.rope import declare_sections
from shardcheck.huggingface.sizes import Divisibility, shrink_sizes
from shardcheck.huggingface.sources import is_model_type, read_config

# Ranks would draw other numbers than the plain model does.
_RANDOM = re.compile(r".*(dropout|pdrop|jitter|layerdrop|drop_path).*")
# These add outputs that a rank holds only its share of.
_EXTRA_OUTPUTS = re.compile(r"use_cache|output_(attentions|hidden_states|router_logits)")
_SECTIONS = re.compile(rb"mrope_section")


def tiny_config(source: str, ranks: int) -> PreTrainedConfig:
    """`source` is a model type, or the path of a `config.json` or of a folder with one.

    Sizes divide by `ranks`, but those of a file only if they did, since its plan may fail on them.
    """
    if ranks < 1:
        raise InputError(f"expected at least 1 rank, got {ranks}")
    config = read_config(source)
    try:
        return _shrink(config, ranks, is_default=is_model_type(source))
    except Exception as error:
        cause = " ".join(str(error).split())
        raise RuntimeError(
            f"cannot shrink the config of {source}: {type(error).__name__}: {cause}"
        ) from error


def _shrink(config: PreTrainedConfig, ranks: int, is_default: bool) -> PreTrainedConfig:
    fields = _fields(config)
    if is_default:
        complete(fields, config.base_model_tp_plan or {})
    if "vocab_size" in fields and source_mentions(config.model_type, "modeling", _SECTIONS):
        declare_sections(fields)
    shrink_layers(fields)
    for name, value in fields.items():
        if isinstance(value, PreTrainedConfig):
            fields[name] = _shrink(value, ranks, is_default)
        elif _RANDOM.fullmatch(name) and isinstance(value, float):
            fields[name] = 0.0
        elif _EXTRA_OUTPUTS.fullmatch(name):
            fields[name] = False
    del fields["model_type"]
    fields["return_dict"] = True

    def sized(head_step: int) -> PreTrainedConfig:
        small = copy.deepcopy(fields)
        shrink_sizes(small, Divisibility(ranks, keep_uneven=not is_default), head_step)
        return type(config)(**small)

    try:
        return sized(head_step=2)
    except Exception:
        # Some configs demand rounder heads, such as whole blocks for quantisation.
        return sized(head_step=16)


def _fields(config: PreTrainedConfig) -> dict[str, Any]:
    """Attributes win over `to_dict`, which may write a checkpoint's older conventions."""
    held = vars(config)
    return copy.deepcopy({name: held.get(name, saved) for name, saved in config.to_dict().items()})
