"""The open calls of PyTorch's and users' operators."""

import random
import subprocess
import sys

import pytest
import torch

import shardcheck
from shardcheck._core import DType, Sampling, format_call, probe_values, tensors_of
from shardcheck.dtensor.operators import audited_operators
from shardcheck.pytorch.operators import TorchOperator, torch_registry

pytestmark = pytest.mark.filterwarnings("ignore")


def sample(name, seed=0, count=64, dtypes=()):
    return TorchOperator(name).sample(Sampling(seed, count, dtypes))


def run(name, call):
    outputs = TorchOperator(name).bind(call).run(probe_values(call))
    return [output.to_torch() for output in outputs]


@pytest.mark.parametrize(
    "name",
    [
        "aten.addmm.default",
        "aten.addmm_.default",
        "aten.topk.values",
        "aten._foreach_addcmul.ScalarList",
        "aten._foreach_mul_.Tensor",
        "aten._fused_adamw_.default",
        "aten.bitwise_xor.Scalar_Tensor",
        "aten.reshape.default",
        "aten.linalg_cholesky_ex.default",
        "aten.linalg_lu_solve.default",
        "aten.native_layer_norm_backward.default",
        "aten._upsample_bicubic2d_aa_backward.grad_input",
        "aten._native_batch_norm_legit_no_training.default",
        "aten._fft_r2c.default",
        "prims.sum.default",
    ],
)
def test_each_kind_of_operator_gets_distinct_calls_with_finite_results(name):
    calls = sample(name, count=24)
    assert len(calls) == 24
    for position, call in enumerate(calls):
        assert call not in calls[:position]
        assert all(result.isfinite().all() for result in run(name, call)), format_call(call)


def test_nearly_every_operator_that_dtensor_has_rules_for_gets_calls():
    names = audited_operators()[1::25]  # the first is `redistribute`, which is no operator
    assert sum(bool(sample(name, count=2)) for name in names) >= 0.9 * len(names)


def test_calls_depend_on_the_seed_alone_and_leave_the_generators_as_they_were():
    names = ["aten.threshold.default", "aten.max_pool2d_with_indices_backward.default"]
    script = (
        "from shardcheck._core import Sampling, args_to_json\n"
        "from shardcheck.pytorch.operators import TorchOperator\n"
        f"for name in {names}:\n"
        "    print([args_to_json(c) for c in TorchOperator(name).sample(Sampling(3, 16))])"
    )
    fresh = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)

    torch.manual_seed(99)
    states = torch.get_rng_state(), random.getstate()
    with torch.inference_mode():
        here = [sample(name, seed=3, count=16) for name in reversed(names)]
    assert torch.equal(torch.get_rng_state(), states[0])
    assert random.getstate() == states[1]
    texts = [str(list(map(shardcheck._core.args_to_json, calls))) for calls in reversed(here)]
    assert fresh.stdout.splitlines() == texts, fresh.stderr
    assert sample(names[0], seed=4, count=16) != here[1]


def test_enums_take_each_of_their_values():
    reduce = {call["reduce"] for call in sample("aten.scatter_reduce.two")}
    assert reduce >= {"sum", "prod", "mean", "amax", "amin"}
    assert {c["rounding_mode"] for c in sample("aten.div.Tensor_mode")} == {None, "floor", "trunc"}
    assert {call["reduction"] for call in sample("aten.huber_loss_backward.default")} == {0, 1, 2}


def test_optional_tensors_come_and_go():
    calls = sample("aten.layer_norm.default")
    assert len({(call["weight"] is None, call["bias"] is None) for call in calls}) == 4


def test_a_backward_kernel_gets_the_shapes_and_indices_of_real_forward_runs():
    calls = sample("aten.max_pool2d_with_indices_backward.default")
    assert {len(call["self"].shape) for call in calls} == {3, 4}
    for call in calls:
        *_, height, width = call["self"].shape
        indices = call["indices"].values.to_torch()
        assert call["grad_output"].shape == call["indices"].shape
        assert 0 <= indices.min() <= indices.max() < height * width
        assert call["self"].values is None


def test_each_gradient_of_a_backward_is_also_switched_off():
    masks = [call["output_mask"] for call in sample("aten.convolution_backward.default")]
    assert all({mask[i] for mask in masks} == {False, True} for i in range(3))


def test_indices_reach_the_last_row():
    for call in sample("aten.embedding.default"):
        assert call["indices"].range[1] == call["weight"].shape[0] - 1, format_call(call)


def test_out_tensors_fit_their_results():
    calls = sample("aten.sum.IntList_out")
    results = [run("aten.sum.dim_IntList", call_without_out(call))[0] for call in calls]
    assert [call["out"].shape for call in calls] == [result.shape for result in results]
    alike = [
        f"torch.{c['out'].dtype.name}" == str(r.dtype) for c, r in zip(calls, results, strict=True)
    ]
    assert 0.8 * len(calls) <= sum(alike) < len(calls)


def call_without_out(call):
    return {name: value for name, value in call.items() if name != "out"}


def test_attention_never_gets_values_that_its_kernel_would_read_past():
    for call in sample("aten.scaled_dot_product_attention.default", count=100):
        if len(call["query"].shape) == len(call["key"].shape) == len(call["value"].shape) == 4:
            assert call["key"].shape[2] == call["value"].shape[2], format_call(call)


def test_the_dtype_option_restricts_the_data():
    calls = sample("aten.index_select.default", dtypes=[DType.bfloat16])
    assert {call["self"].dtype for call in calls} == {DType.bfloat16}


def test_an_operator_without_a_cpu_kernel_has_no_calls():
    library = torch.library.Library("open_calls", "FRAGMENT")
    library.define("gpu_only(Tensor x) -> Tensor")
    assert sample("open_calls.gpu_only.default") == []


@torch.library.custom_op("open_calls::scaled", mutates_args=())
def scaled(x: torch.Tensor, weight: torch.Tensor, dim: int, shift: float | None) -> torch.Tensor:
    return (x * weight).cumsum(dim) + (shift or 0)


@torch.library.custom_op("open_calls::rotate", mutates_args=())
def rotate(x: torch.Tensor, table: torch.Tensor, slots: torch.Tensor) -> torch.Tensor:
    batch, length, width = x.shape
    torch._check(table.shape == (5, width, 2) and slots.shape == (batch, length))
    return x * table[slots, :, 0] + table[slots, :, 1]


def test_a_custom_operator_gets_calls_from_its_schema_alone():
    calls = sample("open_calls.scaled.default")
    assert len(calls) == 64
    assert {call["dim"] for call in calls} >= {-1, 0, 1}
    assert {call["shift"] is None for call in calls} == {False, True}


def test_an_example_opens_an_operator_whose_calls_cannot_be_guessed():
    assert sample("open_calls.rotate.default") == []
    slots = shardcheck.within(torch.zeros(32, 100, dtype=torch.int64), 0, 4)
    shardcheck.example(rotate, torch.empty(32, 100, 64), torch.empty(5, 64, 2), slots)
    calls = sample("open_calls.rotate.default")
    assert len({call["x"].shape for call in calls}) > 10
    for call in calls:
        assert call["slots"].range == (0, 4)
        assert max(size for tensor in tensors_of(call) for size in tensor.shape) < 32


def test_an_example_must_be_a_call_of_an_operator():
    with pytest.raises(shardcheck.InputError, match=r"expected an operator of torch\.ops"):
        shardcheck.example(len, torch.empty(2))
    with pytest.raises(shardcheck.InputError, match="needs the argument 'weight'"):
        shardcheck.example(scaled, torch.empty(2))


def test_opinfo_names_and_globs_stand_for_the_operators_behind_them():
    registry = torch_registry()
    assert {"aten.addmm.default", "aten.t.default"} <= set(registry.match("nn.functional.linear"))
    assert registry.match("linalg.vector_norm") == ["aten.linalg_vector_norm.default"]
    pools = registry.match("nn.functional.*_pool2d")
    assert {"aten.avg_pool2d.default", "aten.max_pool2d_with_indices.default"} <= set(pools)
    with pytest.raises(shardcheck.InputError, match="no operator matches"):
        registry.match("nn.functional.nothing*")
