"""Judges a small Llama under transformers' plan. If it is right, prints the seconds after imports.

python -m benchmark.llama shardcheck
python -m benchmark.llama gloo
"""

import copy
import datetime
import os
import runpy
import sys
import tempfile
import time

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import DTensor
from transformers import LlamaConfig, LlamaForCausalLM

from benchmark.process import ROOT

RANKS = 2
CONFIG = LlamaConfig(
    vocab_size=64,
    hidden_size=32,
    intermediate_size=48,
    num_hidden_layers=2,
    num_attention_heads=4,
    num_key_value_heads=2,
    head_dim=8,
    max_position_embeddings=32,
    use_cache=False,
)
# By its path, so that the gloo side does not pay for importing shardcheck.
PLAN = runpy.run_path(str(ROOT / "src/python/shardcheck/huggingface/parallelize.py"))["parallelize"]


def on_shardcheck(model: nn.Module, tokens: Tensor) -> None:
    import shardcheck

    shardcheck.check_parallel(model, PLAN, tokens, mesh={"tp": RANKS})


def on_gloo(model: nn.Module, tokens: Tensor) -> None:
    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    cotangent = torch.randn(*tokens.shape, CONFIG.vocab_size)

    def results(module: nn.Module) -> dict[str, Tensor]:
        logits = module(tokens).logits
        logits.backward(cotangent)
        found = {"logits": logits} | {name: p.grad for name, p in module.named_parameters()}
        return {name: x.full_tensor() if isinstance(x, DTensor) else x for name, x in found.items()}

    def be_rank(rank: int, store: str) -> None:
        dist.init_process_group("gloo", store, datetime.timedelta(seconds=60), RANKS, rank)
        mesh = init_device_mesh("cpu", (RANKS,), mesh_dim_names=("tp",))
        torch.testing.assert_close(results(PLAN(model, mesh)), expected, rtol=1e-4, atol=1e-5)
        dist.barrier()

    expected = results(copy.deepcopy(model))
    with tempfile.TemporaryDirectory() as folder:
        store = f"file://{folder}/store"
        torch.multiprocessing.start_processes(be_rank, (store,), RANKS, start_method="fork")


def main(side: str) -> None:
    start = time.perf_counter()
    torch.manual_seed(0)
    judge = {"shardcheck": on_shardcheck, "gloo": on_gloo}[side]
    judge(LlamaForCausalLM(CONFIG), torch.randint(CONFIG.vocab_size, (4, 8)))
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main(*sys.argv[1:])
