"""The general rules of users' operators."""

import torch
from torch import Tensor

import shardcheck


@torch.library.custom_op("inferred::weight_gradient", mutates_args=())
def weight_gradient(grad: Tensor, x: Tensor, weight: Tensor) -> Tensor:
    return torch.mm(grad.float().T, x.float()).to(weight.dtype)


@torch.library.custom_op("inferred::six_rows", mutates_args=())
def six_rows(x: Tensor) -> Tensor:
    return x.square() if x.shape[0] in (3, 6) else x.square() + x.shape[0] * x.sum()


@torch.library.custom_op("inferred::gated", mutates_args=())
def gated(x: Tensor, gate: Tensor, up: Tensor) -> Tensor:
    return (x @ gate.T).relu() * (x @ up.T)


def halves(*shape):
    return torch.empty(shape, dtype=torch.bfloat16)


shardcheck.example(weight_gradient, halves(6, 3), halves(6, 4), halves(3, 4))
shardcheck.example(gated, torch.empty(5, 4), torch.empty(6, 4), torch.empty(6, 4))
shardcheck.example(six_rows, torch.empty(6, 4))


def discovered(op, *flags):
    return shardcheck.run("discover", op, "--kernels", "torch", *flags).results


def test_a_cast_to_the_weights_dtype_puts_no_condition_on_a_contraction():
    results = discovered("inferred.weight_gradient")
    assert "S(0), S(0), any -> P(sum)" in [rule["rule"] for rule in results[0]["general_rules"]]


def test_a_rule_that_odd_weights_refute_keeps_the_shapes_of_the_example_as_its_guard():
    rules = [rule["rule"] for rule in discovered("inferred.gated")[0]["general_rules"]]
    [rows] = [rule for rule in rules if rule.startswith("S(") and ", R, R -> S(" in rule]
    assert rows.endswith("ndim(gate) == 2 and same_shape(gate, up)")
    assert "R, R, P(k) -> P(k) for k in sum, avg" in rules


def test_integers_are_tried_in_the_place_of_an_examples_floats_only_if_asked_for():
    def verdict(*flags):
        words = ["--op", "inferred.weight_gradient", "--rule", "S(0), S(0), R -> P(sum)"]
        quick = ["--kernels", "torch", "--samples", "8", "--trials", "4"]
        return shardcheck.run("check", *words, *quick, *flags).results[0]["rules"][0]["verdict"]

    assert verdict() == "holds"
    dtypes = {
        result["args"]["x"]["dtype"]
        for result in discovered("inferred.weight_gradient", "--dtype", "int64", "--samples", "4")
    }
    assert "int64" in dtypes


def test_a_rule_of_the_example_alone_stays_and_has_had_all_its_trials():
    [example] = [
        result
        for result in discovered("inferred.six_rows")
        if {"name": "the example is among them", "value": "true"} in result.get("traits", [])
    ]
    assert example["args"]["x"]["shape"] == [6, 4]
    [rule] = [rule for rule in example["rules"] if rule["rule"] == "S(0) -> S(0)"]
    assert not rule.get("explained")
    assert rule["trials"] == 128
