"""`shardcheck.record()`."""

import json
import math
import statistics
import subprocess
import sys
from itertools import chain

import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard
from torch.distributed.tensor.parallel import loss_parallel
from torch.distributed.tensor.placement_types import _StridedShard
from torch.nn.attention.flex_attention import flex_attention
from torch.testing._internal.distributed.fake_pg import FakeStore

import shardcheck
from shardcheck._core import parse_args, probe_values
from shardcheck.pytorch.operators import TorchOperator


def step(model, inputs, labels, **options):
    optimizer = torch.optim.AdamW(model.parameters(), **options)
    nn.functional.cross_entropy(model(inputs).flatten(0, -2), labels.flatten()).backward()
    optimizer.step()


def transformer_step():
    layer = nn.TransformerEncoderLayer(64, 4, 256, dropout=0, batch_first=True)
    model = nn.Sequential(nn.Embedding(1000, 64), layer, nn.Linear(64, 1000))
    tokens = torch.randint(1000, (8, 33))
    step(model, tokens, tokens, foreach=True)


def convnet_step():
    model = nn.Sequential(
        *(nn.Conv2d(3, 16, 7, stride=2, padding=3), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(16, 32, 3, groups=4), nn.GroupNorm(8, 32), nn.AvgPool2d(3, stride=2)),
        *(nn.Flatten(), nn.Linear(32 * 6 * 6, 10)),
    )
    step(model, torch.randn(12, 3, 64, 64), torch.randint(10, (12,)), fused=True)


def calls_of(recording, op):
    return [call for call in recording.calls if call["op"] == f"aten.{op}"]


def shapes(call):
    return [value["shape"] for value in call["args"].values() if isinstance(value, dict)]


@pytest.mark.parametrize(
    ("model_step", "expected"),
    [
        (
            transformer_step,
            "embedding_dense_backward _scaled_dot_product_flash_attention_for_cpu_backward "
            "native_layer_norm_backward nll_loss_backward _foreach_addcdiv_ view",
        ),
        (
            convnet_step,
            "convolution_backward native_batch_norm_backward max_pool2d_with_indices_backward "
            "native_group_norm_backward avg_pool2d_backward _fused_adamw_",
        ),
    ],
)
def test_a_training_step_becomes_small_distinct_calls_that_run(model_step, expected, tmp_path):
    with shardcheck.record(tmp_path / "calls.json") as recording:
        model_step()
    assert recording.skipped == {}
    assert json.loads((tmp_path / "calls.json").read_text()) == recording.calls
    assert {call["op"].split(".")[1] for call in recording.calls} >= set(expected.split())
    assert len(set(map(json.dumps, recording.calls))) == len(recording.calls)
    for entry in recording.calls:
        op = TorchOperator(entry["op"])
        call = op.schema.bind(parse_args(json.dumps(entry["args"]), entry["op"]))
        op.bind(call).run(probe_values(call))
    largest = [max(map(math.prod, shapes(entry)), default=0) for entry in recording.calls]
    assert statistics.median(largest) < 100


@pytest.mark.parametrize("mesh", [2, 3, (2, 2)])
def test_sizes_keep_what_decides_a_rule(mesh):
    real = [[1, 384, 1001], [1, 1001, 384], [1, 384, 384], [1, 384, 50]]
    a, b, _, d = (torch.empty(shape, device="meta") for shape in real)
    with shardcheck.record(mesh=mesh) as recording:
        torch.bmm(torch.bmm(a, b), d)
    ranks = math.prod(recording.calls[0]["mesh"])
    for call, operands in zip(recording.calls, (real[:2], real[2:]), strict=True):
        pairs = set(zip(chain(*operands), chain(*shapes(call)), strict=True))
        assert len(pairs) == len(dict(pairs)) == len({small for _, small in pairs})
        for size, small in pairs:
            assert (small == 1) == (size == 1)
            assert math.gcd(small, ranks) == math.gcd(size, ranks)
            assert min(size, ranks) <= small < 16


def test_products_and_groups_survive():
    with shardcheck.record() as recording:
        torch.randn(16, 128, 96).view(2048, 12, 8)
        query, key = torch.randn(2, 32, 50, 64), torch.randn(2, 8, 50, 64)
        nn.functional.scaled_dot_product_attention(query, key, key, enable_gqa=True)
    (view,) = calls_of(recording, "view.default")
    (batch, length, width), (rows, heads, depth) = shapes(view)[0], view["args"]["size"]
    assert (rows, width) == (batch * length, heads * depth)
    (attention,) = calls_of(recording, "_scaled_dot_product_flash_attention_for_cpu.default")
    query_heads, key_heads, _ = (shape[1] for shape in shapes(attention))
    assert query_heads > key_heads > 1
    assert query_heads % key_heads == 0


def test_positions_cover_their_smaller_table():
    with shardcheck.record() as recording:
        nn.functional.embedding(torch.tensor([[3, 40_000]]), torch.empty(50_000, 64))
    (call,) = calls_of(recording, "embedding.default")
    assert call["args"]["indices"]["range"] == [0, call["args"]["weight"]["shape"][0] - 1]


def test_more_steps_add_no_calls():
    def recorded(steps):
        model = nn.Linear(30, 20)
        optimizer = torch.optim.Adam(model.parameters())
        with shardcheck.record() as recording:
            for _ in range(steps):
                model(torch.ones(8, 30)).sum().backward()
                optimizer.step()
        return recording.calls

    assert recorded(2) == recorded(6)


def test_recording_changes_no_result():
    def trained():
        torch.manual_seed(0)
        model = nn.Sequential(nn.Linear(30, 20), nn.Dropout(), nn.Linear(20, 5))
        step(model, torch.randn(8, 30), torch.randint(5, (8,)))
        return model[0].weight

    plain, after = trained(), torch.rand(1)
    with shardcheck.record():
        assert torch.equal(trained(), plain)
    assert torch.rand(1) == after


@pytest.fixture
def mesh():
    dist.init_process_group("fake", store=FakeStore(), rank=0, world_size=4)
    yield init_device_mesh("cpu", (2, 2), mesh_dim_names=("dp", "tp"))
    dist.destroy_process_group()


def test_a_model_on_dtensor_keeps_its_mesh_and_placements(mesh):
    x = DTensor.from_local(torch.randn(16, 50), mesh, [Shard(0), Shard(1)])
    w = DTensor.from_local(torch.randn(50, 70), mesh, [Replicate(), Shard(0)])
    total = DTensor.from_local(torch.randn(40), mesh["tp"], [Partial()])
    with shardcheck.record(mesh=3) as recording:
        x @ w
        total.neg()
        torch.ones(5).exp()
    assert [(call["op"], call["mesh"], call["placements"]) for call in recording.calls] == [
        ("aten.mm.default", [2, 2], "[S(0), S(1)], [R, S(0)]"),
        ("aten.neg.default", [2], "P(sum)"),
    ]


def test_the_audit_reports_only_the_faults_that_the_recorded_placements_meet(mesh, tmp_path):
    def audited(placement):
        gradient = DTensor.from_local(torch.randn(40, 30), mesh["tp"], [placement])
        with shardcheck.record(tmp_path / "calls.json"):
            gradient.fill_(3)
        command = [sys.executable, "-m", "shardcheck", "audit", "--calls", "calls.json"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert audited(Shard(0)).returncode == 0
    faulty = audited(Partial())
    assert faulty.returncode == 1
    assert "P(sum) -> P(sum)" in faulty.stdout


def audit_of(path):
    report = shardcheck.run("audit", "--calls", path)
    return [r for result in report.results for r in result["rules"] if r["verdict"] == "refuted"]


def test_a_call_keeps_its_module_and_line_in_both_passes():
    model = nn.Sequential(nn.Identity(), nn.Sequential(nn.Tanh()))
    with shardcheck.record() as recording:
        y = model(torch.ones(8, requires_grad=True))
        line = sys._getframe().f_lineno - 1
        y.sum().backward()
    (forward,), (backward,) = (calls_of(recording, f"tanh{s}.default") for s in ("", "_backward"))
    assert forward["made_in"].startswith("1.0, ")
    assert forward["made_in"].endswith(f"test_record.py:{line}")
    assert backward["made_in"] == "backward of " + forward["made_in"]


def test_a_lost_write_and_a_rank_s_own_item_are_found_where_they_are_made(mesh, tmp_path):
    x = DTensor.from_local(torch.randn(20, 30), mesh["tp"], [Shard(0)])
    with shardcheck.record(tmp_path / "calls.json") as recording:
        x[:2].zero_()
        x[:, :2].zero_()
        x.sum().item()
        torch.ones(3).exp()
    found = audit_of(tmp_path / "calls.json")
    assert [finding["kind"].split(":")[0] for finding in found] == ["lost write", "wrong values"]
    assert all("test_record.py:" in finding["notes"]["made in"] for finding in found)
    assert sum(recording.left_out.values()) >= 1
    assert "plain tensors" in str(recording)


@pytest.mark.parametrize(("smoothing", "faults"), [(False, 0), (True, 1)])
def test_loss_parallel_is_judged_as_the_model_uses_it(mesh, tmp_path, smoothing, faults):
    logits = DTensor.from_local(torch.randn(8, 20), mesh["tp"], [Shard(1)]).requires_grad_()
    with shardcheck.record(tmp_path / "calls.json") as recording, loss_parallel():
        scores = logits.log_softmax(1)
        loss = nn.functional.nll_loss(scores, torch.arange(8))
        (
            loss - scores.sum().redistribute(placements=[Replicate()]) if smoothing else loss
        ).backward()
    (forward,) = calls_of(recording, "nll_loss_forward.default")
    assert forward["program_steps"] == "parallel_cross_entropy, backward"
    assert len(audit_of(tmp_path / "calls.json")) == faults


def test_a_large_mesh_becomes_small_and_keeps_its_order_of_shards(tmp_path):
    dist.init_process_group("fake", store=FakeStore(), rank=0, world_size=64)
    try:
        mesh = init_device_mesh("cpu", (2, 4, 8))
        x = DTensor.from_local(torch.ones(4, 128, 512), mesh, [Replicate(), Shard(0), Shard(2)])
        fsdp = [Replicate(), _StridedShard(0, split_factor=8), Shard(0)]
        weight = DTensor.from_local(torch.ones(16, 64), mesh, fsdp)
        with shardcheck.record(tmp_path / "calls.json") as recording:
            x.view(16, 128, 32, 128)
            torch._foreach_mul_([weight], 0.5)
    finally:
        dist.destroy_process_group()
    view, update = recording.calls
    assert (view["mesh"], view["placements"]) == ([2, 2], "[S(0), S(2)]")
    assert (update["placements"], update["program_steps"]) == ("[_S(0, 2), S(0)]", "shard_order")
    shardcheck.run("audit", "--calls", tmp_path / "calls.json").require()


def test_clipping_a_sharded_gradient_is_no_finding(mesh, tmp_path):
    placements = [Shard(0), Replicate()]
    weights = [
        nn.Parameter(DTensor.from_local(torch.ones(8, 6), mesh["tp"], [p])) for p in placements
    ]
    for weight in weights:
        weight.grad = torch.ones_like(weight)
    with shardcheck.record(tmp_path / "calls.json"):
        nn.utils.clip_grad_norm_(weights, 1.0)
    assert audit_of(tmp_path / "calls.json") == []


@pytest.mark.filterwarnings("ignore:flex_attention called without")
def test_operators_that_take_functions_run_as_ever():
    def run(x):
        chosen = torch.cond(x.sum() > 0, lambda y: y.sin(), lambda y: y.cos(), (x,))
        return flex_attention(chosen, x, x, score_mod=lambda score, b, h, i, j: score + j)

    x = torch.rand(1, 2, 8, 16)
    with pytest.warns(UserWarning, match="takes functions"), shardcheck.record() as recording:
        recorded = run(x)
    assert torch.equal(recorded, run(x))
    assert calls_of(recording, "sin.default")


def values_of(entry, name):
    return entry["args"][name]["values"]


@pytest.mark.parametrize(
    ("left", "right", "ends", "cut"),
    [
        ((64, 32), (4, 32, 16), [0, 10, 40, 64], ("self", 0)),
        # Padding: the kernel never writes the rows past the last group.
        ((64, 32), (4, 32, 16), [4, 8, 12, 16], ("self", 0)),
        ((32, 64), (64, 16), [10, 10, 40, 64], ("self", 1)),
        ((4, 8, 32), (32, 64), [8, 16, 40, 64], ("mat2", 1)),
    ],
)
def test_the_groups_of_a_product_cover_its_small_size(left, right, ends, cut, tmp_path):
    operands = [torch.ones(shape, dtype=torch.bfloat16) for shape in (left, right)]
    offs = torch.tensor(ends, dtype=torch.int32)
    with shardcheck.record(tmp_path / "calls.json") as recording:
        torch._grouped_mm(*operands, offs=offs)
    (entry,) = recording.calls
    small = values_of(entry, "offs")
    assert small == sorted(small)
    assert small[-1] == entry["args"][cut[0]]["shape"][cut[1]]
    assert "R, R, R -> R" in shardcheck.run("audit", "--calls", tmp_path / "calls.json")


@torch.library.custom_op("recorded::pool", mutates_args=())
def pool(rows: torch.Tensor, counts: torch.Tensor) -> torch.Tensor:
    return torch.stack([part.sum(0) for part in rows.split(counts.tolist())])


def test_offsets_and_lengths_fit_the_small_sizes():
    table, ids, starts = torch.ones(100, 16), torch.arange(40), torch.tensor([0, 7, 7, 20, 31])
    rows, counts = torch.ones(50, 8), torch.tensor([20, 0, 25, 5])
    with shardcheck.record() as recording:
        torch.ops.aten._embedding_bag_forward_only(table, ids, starts)
        pool(rows, counts)
    bags, pooled = recording.calls
    assert values_of(bags, "offsets")[0] == 0
    assert values_of(bags, "offsets") == sorted(values_of(bags, "offsets"))
    assert values_of(bags, "offsets")[-1] <= bags["args"]["indices"]["shape"][0] < 40
    assert sum(values_of(pooled, "counts")) == pooled["args"]["rows"]["shape"][0] < 50


def test_integers_that_depend_on_each_other_are_left_out():
    bags = torch.nn.EmbeddingBag(100, 16)(torch.arange(40), torch.tensor([0, 7, 20])).sum()
    with pytest.warns(UserWarning, match="real sizes"), shardcheck.record() as recording:
        bags.backward()
    assert any("embedding_bag" in op for op in recording.skipped)


def test_calls_that_cannot_be_kept_are_named():
    with pytest.warns(UserWarning, match="not dense"), shardcheck.record() as recording:
        torch.eye(40).to_sparse().neg()
    assert recording.skipped["aten.neg.default"] == "a tensor is not dense"


def test_an_unwritable_path_is_refused_before_the_model_runs(tmp_path):
    with (
        pytest.raises(shardcheck.InputError, match="cannot write"),
        shardcheck.record(tmp_path / "missing" / "calls.json"),
    ):
        pytest.fail("the block ran")


def test_a_failing_model_leaves_an_earlier_file_alone(tmp_path):
    path = tmp_path / "calls.json"
    path.write_text("[]")
    with pytest.raises(RuntimeError), shardcheck.record(path):
        torch.ones(2, 3) @ torch.ones(4, 5)
    assert path.read_text() == "[]"
