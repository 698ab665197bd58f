"""What there is to check of an architecture: a small model under each plan that it ships."""

import copy
import fnmatch
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch.distributed.device_mesh import DeviceMesh
from transformers import PreTrainedModel

from shardcheck._core import InputError
from shardcheck.huggingface.models import build_model
from shardcheck.huggingface.parallelize import parallelize
from shardcheck.huggingface.tiny import tiny_config

_BATCH, _LENGTH = 2, 8


@dataclass(frozen=True)
class Subject:
    # "tp", or "ep" for tensor plus expert parallelism.
    plan: str
    model: torch.nn.Module
    # Takes a deep copy of the model, and a mesh of one dimension.
    parallelize: Callable[[torch.nn.Module, DeviceMesh], torch.nn.Module]
    inputs: dict[str, Any]


def subjects(source: str, ranks: int) -> list[Subject]:
    """`source` is a model type, or the path of a `config.json` or of a folder with one."""
    config = tiny_config(source, ranks)
    try:
        model = build_model(config)
    except Exception as error:
        cause = " ".join(str(error).split())
        raise RuntimeError(
            f"cannot build a small model of {source}: {type(error).__name__}: {cause}"
        ) from error
    shipped = {"tp": model.tp_plan, "ep": model.ep_plan}
    plans = [name for name, plan in shipped.items() if _applies(plan, model)]
    if not plans:
        raise InputError(f"{source}: {type(model).__name__} has no tensor- or expert-parallel plan")
    return [
        Subject(
            plan, copy.deepcopy(model), partial(parallelize, experts=plan == "ep"), _inputs(model)
        )
        for plan in plans
    ]


def _applies(plan: dict[str, str], model: PreTrainedModel) -> bool:
    """A family's expert plan also ships with its dense members, where it names nothing."""
    names = [name for name, _ in (*model.named_modules(), *model.named_parameters())]
    return any(fnmatch.filter(names, pattern) for pattern in plan)


def _inputs(model: PreTrainedModel) -> dict[str, Any]:
    vocabulary = model.config.get_text_config().vocab_size
    generator = torch.Generator().manual_seed(0)
    tokens = torch.randint(vocabulary, (_BATCH, _LENGTH), generator=generator)
    # The first and the last rank's rows of the embedding are both used.
    tokens[0, 1], tokens[1, 1] = 0, vocabulary - 1
    return {"input_ids": tokens}
