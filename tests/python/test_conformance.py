"""Every built-in ATen kernel against PyTorch's. docs/kernels.md says how to run it in full."""

import pytest

from conformance import calls
from conformance.calls import CALLS, NAMES
from conformance.compare import Twins
from conformance.deliberate import is_deliberate
from shardcheck._core import Registry, poison_new_tensors

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(autouse=True)
def _poisoned_outputs():
    poison_new_tensors(True)
    yield
    poison_new_tensors(False)


def assert_conforms(twins, made):
    for found in twins.differences(made):
        assert is_deliberate(found), str(found)


@pytest.mark.parametrize("name", NAMES)
def test_generated_and_spoiled_calls_conform(name):
    twins = Twins(name)
    assert twins.ours.schema.text == twins.theirs.schema.text
    assert_conforms(twins, calls.generated_calls(twins.ours, CALLS))
    assert twins.accepted > 2 * CALLS
    assert_conforms(twins, calls.spoiled_calls(twins.ours, CALLS))


@pytest.mark.parametrize("name", NAMES)
def test_pytorchs_own_samples_conform(name):
    twins = Twins(name)
    assert_conforms(twins, calls.opinfo_calls(twins.ours, CALLS))
    # Exploring further meets calls that crash PyTorch, and this process with it.
    assert_conforms(twins, calls.explored_calls(twins.ours, min(CALLS // 4, 40)))
    assert twins.accepted > 0


@pytest.mark.parametrize(
    ("name", "impostor"),
    [
        ("aten.floor.default", "aten.trunc.default"),
        ("aten.fmod.Tensor", "aten.remainder.Tensor"),
        ("aten.var.dim", "aten.std.dim"),
        ("aten.sum.dim_IntList", "aten.nansum.default"),
        ("aten.max.dim", "aten.min.dim"),
        ("aten.neg.default", "aten.abs.default"),
        ("aten.clone.default", "aten.squeeze.default"),
    ],
)
def test_another_operators_kernel_does_not_conform(name, impostor):
    twins = Twins(name, Registry.builtin().get(impostor))
    with pytest.raises(AssertionError, match="PyTorch: "):
        assert_conforms(twins, calls.generated_calls(twins.ours, 40))
