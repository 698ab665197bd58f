"""Drives PyTorch's own validator, and prints its seconds and its count of combinations as JSON.

python -m benchmark.peer discover CALLS_FILE
python -m benchmark.peer audit OPINFO_NAME...
"""

import contextlib
import json
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch.distributed.tensor._ops import strategy_validation as validator
from torch.testing._internal.distributed.fake_pg import FakeStore

from shardcheck._core import DType, TensorSpec, tensors_of
from shardcheck.pytorch.arguments import torch_arguments, torch_dtype
from shardcheck.pytorch.operators import torch_registry

# Each gives its number of ranks, and a function that does the work and counts the combinations.
Task = tuple[int, Callable[[], int]]


@contextlib.contextmanager
def fake_ranks(count: int) -> Iterator[None]:
    dist.init_process_group("fake", store=FakeStore(), rank=0, world_size=count)
    yield
    dist.destroy_process_group()


def value_of(written: Any) -> Any:
    if isinstance(written, list):
        return [value_of(item) for item in written]
    if isinstance(written, dict):
        bounds = tuple(written["range"]) if "range" in written else None
        return TensorSpec(tuple(written["shape"]), DType[written["dtype"]], bounds)
    return written


def example_of(spec: TensorSpec) -> torch.Tensor:
    low, high = spec.range or (-9, 9)
    dtype = torch_dtype(spec.dtype)
    if dtype.is_floating_point:
        return torch.empty(spec.shape, dtype=dtype).uniform_(low, high)
    if dtype == torch.bool:
        return torch.rand(spec.shape) < 0.5
    return torch.randint(int(low), int(high) + 1, spec.shape, dtype=dtype)


def discovery_task(entry: dict[str, Any]) -> Task:
    schema = torch_registry().get(entry["op"]).schema
    call = schema.bind({name: value_of(value) for name, value in entry["args"].items()})
    args, kwargs = torch_arguments(schema, call, map(example_of, tensors_of(call)))
    namespace, name, overload = entry["op"].split(".")
    op = getattr(getattr(getattr(torch.ops, namespace), name), overload)
    truth = validator._to_ground_truth(op(*args, **kwargs))
    (ranks,) = entry["mesh"]

    def combinations() -> int:
        stats = validator.ComparisonStats()
        return validator._validate_aten_op_for_sample(
            op, tuple(args), kwargs, truth, ranks, False, False, 0, "", stats
        )[1]

    return ranks, combinations


def audited_claims(name: str) -> int:
    return validator.compare_operator(name, incorrect_only=True).total_combinations


def timed(task: Task) -> tuple[float, int]:
    ranks, work = task
    with fake_ranks(ranks):
        start = time.perf_counter()
        count = work()
        return time.perf_counter() - start, count


def main(mode: str, *words: str) -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    tasks: list[Task]
    if mode == "discover":
        tasks = [discovery_task(entry) for entry in json.loads(Path(words[0]).read_bytes())]
    else:
        tasks = [(2, partial(audited_claims, name)) for name in words]
    with contextlib.redirect_stdout(sys.stderr):
        timed(tasks[-1])  # Its lazy imports stay off the clock.
        seconds, counts = zip(*map(timed, tasks), strict=True)
    print(json.dumps({"seconds": sum(seconds), "combinations": sum(counts)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
