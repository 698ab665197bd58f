"""The full-size config that a model type or a `config.json` stands for."""

import difflib
import json
import os
from pathlib import Path
from typing import Any

from transformers import PreTrainedConfig
from transformers.models.auto.configuration_auto import CONFIG_MAPPING

from shardcheck._core import InputError
from shardcheck.huggingface.architectures import is_wrapper, model_types, reads_tokens, ships_plan
from shardcheck.huggingface.defaults import default_config

# These say how a checkpoint is stored or run. Some would fetch code or kernels.
_NOT_ARCHITECTURE = (
    "attn_implementation",
    "auto_map",
    "distributed_config",
    "dtype",
    "experts_implementation",
    "quantization_config",
    "torch_dtype",
)


def is_model_type(source: str) -> bool:
    """A type wins over a folder of the same name, which `./llama` names."""
    return source in CONFIG_MAPPING


def read_config(source: str) -> PreTrainedConfig:
    if is_model_type(source):
        return default_config(_config_class(source))
    path = Path(source).expanduser()
    if not source.endswith(".json") and os.sep not in source and not (source and path.exists()):
        raise InputError(_unknown(source))
    if path.is_dir():
        path /= "config.json"
    fields = _read_fields(path)
    try:
        return _config_class(fields["model_type"]).from_dict(fields)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except Exception as error:
        cause = " ".join(str(error).split())
        raise InputError(f"{path}: transformers rejects this config: {cause}") from error


def _read_fields(path: Path) -> dict[str, Any]:
    try:
        fields = json.loads(path.read_bytes(), object_hook=_read_object)
    except FileNotFoundError as error:
        raise InputError(f"{path}: no such file, and nothing is fetched from the Hub") from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except ValueError as error:
        raise InputError(f"{path}: not valid JSON: {error}") from error
    if not isinstance(fields, dict) or not isinstance(fields.get("model_type"), str):
        raise InputError(f'{path}: expected a JSON object with a "model_type", such as "llama"')
    return fields


def _read_object(fields: dict[str, Any]) -> Any:
    # transformers saves an infinity as {"__float__": "Infinity"}.
    if fields.keys() == {"__float__"}:
        return float(str(fields["__float__"]))
    return {name: value for name, value in fields.items() if name not in _NOT_ARCHITECTURE}


def _config_class(model_type: str) -> type[PreTrainedConfig]:
    if not is_model_type(model_type):
        raise InputError(_unknown(model_type))
    if not is_wrapper(model_type):
        if not ships_plan(model_type):
            raise InputError(f"'{model_type}' ships no tensor- or expert-parallel plan")
        if not reads_tokens(model_type):
            raise InputError(f"'{model_type}' does not run by itself on input_ids")
    return CONFIG_MAPPING[model_type]


def _unknown(model_type: str) -> str:
    close = difflib.get_close_matches(model_type.lower(), model_types(), n=1)
    hint = f"; did you mean '{close[0]}'?" if close else ""
    return f"transformers has no model type '{model_type}'{hint}"
