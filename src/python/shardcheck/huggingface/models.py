"""Builds the model of a tiny config."""

import copy
import importlib
import inspect
import itertools
from typing import Any

import torch
from transformers import PreTrainedConfig, PreTrainedModel
from transformers.models.auto import modeling_auto

# A size that no rule shrinks must end in a message, and not in exhausted memory.
_MOST_ELEMENTS = 20_000_000


def build_model(config: PreTrainedConfig) -> PreTrainedModel:
    """In float32 and train mode, with the same weights every time."""
    model_class = _model_class(config)
    with torch.random.fork_rng(devices=[]):
        with torch.device("meta"):
            _require_small(_instantiate(model_class, config))
        torch.default_generator.manual_seed(0)
        return _instantiate(model_class, config)


def _instantiate(model_class: Any, config: PreTrainedConfig) -> PreTrainedModel:
    # By default experts run as `batched_mm` or `grouped_mm`, and the latter has no float64 kernel.
    model: PreTrainedModel = model_class._from_config(
        copy.deepcopy(config), dtype=torch.float32, experts_implementation="batched_mm"
    )
    model.train()
    return model


def _require_small(model: PreTrainedModel) -> None:
    tensors = dict(itertools.chain(model.named_parameters(), model.named_buffers()))
    total = sum(tensor.numel() for tensor in tensors.values())
    if total > _MOST_ELEMENTS:
        name = max(tensors, key=lambda name: tensors[name].numel())
        raise ValueError(f"it keeps {total:,} elements, and {name} is {list(tensors[name].shape)}")


def _model_class(config: PreTrainedConfig) -> type[PreTrainedModel]:
    """The class with a language-model head if there is one, since the head has a plan too."""
    mappings: list[Any] = [
        modeling_auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING,
        modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING,
    ]
    for mapping in mappings:
        if type(config) in mapping:
            model_class: type[PreTrainedModel] = mapping[type(config)]
            return model_class
    # The auto classes lack many text models of multimodal families.
    module = importlib.import_module(
        type(config).__module__.replace(".configuration_", ".modeling_")
    )
    candidates = [
        member
        for member in vars(module).values()
        if inspect.isclass(member)
        and issubclass(member, PreTrainedModel)
        and member.config_class is type(config)
        and "input_ids" in inspect.signature(member.forward).parameters
    ]
    if not candidates:
        raise ValueError(f"no model of {type(config).__name__} takes input_ids")
    return min(candidates, key=lambda member: not member.__name__.endswith("ForCausalLM"))
