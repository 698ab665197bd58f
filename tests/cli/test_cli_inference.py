"""What `discover` infers for an open operator, and how it reads."""

import re
from pathlib import Path

import pytest

from cli_support import report, run, verdicts


def printed(op, *flags):
    """The lines under the title, and the general rules among them, each on one line."""
    lines = run("discover", op, *flags).stdout.splitlines()[1:]
    joined = re.sub(r" (if|and)\n", r" \1", "\n".join(lines)).splitlines()
    return lines, [" ".join(line.split()) for line in joined if re.match(r"  \S.* -> ", line)]


@pytest.mark.parametrize(
    ("op", "first"),
    [
        (
            "addmm",
            [
                "broadcast(0), S(0), R -> S(0)",
                "broadcast(1), R, S(1) -> S(1)",
                "P(sum), S(1), S(0) -> P(sum)",
            ],
        ),
        (
            "native_layer_norm_backward",
            [
                "S(d), S(d), S(d), S(d), R, R -> S(d), P(sum), P(sum) if d < ",
                "P(k), R, R, R, R, R -> P(k), P(k), P(k) for k in sum, avg",
            ],
        ),
    ],
)
def test_the_main_rules_come_first(op, first):
    lines, rules = printed(op)
    assert len(lines) < 40
    assert max(map(len, lines)) <= 100
    assert [rule[: len(start)] for rule, start in zip(rules, first, strict=False)] == first


def test_attention_fits_one_screen_with_its_grouped_heads_and_can_be_checked():
    lines, rules = printed("scaled_dot_product_attention")
    assert len(lines) < 40
    assert max(map(len, lines)) <= 100
    assert "-> S(d) if d < ndim(query) - 2" in rules[0]
    assert any("even(key, -3) and even(value, -3)" in rule for rule in rules)
    assert any("not is_causal" in rule for rule in rules)
    assert rules[-1] == "R, R, P(k), R -> P(k) for k in sum, avg"
    Path("found.rules").write_text("\n".join(["aten.scaled_dot_product_attention.default", *lines]))
    judged = verdicts(report("check", "found.rules", "--samples", "16", "--trials", "16"))
    assert set(judged) == {"holds"}
    assert len(judged) >= len(rules)


def test_degenerate_calls_wait_for_verbose():
    lines, _ = printed("addmm")
    assert not any(re.search(r"(alpha|beta) ?==? ?0", line) for line in lines)
    assert sum("corner cases (--verbose shows all)" in line for line in lines) == 1
    assert any("the call is degenerate" in line for line in printed("addmm", "--verbose")[0])


@pytest.mark.parametrize("op", ["mul.Tensor", "div.Tensor", "where.self", "avg_pool2d", "mean.dim"])
def test_no_guard_is_fitted_to_values_or_coincidences(op):
    values = r"\b(self|other) [<>=]|finite\(|is (bool|u?int)"
    fitted = values + r"|== ranks|% ranks|(size|numel)\(\S+( \w+)?\) == [01]"
    assert [rule for rule in printed(op)[1] if re.search(fitted, rule)] == []
