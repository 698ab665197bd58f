"""Bad input is refused with its cause, and untidy input reads as clean input does."""

import json
import math
from pathlib import Path

import pytest

from cli_support import mean_claim, refusal, report, run, save, tensor, timeless, verdicts


def with_self(spec):
    return {"args": {"self": spec, "dim": [0]}}


BAD_ENTRIES = {
    "unknown operator": ({"op": "aten.maen.dim"}, "did you mean 'aten.mean.dim'"),
    "no operator": ({"op": None}, "'op' is missing"),
    "unknown argument": ({"args": {"self": tensor(4), "dims": [0]}}, "did you mean 'dim'"),
    "missing argument": ({"args": {"dim": [0]}}, "needs the argument 'self'"),
    "wrong type": ({"args": {"self": tensor(4), "dim": "x"}}, "argument 'dim'"),
    "too many inputs": ({"rule": "R, R -> R"}, "2 inputs"),
    "too many outputs": ({"rule": "R -> R, R"}, "2 outputs"),
    "too few outputs": ({"op": "aten.sort.default", "args": {"self": tensor(4)}}, "1 output"),
    "no such dimension": ({"rule": "S(2) -> R"}, "dimension"),
    "rule for another mesh": ({"mesh": [2, 2]}, "mesh"),
    "broken rule": ({"rule": "S(0) => R"}, "column 6"),
    "no rule": ({"rule": None}, "'rule' is missing"),
    "unknown verdict": ({"expect": "yes"}, "expected holds, refuted"),
    "negative size": (with_self(tensor(-4)), "-4 is negative"),
    "fractional size": (with_self(tensor(2.5)), "not 2.5"),
    "10^24 elements": (with_self(tensor(10**12, 10**12)), "limit is 16777216"),
    "size of 10^24": (with_self(tensor(10**24)), "limit is 16777216"),
    "11 dimensions": (with_self(tensor(*[1] * 11)), "limit of 10"),
    "unknown dtype": (with_self(tensor(4, dtype="flaot32")), "float32"),
    "misspelt key": (with_self(tensor(4, rnage=[0, 1])), "did you mean 'range'"),
    "too few values": (with_self(tensor(4, values=[1, 2])), "takes 4 values, not 2"),
    "nested values": (with_self(tensor(2, 1, values=[[1], [2]])), "flat"),
    "value past dtype": (with_self(tensor(1, dtype="uint8", values=[256])), "0 to 255"),
    "float past dtype": (with_self(tensor(1, dtype="float16", values=[1e9])), "fits float16"),
    "empty range": (with_self(tensor(4, range=[3, 1])), "is empty"),
    "no integer in range": (with_self(tensor(4, dtype="int64", range=[0.2, 0.8])), "is empty"),
    "mesh of 0": ({"mesh": [0]}, "at least 1"),
    "mesh of 10^9": ({"mesh": [10**9]}, "limit of 1024"),
    "mesh times elements": ({**with_self(tensor(4096, 4096)), "mesh": [1024]}, "limit"),
}


@pytest.mark.parametrize(("fields", "cause"), BAD_ENTRIES.values(), ids=BAD_ENTRIES)
def test_a_bad_entry_is_named_with_its_file_and_cause(fields, cause):
    claims = save("claims.json", [mean_claim(4), mean_claim(6, **fields)])
    message = refusal("check", claims, "--json", "report.json")
    assert "claims.json, entry 2 ('mean-6')" in message
    assert cause in message
    assert not Path("report.json").exists()


def test_input_is_validated_before_any_work():
    slow = mean_claim(200_000)
    claims = save("claims.json", [slow, mean_claim(4, rule="R, R -> R")])
    assert "entry 2" in refusal("check", claims, "--jobs", 1, "--trials", 10_000_000)


BAD_FILES = {
    "empty": (b"", "empty"),
    "no entries": (b"[]", "no claims"),
    "only calls": (b'[{"op": "mm"}]', "no claims"),
    "cut short": (b'[{"op": "mm"},\n {"op": ', "line 2"),
    "over-nested": (b"[" * 100_000, "limit of 32"),
    "trailing comma": (b'[{"op": "mm"},]', "trailing comma"),
    "two arrays": (b'[{"op": "mm"}]\n[{"op": "mm"}]\n', "one array"),
    "broken line": (b'{"op": "mm"}\n{"op" "mm"}\n{"op": "mm"}\n', "line 2"),
    "key in two cases": (b'[{"op": "mm", "mesh": 2, "Mesh": 3}]', "'mesh' is repeated"),
    "repeated key": (b'[{"op": "mm", "op": "bmm"}]', "'op' is repeated"),
    "a report": (b'{"format": 1, "results": []}', "an array of calls"),
    "not an object": (b'["mm"]', "entry 1"),
    "UTF-16": ('[{"op": "mm"}]'.encode("utf-16"), "save it as UTF-8"),
    "Latin-1": ('[{"id": "é", "op": "mm"}]'.encode("latin-1"), "UTF-8"),
}


@pytest.mark.parametrize(("content", "cause"), BAD_FILES.values(), ids=BAD_FILES)
def test_a_bad_file_is_named_with_its_cause(content, cause):
    Path("claims.json").write_bytes(content)
    message = refusal("check", "claims.json")
    assert "claims.json" in message
    assert cause in message


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ([], "name a command"),
        (["discovr"], "did you mean 'discover'"),
        (["discover"], "name an operator"),
        (["discover", "sofmax"], "softmax"),
        (["discover", "layer_norm"], "did you mean 'native_layer_norm'? --kernels torch"),
        (["discover", "F.group_norm"], "did you mean 'native_group_norm'?"),
        (["discover", "fft_rfft"], "--kernels torch"),
        (["discover", "zzz*"], "no operator matches"),
        (["discover", "mm", "--trails", "3"], "did you mean '--trials'"),
        (["discover", "mm", "--trials", "0"], "--trials"),
        (["discover", "mm", "--seed", "-1"], "--seed"),
        (["discover", "mm", "--jobs", "many"], "--jobs"),
        (["discover", "mm", "--mesh", "2y2"], "--mesh"),
        (["discover", "mm", "--dtype", "real"], "--dtype"),
        (["discover", "mm", "--partials", "mean!"], "--partials"),
        (["discover", "mm", "--shard", "0/2"], "--shard"),
        (["discover", "mm", "--shard", "3/2"], "--shard"),
        (["discover", "mm", "--kernels", "jax"], "builtin or torch"),
        (["discover", "mm", "--kernels", "torch"], "pip install"),
        (["discover", "mm", "--import", "ops.py"], "pip install"),
        (["discover", "mm", "--json", "-", "--html", "-"], "both write"),
        (["discover", "mm", "--baseline", "absent.json"], "absent.json"),
        (["discover", "--calls", "."], "directory"),
        (["discover", "--ops-file", "/dev/null"], "names no operator"),
        (["check"], "--op and --rule"),
        (["check", "--op", "mm"], "--op and --rule"),
        (["check", "--op", "mm", "--rule", "R -> R"], "R -> R"),
        (["replay"], "one report"),
        (["replay", "--case", '{"op": "mm"}'], "locals"),
        (["diff", "one.json"], "two reports"),
        (["merge"], "no reports"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_bad_usage(args, cause):
    assert cause in refusal(*args)


def test_replaying_nothing_is_no_pass():
    run("check", save("claims.json", [mean_claim(4)]), "--json", "report.json")
    assert "no counterexample" in refusal("replay", "report.json")


def test_a_report_of_a_later_format_is_refused():
    assert "format 2" in refusal("replay", save("report.json", {"format": 2, "results": []}))


CLEAN = json.dumps([mean_claim(5, expect="refuted")], indent=1)
UNTIDY = {
    "byte order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "comments": f"// Uneven rows.\r/* An average. */\n\n{CLEAN}\n\n",
    "sorted keys": json.dumps(json.loads(CLEAN), sort_keys=True),
    "one object": CLEAN[1:-1],
    "aten::": CLEAN.replace("aten.mean", " aten::mean"),
    "torch.ops": CLEAN.replace("aten.mean", "torch.ops.aten.mean"),
    "no overload": CLEAN.replace("aten.mean.dim", "MEAN"),
    "float sizes": CLEAN.replace(" 5,", " 5.0,").replace(" 2\n", " 2.0\n"),
    "float dim": CLEAN.replace(" 0\n", " 0.0\n"),
    "torch dtype": CLEAN.replace("float32", "torch.Float32 "),
    "capitals": CLEAN.replace('"mesh"', '"Mesh"').replace("refuted", "REFUTED"),
    "DTensor's spelling": CLEAN.replace("S(0) -> P(avg)", "Shard(dim=-2)->partial(AVG)"),
}


@pytest.mark.parametrize("text", UNTIDY.values(), ids=UNTIDY)
def test_an_untidy_claims_file_gives_the_same_report(text):
    assert text != CLEAN
    Path("untidy.json").write_bytes(text.encode())
    assert timeless(report("check", "untidy.json")) == timeless(report("check", "-", input=CLEAN))


def test_an_untidy_ops_file_gives_the_same_report():
    text = "\ufeff# Linear.\r\n\r\n  aten::mm  # Again below.\r\ntorch.ops.aten.neg.default, MM\r"
    Path("ops.txt").write_bytes(text.encode())
    untidy = report("discover", "--ops-file", "ops.txt", "--samples", 4)
    assert timeless(untidy) == timeless(report("discover", "mm", "neg", "--samples", 4))


def test_an_ops_file_names_the_line_at_fault():
    Path("ops.txt").write_text("mm\n\nnegg\n")
    assert "ops.txt, line 3" in refusal("discover", "--ops-file", "ops.txt")


NEAR_MISSES = {
    "mesh": [
        "world_size",
        "worldSize",
        "wrold_size",
        "mesh_shape",
        "device_mesh",
        "ranks",
        "mseh",
        "num_procs",
        "tp",
        "n_gpu",
    ],
    "args": ["kwargs", "arguments", "inputs", "params", "arg"],
    "expect": ["expected", "expcet", "Expects", "verdict", "xfail"],
    "op": ["operator", "op_name", "ops"],
    "rule": ["strategy", "sharding_rule", "rulee", "claim"],
    "placements": ["placement"],
}


@pytest.mark.parametrize(("meant", "typed"), [(k, t) for k, v in NEAR_MISSES.items() for t in v])
def test_a_key_that_was_meant_to_count_is_no_note(meant, typed):
    claims = save("claims.json", [mean_claim(4, **{typed: 3})])
    for command in (["check"], ["discover", "--calls"]):
        assert f"no '{typed}'; did you mean '{meant}'?" in refusal(*command, claims)


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        (mean_claim(4, keepdim=True), "'keepdim' is an argument of aten.mean.dim"),
        (mean_claim(4, trials=1000), "--trials"),
        ({"op": "sum", "dim": [0], "rule": "S(0) -> P(sum)"}, "put it in 'args'"),
        ({"op": "neg", "inputs": [tensor(4)], "rule": "R -> R"}, "did you mean 'args'"),
        ({"op": "neg", "dtype": "int8", "rule": "R -> R"}, "did you mean 'args'"),
        ({"po": "neg", "rule": "R -> R"}, "did you mean 'op'"),
        (mean_claim(4, placements=["S(0)"]), "placements: expected a string"),
    ],
)
def test_what_would_change_the_call_is_no_note(entry, cause):
    assert cause in refusal("check", save("claims.json", entry))


def test_notes_change_nothing():
    words = "why note comment source rules role tags name ok idx seed kind layer shape note_kwargs"
    notes = dict.fromkeys(words.split(), "x") | {"inputs": [1], "expected": [1], "outputs": [1]}
    noted = report("check", save("noted.json", [mean_claim(4, **notes)]))
    assert timeless(noted) == timeless(report("check", save("plain.json", [mean_claim(4)])))


DTYPES = {
    "bfloat16": ["bf16", "BF16", "jnp.bfloat16", "ml_dtypes.bfloat16", "dtype(bfloat16)"],
    "float16": ["fp16", "f16", "np.half"],
    "float32": ["fp32", "f32", "np.float32", "dtype('float32')", "<f4", "single", "float"],
    "float64": ["fp64", "f64", "<class 'numpy.float64'>", "<class 'jax.numpy.float64'>"],
    "int8": ["i8", "s8"],
    "int64": ["i64", "<i8", "numpy.int64"],
    "uint8": ["u8", "|u1"],
}


@pytest.mark.parametrize("name", DTYPES)
def test_a_dtype_has_many_spellings(name):
    calls = [{"op": "neg", "args": {"self": tensor(2, dtype=each)}} for each in DTYPES[name]]
    results = report("lookup", "--calls", save("calls.json", calls))["results"]
    assert {result["args"]["self"]["dtype"] for result in results} == {name}


@pytest.mark.parametrize("name", ["np.float", "np.int", "f8", "i1", "byte", "fp8"])
def test_a_dtype_that_libraries_disagree_on_is_refused(name):
    assert "unknown dtype" in refusal("discover", "neg", "--dtype", name)


def test_a_guard_gives_a_dtype_its_one_name():
    document = report("check", "--op", "neg", "--rule", "S(d) -> S(d) if self is bf16")
    assert document["results"][0]["rules"][0]["rule"] == "S(d) -> S(d) if self is bfloat16"


def test_numbers_that_are_not_finite_are_read_as_python_writes_them():
    def judged(nan, high, low):
        args = {"self": tensor(4, values=[nan, high, low, 1]), "min": low, "max": high}
        claim = {"id": 'NaN \\" Infinity', "op": "clamp", "args": args, "rule": "S(0) -> S(0)"}
        return timeless(report("check", "-", input='/* " */' + json.dumps([claim]), status=3))

    bare = judged(math.nan, math.inf, -math.inf)
    assert bare == judged("nan", "inf", "-inf")
    assert bare["results"][0]["id"] == 'NaN \\" Infinity'


@pytest.mark.parametrize("indent", [None, 1])
def test_json_lines_are_read_as_an_array(indent):
    claims = [mean_claim(4, why="} {"), mean_claim(5)]
    Path("claims.jsonl").write_text("\n\n".join(json.dumps(each, indent=indent) for each in claims))
    lines = report("check", "claims.jsonl", status=1)
    assert verdicts(lines) == ["holds", "refuted"]
    assert timeless(lines) == timeless(report("check", save("claims.json", claims), status=1))


@pytest.mark.parametrize(
    ("note", "meant"),
    [
        ({"keepdims": True}, "keepdim"),
        ({"keep_dim": True}, "keepdim"),
        ({"options": {"mesh": 3}}, "mesh"),
    ],
)
def test_what_was_meant_to_change_the_call_is_no_note(note, meant):
    assert f"'{meant}'" in refusal("check", save("claims.json", [mean_claim(4, **note)]))
    run("check", save("claims.json", [mean_claim(4, rank=1, line=12, axis=0)]))


def test_no_rule_of_a_listing_is_dropped():
    call = "aten.relu.default(self=float32[4]) on mesh 2"
    Path("my.rules").write_text(f"{call}\n  S(0) -> S(0)\n")
    assert "single calls" in refusal("export", "--rules", "my.rules", "--to", "shardy")
    Path("my.rules").write_text(f"{call}\n  S(0) -> S(0)\n{call}: P(sum) -> P(sum)\n")
    assert "a line of its own" in refusal("check", "my.rules")
