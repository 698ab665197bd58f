"""`discover` and `check` on functions and operators."""

import functools
import pickle
import signal
import subprocess
import sys
from collections import namedtuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

import shardcheck
from shardcheck import InputError, NotJudged, Refuted, check, discover, fixed, within

MATMUL_RULES = [
    "R, S(1) -> S(1)",
    "R, P(sum) -> P(sum)",
    "R, P(avg) -> P(avg)",
    "S(0), R -> S(0)",
    "S(1), S(0) -> P(sum)",
    "P(sum), R -> P(sum)",
    "P(avg), R -> P(avg)",
]
X, W = torch.zeros(4, 6), torch.zeros(6, 8)


@pytest.mark.parametrize("library", [torch, np, jnp], ids=lambda library: library.__name__)
def test_each_library_has_the_same_rules(library):
    assert discover(lambda a, b: a @ b, library.zeros((4, 6)), library.zeros((6, 8))).rules == (
        MATMUL_RULES
    )


@pytest.mark.parametrize(
    "target", ["mm", "aten::mm", torch.ops.aten.mm, torch.ops.aten.mm.default, torch.mm]
)
def test_an_operator_goes_by_any_of_its_names(target):
    assert discover(target, X, W).rules == MATMUL_RULES


def test_the_arguments_choose_the_overload():
    report = check(torch.ops.aten.sum, X, [0], dtype=torch.float64, rule="S(0) -> P(sum)")
    assert report.results[0]["op"] == "aten.sum.dim_IntList"


def test_a_wrong_rule_raises_with_its_counterexample():
    with pytest.raises(Refuted, match=r"P\(sum\) -> P\(sum\)") as caught:
        check(torch.relu, X, rule=["S(0) -> S(0)", "P(sum) -> P(sum)"])
    holds, refuted = caught.value.report.results[0]["rules"]
    assert holds["verdict"] == "holds"
    shares = [torch.tensor(share["values"]) for share in refuted["counterexample"]["locals"][0]]
    assert not torch.equal(sum(map(torch.relu, shares)), torch.relu(sum(shares)))
    assert "shardcheck replay" not in str(caught.value)


def test_arrays_follow_the_signature_and_containers_keep_their_types():
    Pair = namedtuple("Pair", ["left", "right"])

    def layer(params, x, *, activation, axes=(0,)):
        assert isinstance(axes, tuple)
        y = activation(x @ params["pair"].left)
        return {"y": y, "rest": [None, params["pair"].right.sum(axes)]}

    options = {"activation": torch.tanh, "x": X, "params": {"pair": Pair(W, W)}, "axes": (0,)}
    report = check(layer, **options, rule="S(1), S(0), R -> S(1), P(sum)")
    assert list(report.results[0]["args"])[:3] == ["params_pair_left", "params_pair_right", "x"]


def test_values_can_be_narrowed_and_fixed():
    check(torch.mul, X, within(X, 0, 5), rule="P(max), R -> P(max)")
    check(torch.mul, X, fixed(-torch.ones(6)), rule="P(max), R -> P(min)")
    with pytest.raises(Refuted):
        check(torch.mul, X, X, rule="P(max), R -> P(max)")


def test_varying_the_call_finds_what_the_example_hides():
    def mean(x):
        return x.mean(0)

    check(mean, X, rule="S(0) -> P(avg)")
    with pytest.raises(Refuted):
        check(mean, X, rule="S(0) -> P(avg)", vary=True)


def test_a_function_may_mutate_and_differentiate_its_inputs():
    check(lambda x: x.mul_(2).t_(), X, rule="S(0) -> S(1)")

    def gradient(x, weight):
        (x @ weight).sum().backward()
        return weight.grad

    check(gradient, X, W.clone().requires_grad_(), rule="S(0), R -> P(sum)")


def test_a_module_s_weights_are_replicated():
    torch.manual_seed(0)
    rules = discover(torch.nn.Linear(6, 3), X).rules
    assert rules == ["S(0) -> S(0)", "P(avg) -> P(avg)"]


def test_size_arguments_become_local():
    check(lambda x, shape: x.reshape(shape), np.zeros((4, 6)), (24,), rule="S(0) -> S(0)")


def test_aten_s_rewrites_serve_pytorch_s_kernels():
    arguments = ("aten.embedding", W, within(torch.zeros(5, dtype=torch.int64), 0, 5))
    check(*arguments, rule="S(0), R -> P(sum) with mask")
    with pytest.raises(Refuted):
        check(*arguments, rule="S(0), R -> P(sum)")


def test_complex_tensors_have_linear_partials_only():
    found = discover(torch.ops.aten._conj, X[0].cfloat())
    assert found.rules == ["S(0) -> S(0)", "P(sum) -> P(sum)", "P(avg) -> P(avg)"]


def test_jax_keeps_its_own_precision():
    check(lambda x: x.sum(0), jnp.zeros((5, 3), jnp.bfloat16), rule="S(0) -> P(sum)", trials=32)
    assert not jax.config.jax_enable_x64


@pytest.mark.filterwarnings("error")
def test_a_warning_refutes_nothing():
    check(lambda x: np.minimum(np.exp(1000 * x), 1), np.zeros(4), rule="P(max) -> P(max)")


def test_a_kernel_s_warnings_stay_off_stderr(capfd):
    check(torch.ops.aten.neg.out, X, out=X, rule="S(0), R -> S(0)")
    assert capfd.readouterr().err == ""


def test_a_kernel_that_trusts_its_operands_is_spared_a_stray_empty_shard():
    statistic = torch.zeros(4, 1)
    arguments = (X, X, [6], statistic, statistic, X[0], None, [True, True, False])
    found = discover("aten.native_layer_norm_backward", *arguments, partials="sum")
    assert "S(0), S(0), S(0), S(0), R -> S(0), P(sum)" in found
    with pytest.raises(Refuted, match="meta kernel"):
        check("aten.native_layer_norm_backward", *arguments, rule="R, R, S(1), R, R -> R, R")


def test_random_outputs_are_judged_on_shape_unless_switched_off():
    assert discover("aten.rand_like", X).results[0]["shape_only"] == [0]
    with pytest.raises(Refuted):
        check("aten.dropout", X, 0.5, False, rule="P(sum) -> R")


def broken(x):
    raise KeyError("no such layer")


@pytest.mark.parametrize("judge", [discover, functools.partial(check, rule="S(0) -> S(0)")])
@pytest.mark.parametrize(
    ("function", "message"),
    [
        (broken, r"KeyError: 'no such layer'\s+at .*test_api.py:\d+ in broken"),
        (lambda x: 3.0, "no tensor"),
        (lambda x: x + torch.rand_like(x), "not deterministic"),
        (lambda x: x.to_sparse(), "dense"),
    ],
)
def test_a_function_that_cannot_be_judged_says_why(judge, function, message):
    with pytest.raises(NotJudged, match=message):
        judge(function, X)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((torch.neg, X), {"rule": "S(0) => S(0)"}, "column"),
        ((torch.neg, X), {"rule": "S(2) -> S(2)"}, "dimension"),
        ((torch.neg, X), {"mesh": 0}, "mesh"),
        ((torch.neg, X), {"trials": 0}, "trials"),
        ((torch.neg, X), {"seed": -1}, "seed"),
        ((torch.neg, 3), {}, "no argument is"),
        ((broken, X, X), {}, "do not suit"),
        ((X, X), {}, "expected a function"),
        (("aten.negg", X), {}, "did you mean"),
        ((torch.neg, torch.empty(2**25, device="meta")), {}, "elements"),
        ((torch.neg, X.to(torch.float8_e5m2)), {}, "float8"),
    ],
)
def test_bad_input_is_named(arguments, options, message):
    with pytest.raises(InputError, match=message):
        check(*arguments, **{"rule": "S(0) -> S(0)", **options})


def test_ctrl_c_reaches_the_caller():
    def interrupted(x):
        signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        discover(interrupted, np.zeros(3))


def test_a_report_is_saved_loaded_and_pickled(tmp_path):
    report = discover("aten.mm", X, W)
    report.save(tmp_path / "mm.json")
    assert shardcheck.Report.load(tmp_path / "mm.json").results == report.results
    assert "Shard(1), Shard(0) -> Partial()" in pickle.loads(pickle.dumps(report))
    assert "P(max), R -> P(max)" not in report


def test_numpy_functions_and_builtin_kernels_do_not_import_torch():
    script = """
import sys, numpy, shardcheck
shardcheck.check(numpy.negative, numpy.zeros(4), rule="P(max) -> P(min)")
shardcheck.run("check", "--op", "aten.neg.default", "--rule", "R -> R").require()
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_what_looks_like_placements_is_never_read_as_factors():
    with pytest.raises(shardcheck.Refuted, match=r"P\(sum\) -> P\(sum\)"):
        shardcheck.check(torch.relu, torch.ones(4), rule="Psum -> Psum")
    with pytest.raises(shardcheck.InputError, match="looks like a placement"):
        shardcheck.check(torch.relu, torch.ones(4), rule="Pmean -> Pmean")
    shardcheck.check(torch.mv, torch.ones(4, 6), torch.ones(6), rule="m r, r -> m")
