"""JAX functions run under the real `shard_map`, and have traces and shadows."""

import inspect

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.extend.core import Primitive
from jax.interpreters import mlir

from shardcheck import NotJudged, Refuted, check, discover
from shardcheck._core import CLOSED_OVER, DType, Rule, ShadowLog, TensorSpec
from shardcheck.functions.ranks import Axes
from shardcheck.jax.ranks import JaxRanks
from shardcheck.jax.shadow import shadowed
from shardcheck.jax.tracing import trace
from shardcheck.values import leaves

bf16, f32 = jnp.bfloat16, jnp.float32
X, W = jnp.zeros((4, 6)), jnp.zeros((6, 3))


def holds(function, *args, rule, mesh=None, **options):
    check(function, *args, rule=rule, mesh=mesh or {"i": 2}, trials=16, **options)


def loss(weight, x):
    return ((x @ weight) ** 2).sum()


def test_jax_collectives_go_by_axis_name():
    def project(x, weight):
        return jax.lax.psum(x @ weight, "tp")

    examples = (project, X, W)
    mesh = {"dp": 2, "tp": 3}
    check(*examples, mesh=mesh, rule="[S(0), S(1)], [R, S(0)] -> [S(0), R]", trials=16)
    with pytest.raises(Refuted):
        check(*examples, mesh=mesh, rule="[S(1), R], [S(0), R] -> [R, R]")
    with pytest.raises(NotJudged, match="equal shape"):
        check(*examples, mesh={"tp": 4}, rule="S(1), S(0) -> R")


def test_the_gradient_of_a_replicated_input_is_summed_once():
    holds(jax.grad(lambda w, x: lax.psum(loss(w, x), "i")), W, X, rule="R, S(0) -> R")
    with pytest.raises(Refuted):
        holds(lambda w, x: lax.psum(jax.grad(loss)(w, x), "i"), W, X, rule="R, S(0) -> R")


def test_pcast_keeps_a_gradient_local():
    def gradient(weight, x):
        return jax.grad(loss)(lax.pcast(weight, "i", to="varying"), x)

    holds(gradient, W, X, rule="R, S(0) -> P(sum)", collectives=True)
    holds(lambda w, x: lax.psum(gradient(w, x), "i"), W, X, rule="R, S(0) -> R")


def test_a_gradient_without_collectives_is_summed_only_under_shard_map():
    holds(jax.grad(loss), W, X, rule="R, S(0) -> P(sum)")
    check(jax.grad(loss), W, X, rule="R, S(0) -> R", collectives=True, trials=16)


def test_the_users_devices_and_mesh_stay_as_they_are():
    devices = jax.devices()
    with jax.set_mesh(jax.make_mesh((1,), ("own",), devices=devices[:1])):
        holds(lambda x: lax.psum(x, "i"), X, rule="P(sum) -> R", mesh={"i": 16})
        assert jax.sharding.get_abstract_mesh().axis_names == ("own",)
    assert jax.devices() == devices


def shift(x):
    size = lax.axis_size("i")
    halo = lax.ppermute(x[-1:], "i", [(rank, rank + 1) for rank in range(size - 1)])
    return jnp.concatenate([halo, x[:-1]])


def own_rows(x):
    rows = len(x) // lax.axis_size("i")
    return lax.dynamic_slice_in_dim(x, lax.axis_index("i") * rows, rows)


def scanned_total(x):
    zero = lax.pcast(jnp.zeros(x.shape[1]), "i", to="varying")
    return lax.psum(lax.scan(lambda total, row: (total + row, None), zero, x)[0], "i")


def from_first_rank(x):
    return lax.psum(lax.cond(lax.axis_index("i") == 0, lambda: x, lambda: x - x), "i")


def unreduced_total(x):
    return lax.psum(lax.pcast(x, "i", to="unreduced"), "i")


@pytest.mark.parametrize(
    ("function", "true", "false"),
    [
        (shift, "S(0) -> S(0)", "S(1) -> S(1)"),
        (own_rows, "R -> S(0)", "R -> R"),
        (scanned_total, "S(0) -> R", "S(1) -> S(0)"),
        (from_first_rank, "R -> R", "P(sum) -> R"),
        (unreduced_total, "P(sum) -> R", "P(max) -> R"),
        (lambda x: lax.all_to_all(x, "i", 1, 0, tiled=True), "S(0) -> S(1)", "S(0) -> S(0)"),
        (lambda x: lax.psum_scatter(x, "i", tiled=True), "P(sum) -> S(0)", "R -> S(0)"),
        # Its result is typed as varying, and is judged on its values.
        (lambda x: lax.all_gather(x, "i", tiled=True), "S(0) -> R", "S(1) -> R"),
    ],
)
def test_each_collective_runs(function, true, false):
    holds(function, X, rule=true)
    with pytest.raises(Refuted):
        holds(function, X, rule=false)


def test_a_collective_may_span_two_axes():
    options = {"rule": "[S(0), S(0)] -> [R, R]", "mesh": {"a": 2, "b": 4}}
    holds(lambda x: lax.all_gather(x, ("a", "b"), tiled=True), jnp.zeros(8), **options)
    with pytest.raises(Refuted):
        holds(lambda x: lax.all_gather(x, ("b", "a"), tiled=True), jnp.zeros(8), **options)


def test_discovery_compiles_once_for_each_typing():
    traced = []

    def total(x):
        traced.append((x.shape, x.dtype, lax.axis_size("i"), jax.typeof(x).mat))
        return lax.psum(x, "i")

    assert "P(sum) -> R" in discover(total, X, mesh={"i": 2}, collectives=True)
    assert len(traced) < 20


def test_a_type_error_of_shard_map_refutes():
    def total(x):
        return lax.psum(lax.scan(lambda total, row: (total + row, None), jnp.zeros(6), x)[0], "i")

    with pytest.raises(Refuted, match="carry"):
        holds(total, X, rule="S(0) -> R")


def test_python_may_branch_on_what_all_ranks_share():
    def scale(x, axis):
        top = lax.pmax(x.max(), "i")
        return x * 2 if (top if axis else x.max()) > 1 else x

    holds(scale, X, True, rule="S(0) -> S(0)")
    with pytest.raises(NotJudged, match="cannot read this value"):
        holds(scale, X, False, rule="S(0) -> S(0)")


def test_the_functions_own_error_is_reported():
    with pytest.raises(NotJudged, match="ZeroDivisionError"):
        holds(lambda x: lax.psum(x, "i") + 1 // 0, X, rule="R -> R", collectives=True)


def sum_on_first_rank(x):
    total = lambda: lax.pcast(lax.psum(x, "i"), "i", to="varying")  # noqa: E731
    return lax.cond(lax.axis_index("i") == 0, total, lambda: x)


def sum_rank_times(x):
    return lax.fori_loop(0, lax.axis_index("i") + 1, lambda _, y: 0 * y + lax.psum(y, "i"), x)


@pytest.mark.parametrize("function", [sum_on_first_rank, sum_rank_times])
def test_ranks_that_would_deadlock_refute_at_once(function):
    with pytest.raises(Refuted, match=r"deadlock.*psum\(float32\[4, 6\]\) over i"):
        holds(function, X, rule="P(sum) -> R")


def test_ranks_that_branch_and_meet_in_the_same_collectives_are_not_refuted():
    def agree(x):
        is_large = lax.all_gather(x, "i").max() > 1
        return lax.cond(is_large, lambda: x - lax.pmax(x.max(), "i"), lambda: x)

    def meet(x):
        total = lambda sign: lambda: sign * lax.psum(x, "i")  # noqa: E731
        return abs(lax.cond(lax.axis_index("i") == 0, total(1), total(-1)))

    holds(agree, X, rule="S(0) -> S(0)")
    with pytest.raises(NotJudged, match="different branches"):
        holds(meet, X, rule="P(sum) -> R")


def body_of(function):
    return lambda arrays: jax.tree.leaves(function(*arrays))


def steps_of(function, *arrays):
    return trace(body_of(function), arrays)


def step_named(steps, name):
    (step,) = (step for step in steps if step.op == f"lax.{name}")
    return step


def fed_by_input(steps, inputs=1):
    """The steps that the inputs reach. It checks the numbering on the way."""
    reached, count, found = set(range(inputs)), inputs, []
    for step in steps:
        tensors = [x for x in leaves(list(step.call.values())) if isinstance(x, TensorSpec)]
        assert len(tensors) == len(step.operands)
        assert all(CLOSED_OVER <= number < count for number in step.operands)
        if reached & set(step.operands):
            reached |= set(range(count, count + len(step.results)))
            found.append(step)
        count += len(step.results)
    return found


def test_a_step_has_its_operands_scalars_and_place():
    def function(x):
        with jax.named_scope("block"), jax.named_scope("gate"):
            return jnp.clip(x[1:3], -2, 6.5)

    jnp.clip(X[1:3], -2, 6.5)
    cut, low, high = steps_of(function, X)
    assert (cut.op, cut.call["limit_indices"], cut.operands) == ("lax.slice", [3, 6], [0])
    assert (low.op, low.call["x"], low.operands) == ("lax.max", -2.0, [1])
    assert high.call == {"x": 6.5, "y": TensorSpec((2, 6), DType.float32)}
    line = inspect.getsourcelines(function)[1] + 2
    assert (high.module, high.file, high.line) == ("block.gate", __file__, line)


def test_small_constants_come_with_their_values():
    edges, weight = jnp.array([1.0, 2, 3, 4, 5, 6]), jnp.full((6, 3), 7.0)

    def function(x):
        return x < edges * 2, x @ weight, x == jnp.full(x.shape, -100), x > weight.max()

    steps = steps_of(function, X)
    limits = step_named(steps, "lt").call["y"].values
    assert np.from_dlpack(limits.to_array()).tolist() == [[2, 4, 6, 8, 10, 12]]
    product = step_named(steps, "dot_general")
    assert (product.operands, product.call["rhs"].values) == ([0, CLOSED_OVER], None)
    assert step_named(steps, "eq").call["y"] == -100
    assert step_named(steps, "gt").call["y"] == 7


def own_shard_map(function):
    mesh, rows = jax.sharding.Mesh(jax.devices()[:1], ("own",)), jax.P("own")
    return jax.shard_map(function, mesh=mesh, in_specs=rows, out_specs=rows)


def with_custom_vjp(function):
    wrapped = jax.custom_vjp(function)
    wrapped.defvjp(lambda x: (function(x), None), lambda _, gradient: (gradient,))
    return wrapped


WRAPPERS = {
    "jit": jax.jit,
    "remat": jax.checkpoint,
    "custom_vjp": with_custom_vjp,
    "shard_map": own_shard_map,
    "cond": lambda f: lambda x: lax.cond(x.size > 0, f, lambda y: y, x),
    "scan": lambda f: lambda x: lax.map(f, x),
    "carry": lambda f: lambda x: lax.fori_loop(0, 1, lambda _, y: f(y + x), jnp.zeros_like(x)),
    "while": lambda f: (
        lambda x: lax.while_loop(lambda s: s[0] < 1, lambda s: (1, f(s[1])), (0, x))[1]
    ),
    "branch in Python": lambda f: lambda x: f(x) if jnp.isfinite(x).all() else x,
}


@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
def test_inputs_reach_a_comparison_inside_any_body(wrap):
    steps = steps_of(wrap(lambda x: jnp.where(jax.nn.relu(x) > 13, x, 0)), X)
    assert step_named(fed_by_input(steps), "gt").call["y"] == 13


def test_a_trace_holds_dtypes_that_the_engine_lacks():
    def function(x):
        noise = jax.random.uniform(jax.random.key(0), (2,))
        return jnp.split(x.astype(jnp.float8_e4m3fn), [1]), x[0, :2] < noise, x * 1j

    steps = fed_by_input(steps_of(function, X))
    split = step_named(steps, "split")
    assert (split.call["sizes"], split.results[0].dtype) == ([1, 3], DType.float16)
    assert step_named(steps, "lt").call["y"].values is not None


def test_a_function_with_collectives_is_traced_on_one_rank():
    steps = []

    def function(x):
        return lax.psum(x, "i") > jnp.arange(6.0) * lax.axis_size("i"), x < lax.axis_index("i")

    def body(arrays):
        steps[:] = steps_of(function, *arrays)
        return []

    JaxRanks(Axes(1, ("i",))).run((1,), [body], [[X]])
    assert step_named(fed_by_input(steps), "gt").call["y"].values is not None
    assert step_named(steps, "lt").call["y"].values is None


class Shadow:
    def __init__(self, function, *dtypes):
        self.log = ShadowLog()
        self.log.nudge_size = 2.0**-46
        self.body = shadowed(body_of(function), dtypes or [DType.float32], self.log)

    def __call__(self, *arrays):
        with jax.enable_x64(True):
            outputs = jax.device_get(self.body([jnp.asarray(array) for array in arrays]))
        return outputs[0] if len(outputs) == 1 else outputs


A, B = np.random.default_rng(0).normal(size=(2, 4, 4))
TINY = 2.0**-50


def assert_double(got, expected):
    assert got.dtype == expected.dtype
    np.testing.assert_allclose(got, expected, rtol=1e-12, atol=1e-14)


def test_casts_between_floats_are_the_identity_in_a_shadow():
    shadow = Shadow(
        lambda a, b: (a.astype(bf16) @ b.astype(bf16)).astype(f32), *[DType.float32] * 2
    )
    assert_double(shadow(A, B), A @ B)
    assert shadow.log.precision == DType.float64


def test_a_shadow_branches_on_the_real_dtype():
    def function(x):
        return x * 3 if x.dtype == bf16 else x + jnp.zeros(()).dtype.itemsize

    assert_double(Shadow(function, DType.bfloat16)(A), A * 3)
    assert_double(Shadow(function, DType.float32)(A), A + 4)
    assert_double(Shadow(function, DType.float64)(A), A + 8)


WEIGHT = jnp.asarray(B, f32)
WIDE = np.asarray(WEIGHT, np.float64)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: jnp.dot(x, WEIGHT, preferred_element_type=f32), A @ WIDE),
        (lambda x: jnp.dot(x, x, precision="BF16_BF16_F32"), A @ A),
        (jax.jit(lambda x: x.astype(bf16) * (1 / 9)), A / 9),
        (lambda x: jnp.linalg.solve(x, WEIGHT), np.linalg.solve(A, WIDE)),
        (lambda x: jnp.fft.rfft(x) * 0.1j, np.fft.rfft(A) * 0.1j),
        (lambda x: x[0].at[jnp.array([1, 1])].add(x[1, :2])[1], A[0, 1] + A[1, :2].sum()),
        (lambda x: lax.reduce(x, 0.0, lambda a, b: b + a, (0,)), A.sum(0)),
        (lambda x: lax.reduce_window(x, -np.inf, lax.max, (4, 1), (1, 1), "VALID")[0], A.max(0)),
        (lambda x: jnp.cumsum(jnp.diagonal(x)), A.diagonal().cumsum()),
        (
            jax.grad(lambda x: jax.checkpoint(jnp.exp, policy=lambda *_, **__: True)(x).sum()),
            np.exp(A),
        ),
        (
            jax.vmap(lambda x: lax.while_loop(lambda y: y < 9, lambda y: y * 2, abs(x[0]))),
            abs(A[:, 0]) * 2 ** np.ceil(np.log2(9 / abs(A[:, 0]))),
        ),
        (lambda x: jax.new_ref(x / 3)[1], A[1] / 3),
        (lambda x: x[x > 0] / 3, A[A > 0] / 3),
        (lambda x: x.astype(jnp.float8_e5m2).astype(f32), A.astype(jnp.float8_e5m2).astype(float)),
        (lambda x: lax.reduce_precision(x, 5, 10), A.astype(np.float16).astype(float)),
        (lambda x: (x * 4).astype(jnp.int8), (A * 4).astype(np.int8)),
    ],
)
def test_a_shadow_computes_in_float64(function, expected):
    shadow = Shadow(function)
    assert_double(shadow(A), expected)
    assert (shadow.log.precision, shadow.log.close_call) == (DType.float64, False)


def test_a_compared_number_keeps_its_real_rounding():
    tenth = float(bf16(0.1))
    assert Shadow(lambda x: x == 0.1, DType.bfloat16)([tenth, 0.1]).tolist() == [True, False]


def require_float32(x):
    if x.dtype != f32:
        raise TypeError("this kernel takes float32")
    return x


single_precision_only = Primitive("single_precision_only")
single_precision_only.def_abstract_eval(require_float32)
mlir.register_lowering(single_precision_only, mlir.lower_fun(jnp.negative, multiple_results=False))


def through_numpy(x):
    return jax.pure_callback(np.sin, jax.ShapeDtypeStruct(x.shape, x.dtype), x)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (through_numpy, np.sin(A)),
        (single_precision_only.bind, -A),
        (lambda x: x * float(x.max()), A * A.max()),
        (lambda x: lax.bitcast_convert_type(x, jnp.int32), A.astype(f32).view(np.int32)),
        (lambda x: jnp.frexp(x + WEIGHT)[0], np.frexp(A + WIDE)[0]),
    ],
)
def test_what_cannot_run_in_float64_leaks(function, expected):
    shadow = Shadow(function)
    np.testing.assert_allclose(shadow(A), expected, rtol=1e-6)
    assert shadow.log.precision == DType.float32


# Each decides between the two elements of a pair that is near 1.
DECISIONS = {
    "gt": lambda y: y[0] > y[1],
    "argmax": jnp.argmax,
    "argmin": jnp.argmin,
    "argsort": jnp.argsort,
    "top_k": lambda y: lax.top_k(y, 1)[1],
    "floor": jnp.floor,
    "cast": lambda y: y.astype(jnp.int32),
    "rem": lambda y: lax.rem(y[0], y[1]) > 0.5,
}


@pytest.mark.parametrize("decide", DECISIONS.values(), ids=DECISIONS)
def test_a_close_call_is_noticed_and_a_nudge_turns_it(decide):
    shadow = Shadow(lambda x: decide(x / 2))
    shadow([2.1, 2.7])
    shadow([2.0, 2.0])
    shadow([2.1, 2.1])
    assert not shadow.log.close_call
    close = [2 + TINY, 2 + 3 * TINY]
    plain = shadow(close)
    assert shadow.log.close_call
    outcomes = set()
    for shadow.log.nudge in range(1, 17):
        outcomes.add(shadow(close).tobytes())
        assert shadow(close).tobytes() in outcomes
    assert outcomes > {plain.tobytes()}


@pytest.mark.parametrize("decide", DECISIONS.values(), ids=DECISIONS)
def test_a_nudge_leaves_inputs_and_exact_ties_alone(decide):
    moved, halved = Shadow(lambda x: decide(-x + 0)), Shadow(lambda x: decide(x / 2))
    for shadow, x in [(moved, [-1 - TINY, -1 - 3 * TINY]), (halved, [2.1, 2.1])]:
        plain = shadow(x)
        for shadow.log.nudge in range(1, 9):
            np.testing.assert_array_equal(shadow(x), plain)


def test_a_nudge_shows_the_noise_of_a_cancellation():
    noisy = Shadow(lambda x: (x / 3 + 1e6) - 1e6)
    plain = noisy(A)
    noisy.log.nudge = 1
    assert 1e-9 < abs(noisy(A) - plain).max() < 2e-8
    residue = Shadow(lambda x: x.sum() > 0)
    residue([0.1, 0.2, -0.3])
    assert residue.log.close_call


def test_a_decision_on_sizes_alone_is_the_real_runs():
    def positions(x):
        return jnp.floor(jnp.arange(len(x), dtype=bf16) * (1 / 3) + 0.33)

    shadow, x = Shadow(positions), np.zeros(64)
    assert_double(shadow(x), np.asarray(positions(x), float))
    assert not shadow.log.strayed
    assert (shadow(x) != np.arange(64) // 3).any()


def test_a_cast_out_of_range_is_undefined():
    shadow = Shadow(lambda x: x.astype(jnp.int8))
    shadow([127.5, -128.5])
    assert not shadow.log.undefined
    shadow([1.0, 128.0])
    assert shadow.log.undefined


def test_a_python_branch_that_rounding_turned_diverts_the_shadow():
    shadow = Shadow(lambda x: x if x[0].astype(bf16) > 1 else -x)
    assert (shadow([1.5]), shadow.log.diverted) == (1.5, False)
    assert (shadow([1.001]), shadow.log.diverted) == (-1.001, True)


@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
def test_a_shadow_sees_inside_any_body(wrap):
    shadow = Shadow(wrap(lambda x: jnp.where(x / 2 > 1, x.astype(bf16).astype(f32) / 3, 0)))
    assert_double(shadow([1.1, 2.2]), np.array([0, 2.2 / 3]))
    assert not shadow.log.close_call
    shadow([1.1, 2 + TINY])
    assert shadow.log.close_call


@pytest.mark.parametrize(
    ("function", "same", "other"),
    [
        (lambda x: jnp.argmax(x.astype(bf16) * 3), [1.0, 1.5], [1.0, 1 + 2.0**-10]),
        (lambda x: jnp.argmax(x.astype(bf16) + 256), [1.0, 8.0], [0.25, 0.5]),
        (jnp.exp, [-1.0, -80.0], [-1.0, -200.0]),
    ],
)
def test_a_shadow_tells_where_the_real_run_strays(function, same, other):
    shadow = Shadow(function)
    shadow(same)
    assert not shadow.log.strayed
    shadow(other)
    assert shadow.log.strayed


def test_a_shadow_runs_on_the_ranks_and_is_traced_once():
    traced = []

    def function(weight, x):
        traced.append(x.dtype)
        scale = 1 / (3 * lax.axis_size("i"))
        gradient = jax.grad(lambda w: lax.psum(((x @ w) ** 2).sum() * scale, "i"))(weight)
        steps = lax.scan(lambda n, row: (n + (row[0] / 2 > 1), None), jnp.zeros_like(x[0, 0]), x)[0]
        return gradient, steps

    shadow, ranks = Shadow(function, DType.float32, DType.float32), JaxRanks(Axes(1, ("i",)))

    def run(x):
        inputs = [[B, rows] for rows in np.split(x, 2)]
        with jax.enable_x64(True):
            layouts = Rule.parse("R, S(0) -> R").inputs
            return jax.device_get(ranks.run((2,), [shadow.body] * 2, inputs, layouts))

    x = A.copy()
    assert_double(run(x)[1][0], x.T @ x @ B / 3)
    assert not shadow.log.close_call
    x[3, 0] = 2 + TINY
    counts = set()
    for shadow.log.nudge in range(16):
        counts.add(float(run(x)[1][1]))
    assert shadow.log.close_call
    assert counts == {0, 1}
    assert traced == [f32]


def test_a_shadow_follows_a_python_branch_on_the_ranks():
    def function(x):
        return x / 3 if lax.pmax(x.max(), "i") > 1 else x > jnp.sqrt(x * x)

    shadow = Shadow(function)
    with jax.enable_x64(True):
        ranks, layouts = JaxRanks(Axes(1, ("i",))), Rule.parse("S(0) -> S(0)").inputs
        outputs = ranks.run((2,), [shadow.body] * 2, [[A[:2]], [A[2:] + 9]], layouts)
        assert_double(np.asarray(outputs[0][0]), A[:2] / 3)
        assert ranks.run((1,), [shadow.body], [[A - 9]])[0][0].dtype == bool


def product_in_bfloat16(x, weight):
    return lax.psum(x.astype(bf16) @ weight.astype(bf16), "i")


@pytest.mark.parametrize(
    ("function", "args", "rule"),
    [
        (lambda x, w: product_in_bfloat16(x, w).astype(f32), (X, W), "S(1), S(0) -> R"),
        (lambda x, w: product_in_bfloat16(x, w).argmax(1), (X, W), "S(1), S(0) -> R"),
        (lambda x: x.sum(1) * (1 / x.shape[1]), (jnp.zeros((4, 9), bf16),), "S(1) -> P(avg)"),
    ],
)
def test_rounding_does_not_refute_a_jax_function(function, args, rule):
    check(function, *args, rule=rule, mesh={"i": 3})


@pytest.mark.parametrize(
    ("function", "rule"),
    [
        (jax.jit(lambda x: jnp.where(x == 0.37, 0, x)), "P(sum) -> P(sum)"),
        (lambda x: lax.psum(jnp.clip(x, -1e9, 1e9), "i"), "P(sum) -> R"),
        (lambda x: x - x.mean(None if x.dtype == f32 else 1, keepdims=True), "S(0) -> S(0)"),
    ],
)
def test_a_hidden_constant_or_a_float32_path_refutes_a_jax_function(function, rule):
    with pytest.raises(Refuted):
        check(function, X, rule=rule, mesh={"i": 2})
