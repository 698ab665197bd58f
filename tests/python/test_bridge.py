"""Tensors, calls and kernels cross between the engine and PyTorch unchanged."""

import numpy as np
import pytest
import torch

from shardcheck._core import (
    Draw,
    DType,
    InputError,
    Operator,
    Rejected,
    Schema,
    Tensor,
    TensorSpec,
)
from shardcheck.pytorch.arguments import torch_dtype
from shardcheck.pytorch.operators import TorchOperator, operator_names


def spec_of(value):
    if isinstance(value, list):
        return [spec_of(item) for item in value]
    return TensorSpec.fixed(Tensor.from_torch(value)) if torch.is_tensor(value) else value


def runner(name, **args):
    """A function that runs the call on one kernel, again and again."""
    op = TorchOperator(name)
    call = op.schema.bind({key: spec_of(value) for key, value in args.items()})
    kernel = op.bind(call)
    flat = [leaf for v in call.values() for leaf in (v if isinstance(v, list) else [v])]
    inputs = [leaf.values for leaf in flat if isinstance(leaf, TensorSpec)]
    return lambda: [output.to_torch() for output in kernel.run(inputs)]


@pytest.mark.parametrize("dtype", list(DType), ids=lambda dtype: dtype.name)
def test_tensors_of_any_strides_come_back_equal(dtype):
    torch.manual_seed(0)
    whole = torch.testing.make_tensor((3, 4, 5), dtype=torch_dtype(dtype), device="cpu")
    views = [whole, whole.permute(2, 0, 1), whole[1:, ::2, 3], whole[0, 0].expand(2, 5)]
    for view in [*views, whole[:0], whole[1, 2, 3]]:
        torch.testing.assert_close(Tensor.from_torch(view).to_torch(), view, rtol=0, atol=0)


def test_lazy_tensors_give_their_values():
    z = torch.tensor([1 + 2j, 3 - 4j])
    for lazy in [z.conj(), z.conj().imag, torch._efficientzerotensor(3)]:
        assert Tensor.from_torch(lazy).to_torch().tolist() == lazy.clone().tolist()


def test_numpy_arrays_cross_with_negative_strides():
    array = np.arange(12, dtype=np.int16).reshape(3, 4)[::-1, ::-2]
    np.testing.assert_array_equal(np.from_dlpack(Tensor.from_array(array).to_array()), array)


@pytest.mark.parametrize(
    "tensor", [torch.eye(2).to_sparse(), torch.ones(2, dtype=torch.uint16), torch.ones([1] * 11)]
)
def test_unsupported_tensors_are_refused(tensor):
    with pytest.raises(InputError):
        Tensor.from_torch(tensor)


X = torch.arange(6.0).reshape(2, 3)


@pytest.mark.parametrize(
    ("name", "args", "expected"),
    [
        ("aten.add_.Tensor", {"self": X, "other": X}, [2 * X]),
        ("aten.t_.default", {"self": X}, [X.T]),
        ("aten.unsqueeze_.default", {"self": X, "dim": 0}, [X[None]]),
        ("aten.set_.source_Tensor", {"self": X, "source": -X}, [-X]),
        ("aten.neg.out", {"self": X, "out": torch.empty(0)}, [-X]),
        ("aten._foreach_mul_.Scalar", {"self": [X, X[0]], "scalar": 3}, [3 * X, 3 * X[0]]),
        ("aten.index.Tensor", {"self": X, "indices": [None, torch.tensor([2])]}, [X[:, 2:]]),
        ("aten.sum.default", {"self": X, "dtype": "float64"}, [X.double().sum()]),
        ("aten.maximum.default", {"self": X.half(), "other": 2.5}, [X.half().clamp(min=2.5)]),
        ("aten.maximum.default", {"self": X.int(), "other": 2.5}, [X.clamp(min=2.5)]),
        ("aten.clone.default", {"self": X, "memory_format": "contiguous_format"}, [X]),
    ],
)
def test_each_run_sees_fresh_inputs(name, args, expected):
    run = runner(name, **args)
    for _ in range(3):
        torch.testing.assert_close(run(), expected)


def test_an_exception_is_a_rejection():
    with pytest.raises(Rejected, match="cannot be multiplied"):
        runner("aten.mm.default", self=X, mat2=X)()


def test_every_schema_is_read_as_pytorch_reads_it():
    for name in operator_names():
        op = TorchOperator(name)
        assert op.name == name
        assert [p.name for p in op.schema.parameters] == [
            argument.name for argument in op.overload._schema.arguments
        ]


def test_an_operator_has_no_generator_by_default():
    assert Operator(Schema.parse("my::f(Tensor x) -> Tensor")).generate(Draw(0)) is None
