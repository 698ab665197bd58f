#include <cmath>

#include "base/error.h"
#include "engine/fixtures.h"

namespace shardcheck::testing {
namespace {

double identity_but_at_zero(double x) { return x == 0 ? 1 : x; }
double identity_until_large(double x) { return std::abs(x) > 5000 ? 0 : x; }
double identity_until_tiny(double x) { return std::abs(x) < 1e-6 ? 0 : x; }
double identity_but_nan(double x) { return std::isnan(x) ? 0 : x; }
double nearly_identity(double x) { return x + 1e-12; }
double zero_with_noise(double x) { return x / 3 * 0.7 * 3 / 0.7 - x; }
double absorbs(double x) { return x - x * (1 - 3e-10); }
double counter(double /*x*/) {
  static double count = 0;
  return ++count;
}

TEST_CASE("a kernel that is linear except on rare values does not keep P(sum)") {
  for (const auto& op : {pointwise<identity_but_at_zero>(), pointwise<identity_until_large>(),
                         pointwise<identity_until_tiny>(), pointwise<identity_but_nan>(),
                         pointwise<nearly_identity>()}) {
    for (uint64_t seed = 0; seed < 100; ++seed) {
      const Example broken(op, {f32({4})});
      CHECK(broken.judge("P(sum) -> P(sum)", {.seed = seed}).verdict == Verdict::Refuted);
      CHECK(broken.judge("S(0) -> S(0)", {.seed = seed}).verdict == Verdict::Holds);
    }
  }
}

TEST_CASE("rounding never refutes") {
  for (const DType dtype : kFloatTypes) {
    for (uint64_t seed = 0; seed < 5; ++seed) {
      CAPTURE(to_string(dtype), seed);
      const Example mm("aten.mm.default", {tensor({3, 40}, dtype), tensor({40, 2}, dtype)}, {3});
      for (const char* rule :
           {"S(1), S(0) -> P(sum)", "P(sum), R -> P(sum)", "R, P(avg) -> P(avg)"}) {
        CHECK(mm.judge(rule, {.seed = seed}).verdict == Verdict::Holds);
      }
      CHECK(mm.refutes("P(sum), P(sum) -> P(sum)"));
      const Example noise(pointwise<zero_with_noise>(), {tensor({6}, dtype)});
      CHECK(noise.judge("P(sum) -> P(sum)", {.seed = seed}).verdict == Verdict::Holds);
    }
  }
}

TEST_CASE("an overflow does not refute where float64 gives another output a new shape") {
  const TensorSpec weight = tensor({2, 4}, DType::Float16, 400, 401);
  const Example bags("aten._embedding_bag.default",
                     {weight, index_tensor({1}, 2), index_tensor({1}, 1), false, 0, false,
                      tensor({1}, DType::Float16, 160, 161)});
  CHECK(bags.holds("P(sum), R, R, R -> P(sum), R, R, R"));
}

TEST_CASE("the rounding of an inner sum does not refute an outer minimum") {
  const Example quotient("aten.div.Scalar", {tensor({24}, DType::Int64), -3}, {2, 3});
  CHECK(quotient.judge("[P(max), P(sum)] -> [P(min), P(sum)]", {.trials = 2000}).verdict ==
        Verdict::Holds);
}

TEST_CASE("a term that large shares absorb does not refute") {
  const Example linear(pointwise<absorbs>(), {tensor({6}, DType::Float64)});
  CHECK(linear.judge("P(sum) -> P(sum)", {.trials = 2000}).verdict == Verdict::Holds);
}

TEST_CASE("a cast to an integer is not promoted away, and is not tried where it is undefined") {
  for (const DType dtype : kIntegerTypes) {
    const Example cast("aten._to_copy.default", {f32({6}), dtype});
    CHECK(cast.refutes("P(sum) -> P(sum)"));
    CHECK(cast.holds("P(max) -> P(max)"));
    CHECK(cast.holds("P(min) -> P(min)"));
  }
  CHECK(Example("aten._to_copy.default", {f32({6}), DType::BFloat16}).holds("P(sum) -> P(sum)"));
}

TEST_CASE("a copy into integers is a cast, even if the destination has a range") {
  const Example copy("aten.copy.default", {tensor({5}, DType::Int8, -1, 1), f32({5})}, {3});
  CHECK(copy.holds("R, P(max) -> P(max)"));
  CHECK(copy.refutes("R, P(sum) -> P(sum)"));
}

TEST_CASE("a rank may hold nothing of any sum") {
  const TensorSpec positive = tensor({2}, DType::Float32, 1, 9);
  const Example either("aten.logical_or.default", {positive, positive});
  const Example any("aten.any.default", {tensor({4, 8}, DType::UInt8)});
  for (uint64_t seed = 0; seed < 50; ++seed) {
    CHECK(either.judge("P(sum), P(sum) -> R", {.seed = seed}).verdict == Verdict::Refuted);
    CHECK(any.judge("P(sum) -> R", {.seed = seed}).verdict == Verdict::Refuted);
  }
}

TEST_CASE("group norm's sizes stay as they are given unless its input is sharded") {
  const Example norm("aten.native_group_norm.default",
                     {f32({1, 1, 2, 2}), Value(), f32({2}), 1, 2, 2, 1, 0.5});
  CHECK(norm.holds("R, P(avg) -> P(avg), R, R"));
}

TEST_CASE("a range narrows the full value and not its shares") {
  const Example clamp("aten.clamp.default", {tensor({4}, DType::Float32, 0, 1), -20, 20});
  CHECK(clamp.refutes("P(sum) -> P(sum)"));
  CHECK(Example("aten.relu.default", {tensor({4}, DType::Float32, 1, 2)})
            .refutes("P(sum) -> P(sum)"));
  CHECK_THROWS_AS(
      Example("aten.neg.default", {tensor({4}, DType::Int32, 0.2, 0.8)}).judge("R -> R"),
      InputError);
}

TEST_CASE("products and norms are Partials too") {
  const Example mul("aten.mul.Tensor", {f32({4}), f32({4})}, {3});
  CHECK(mul.holds("P(product), P(product) -> P(product)"));
  CHECK(mul.refutes("P(product), R -> P(product)"));
  CHECK(Example("aten.clone.default", {f32({4})}).holds("_NormP(2) -> _NormP(2)"));
  CHECK(Example("aten.clone.default", {f32({4})}).refutes("_NormP(2) -> P(sum)"));
}

TEST_CASE("factors that overflow do not refute a product") {
  for (const DType dtype : kFloatTypes) {
    const Example exp("aten.exp.default", {tensor({8}, dtype)}, {3});
    CHECK(exp.holds("P(sum) -> P(product)"));
    CHECK(exp.refutes("P(avg) -> P(product)"));
  }
}

TEST_CASE("a slightly uneven mean is caught in low precision too") {
  const auto mean = [](int64_t size, DType dtype) {
    return Example("aten.mean.dim", {tensor({size}, dtype), Shape{0}});
  };
  CHECK(mean(65, DType::BFloat16).refutes("S(0) -> P(avg)"));
  CHECK(mean(129, DType::BFloat16).refutes("S(0) -> P(avg)"));
  CHECK(mean(1025, DType::Float16).refutes("S(0) -> P(avg)"));
  CHECK(mean(10'001, DType::Float32).refutes("S(0) -> P(avg)"));
  CHECK(mean(64, DType::BFloat16).holds("S(0) -> P(avg)"));
}

TEST_CASE("a call that would not fit in memory on its mesh is refused") {
  CHECK_THROWS_WITH(
      Example("aten.neg.default", {f32({4096, 4096})}, {512}).judge("P(sum) -> P(sum)"),
      ContainsSubstring("limit"));
}

TEST_CASE("a mesh is simulated, not assembled from its axes") {
  const Example clone("aten.clone.default", {f32({6})}, {2, 2});
  CHECK(clone.holds("[P(sum), P(max)] -> [P(sum), P(max)]"));
  CHECK(clone.refutes("[P(sum), P(max)] -> [P(max), P(sum)]"));
  const Example mean("aten.mean.dim", {f32({6}), Shape{0}}, {2, 2});
  CHECK(mean.holds("[S(0), R] -> [P(avg), R]"));
  CHECK(mean.refutes("[S(0), S(0)] -> [P(avg), P(avg)]"));
  CHECK(Example("aten.view.default", {f32({3, 4}), Shape{12}}).holds("S(1) -> _S(0, 3)"));
}

TEST_CASE("each kind of failure has its reason") {
  const auto reason = [](const Example& pinned, const char* rule) {
    return pinned.judge(rule).counterexample.value_or(Counterexample{.reason = {}}).reason;
  };
  const Example clone("aten.clone.default", {f32({4, 3})});
  CHECK(reason(clone, "S(0) -> R") == Reason::Shape);
  CHECK(reason(clone, "S(0) -> S(2)") == Reason::Layout);
  CHECK(reason(Example("aten.amax.default", {f32({1, 2}), Shape{0}}), "S(0) -> P(max)") ==
        Reason::Error);
  CHECK(clone.refutes("P(max) -> R"));
}

TEST_CASE("trials that could not fail never give holds") {
  const auto is_inconclusive = [](const Example& pinned, const char* rule, const char* why) {
    const Judgement judgement = pinned.judge(rule);
    CHECK(judgement.verdict == Verdict::Inconclusive);
    CHECK_THAT(judgement.message, ContainsSubstring(why));
  };
  is_inconclusive({"aten.relu.default", {f32({0, 3})}}, "P(sum) -> P(sum)", "empty");
  is_inconclusive({"aten.relu.default", {f32({3})}, {1}}, "P(sum) -> P(sum)", "one rank");
  is_inconclusive({"aten.exp.default", {tensor({3}, DType::Float32, 500, 600)}}, "P(sum) -> P(sum)",
                  "not finite");
  const auto no_flags = TensorSpec::fixed(Tensor::zeros(DType::Bool, {3}));
  is_inconclusive({"aten.clone.default", {no_flags}}, "P(max) -> R", "replicas");
  is_inconclusive({"aten.neg.default", {tensor({3}, DType::Int64)}}, "P(avg) -> P(avg)", "int64");
  is_inconclusive({"aten.neg.default", {f32({3})}}, "P(sum) -> _", "claims nothing");
}

TEST_CASE("a call that always fails, or is not deterministic, is an error") {
  const auto error_of = [](const Example& pinned) {
    return discover(*pinned.op, pinned.call, pinned.mesh, {}).error;
  };
  CHECK_THAT(error_of({"aten.mm.default", {f32({2, 3}), f32({4, 2})}}), ContainsSubstring("fails"));
  CHECK_THAT(error_of({pointwise<counter>(), {f32({3})}}), ContainsSubstring("not deterministic"));
}

TEST_CASE("a rule that does not suit its call is bad input") {
  const Example neg("aten.neg.default", {f32({3})});
  for (const char* rule :
       {"R, R -> R", "R -> R, R", "S(1) -> R", "[R, R] -> [R, R]", "R -> R with x"}) {
    CHECK_THROWS_AS(neg.judge(rule), InputError);
  }
  CHECK(to_string(neg.judge("S(-1) -> S(-1)").rule) == "S(0) -> S(0)");
}

TEST_CASE("replay refuses locals that are no split of the full value") {
  const Example relu("aten.relu.default", {f32({3})});
  Counterexample found = relu.judge("P(sum) -> P(sum)").counterexample.value_or(Counterexample{});
  CHECK(replay(*relu.op, found).verdict == Verdict::Refuted);
  CHECK(replay(*Example("aten.clone.default", {f32({3})}).op,
               {Example("aten.clone.default", {found.call.args[0].value}).call, found.mesh,
                found.rule, found.locals})
            .verdict == Verdict::Holds);
  found.locals[0][0] = Tensor::of(DType::Float32, {3}, {1e9, 1e9, 1e9});
  CHECK_THROWS_AS(replay(*relu.op, found), InputError);
}

}  // namespace
}  // namespace shardcheck::testing
