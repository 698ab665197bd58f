"""Compares the built-in sparse kernels with FBGEMM's, and records some of its results for CI.

pip install fbgemm-gpu-cpu
PYTHONPATH=src/python:tests/python python -m fbgemm.record
"""

import random
import sys

import torch
from fbgemm_gpu.split_embedding_configs import SparseType
from fbgemm_gpu.split_table_batched_embeddings_ops_inference import (
    EmbeddingLocation,
    IntNBitTableBatchedEmbeddingBagsCodegen,
)
from torch.utils._python_dispatch import TorchDispatchMode

from fbgemm import corpus
from shardcheck._core import Draw, Registry, Tensor, TensorSpec
from shardcheck.pytorch.operators import TorchOperator

COMPARED = 1000
RECORDED = 24
LOOKUP = "fbgemm.int_nbit_split_embedding_codegen_lookup_function.default"
BOUNDS_CHECK = "fbgemm.bounds_check_indices.default"
SEGMENT_SUM = "fbgemm.segment_sum_csr.default"
ROW_TYPES = [SparseType[name] for name in ("FP32", "FP16", "FP8", "INT8", "INT4", "INT2")]
NO_POOLING = 2
SEEDED = random.Random(0)


def with_values(value):
    """Floats are eighths, so that float32 sums are exact and the two kernels must be equal."""
    if not isinstance(value, TensorSpec) or value.values is not None:
        return value
    low, high = map(int, value.range or (-64, 64))
    unit = 8 if "float" in value.dtype.name else 1
    values = [SEEDED.randint(low, high) / unit for _ in range(torch.Size(value.shape).numel())]
    return TensorSpec.fixed(Tensor.of(value.dtype, value.shape, values))


def generated_call(name, seed):
    call = Registry.builtin().get(name).generate(Draw(seed))
    if name != SEGMENT_SUM and seed % 6 == 5:
        indices = call["indices"]
        call["indices"] = TensorSpec(indices.shape, indices.dtype, (0, 5))
    return {key: with_values(value) for key, value in call.items()}


class LookupRecorder(TorchDispatchMode):
    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if str(func) == LOOKUP:
            names = (argument.name for argument in func._schema.arguments)
            self.call = dict(zip(names, map(as_argument, args), strict=False))
        return func(*args, **(kwargs or {}))


def as_argument(value):
    return TensorSpec.fixed(Tensor.from_torch(value)) if torch.is_tensor(value) else value


def module_call(name, seed):
    """The lookup that FBGEMM's own module makes, on tables that it lays out itself."""
    pooling = seed % 3
    packed_output = pooling == NO_POOLING and seed % 2 == 0
    types = [SparseType.INT8] * 2 if packed_output else SEEDED.sample(ROW_TYPES, 2)
    module = IntNBitTableBatchedEmbeddingBagsCodegen(
        [("", 3, 4, row_type, EmbeddingLocation.HOST) for row_type in types],
        feature_table_map=SEEDED.choice([[0, 1], [1, 0], [0, 0, 1]]),
        pooling_mode=pooling,
        output_dtype=SparseType.INT8 if packed_output else SparseType.FP32,
        device="cpu",
    )
    module.initialize_weights()
    module.weights_host.zero_()
    for (codes, header), row_type in zip(module.split_embedding_weights(), types, strict=True):
        floats = {SparseType.FP32: torch.float32, SparseType.FP16: torch.float16}.get(row_type)
        codes.copy_(
            eighths(3, 4).to(floats).view(torch.uint8) if floats else codes.clone().random_()
        )
        if header is not None:
            header.copy_(eighths(3, 2).half().view(torch.uint8))
    offsets = torch.randint(4, (2 * len(module.feature_table_map) + 1,)).cumsum(0)
    offsets -= offsets[0].item()
    with LookupRecorder() as recorder:
        module(torch.randint(3, (offsets[-1],)).int(), offsets.int())
    return Registry.builtin().get(name).schema.bind(recorder.call)


def eighths(*shape):
    return torch.randint(-32, 32, shape) / 8


def main():
    torch.manual_seed(0)
    entries = []
    differences = 0
    for name, source in [
        (SEGMENT_SUM, generated_call),
        (BOUNDS_CHECK, generated_call),
        (LOOKUP, generated_call),
        (LOOKUP, module_call),
    ]:
        ours, theirs = Registry.builtin().get(name), TorchOperator(name)
        calls = [source(name, seed) for seed in range(COMPARED)]
        results = [(name, call, corpus.outcome(theirs, call)) for call in calls]
        wrong = [call for _, call, outputs in results if corpus.outcome(ours, call) != outputs]
        rejected = sum(outputs is None for _, _, outputs in results)
        print(f"{name}, {source.__name__}: {rejected} rejected, {len(wrong)} differ", *wrong[:1])
        differences += len(wrong)
        entries += results[:RECORDED]
    corpus.write(entries)
    return 1 if differences else 0


if __name__ == "__main__":
    sys.exit(main())
