"""Applies the plan that a transformers model ships. It needs only PyTorch and transformers."""

import copy
from typing import Any

from torch.distributed.device_mesh import DeviceMesh
from transformers.distributed.configuration_utils import DistributedConfig
from transformers.distributed.utils import TransformersDeviceMesh


def parallelize(model: Any, mesh: DeviceMesh, experts: bool = False) -> Any:
    """Does what `from_pretrained(distributed_config=...)` does, with the model's own weights."""

    class OneAxis(TransformersDeviceMesh):
        """Tensor and expert parallelism share the ranks, and every other axis has size 1."""

        def get_mesh(self, dims: str | tuple[str, ...]) -> DeviceMesh:
            return mesh

    config = DistributedConfig(
        tp_size=mesh.size(),
        ep_size=mesh.size() if experts else 1,
        # A model with only an expert plan must ask for no tensor rules.
        tp_plan=None if model.tp_plan else {},
    )
    # The loader shards a model whose weights are not yet tied, and ties them last.
    for name in model.all_tied_weights_keys:
        owner, _, attribute = name.rpartition(".")
        module = model.get_submodule(owner)
        setattr(module, attribute, copy.deepcopy(getattr(module, attribute)))
    model = model.maybe_distribute_model(model, config, OneAxis(mesh, mesh))
    model.tie_weights(recompute_mapping=False)
    return model
