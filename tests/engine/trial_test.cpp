#include <set>

#include "base/error.h"
#include "engine/fixtures.h"
#include "engine/trial/trials.h"
#include "support/generators.h"

namespace shardcheck::testing {
namespace {

/// Every full value that the default number of trials gives the first input.
template <class T = double>
std::set<T> values_drawn(const Example& drawn, uint64_t seed = 0) {
  PinnedCall pinned(*drawn.op, drawn.call, drawn.mesh);
  TrialSource source(pinned, seed, kDefaultTrials);
  std::set<T> values;
  for (Trial trial; source.given() < kDefaultTrials && source.next(trial);) {
    for (const T value : trial.inputs[0].data<T>()) {
      if (std::isfinite(value)) values.insert(value);
    }
  }
  return values;
}

Example clone_of(const TensorSpec& spec) { return {"aten.clone.default", {spec}}; }

TEST_CASE("values fall on each constant and on both its neighbours") {
  REQUIRE(rc::check([] {
    Draw draw = any_draw();
    const DType dtype = draw.pick(kFloatTypes);
    const double constant = narrow(draw.real() * draw.pick({0.013, 1.1, 977.0}) + 0.37, dtype);
    const auto values =
        values_drawn({"aten.gt.Scalar", {tensor({8, 8}, dtype), constant}}, draw.bits());
    RC_ASSERT(values.contains(constant));
    RC_ASSERT(values.contains(next_value(constant, 1, dtype)));
    RC_ASSERT(values.contains(next_value(constant, -1, dtype)));
  }));
}

TEST_CASE("integers take their whole domain") {
  for (const DType dtype : {DType::UInt8, DType::Int8, DType::Int16}) {
    const auto values = values_drawn<int64_t>(clone_of(tensor({4, 6}, dtype)));
    CHECK(*values.begin() == lowest(dtype));
    CHECK(*values.rbegin() == highest(dtype));
  }
  CHECK(*values_drawn<int64_t>(clone_of(tensor({4}, DType::Int32))).rbegin() > 128'256);
  CHECK(*values_drawn<int64_t>(clone_of(tensor({4}, DType::Int64))).rbegin() > int64_t{1} << 32);
}

TEST_CASE("a range is reached at both ends, and left only for its extra values") {
  REQUIRE(rc::check([] {
    Draw draw = any_draw();
    const auto low = draw.pick<int64_t>({0, 5, -70'000, int64_t{1} << 40});
    const int64_t high = low + draw.pick<int64_t>({1, 300, int64_t{1} << 45});
    TensorSpec spec =
        tensor({3}, DType::Int64, static_cast<double>(low), static_cast<double>(high));
    spec.also = {-100'000};
    auto values = values_drawn<int64_t>(clone_of(spec), draw.bits());
    RC_ASSERT(values.erase(-100'000) == 1U);
    RC_ASSERT(*values.begin() == low);
    RC_ASSERT(*values.rbegin() == high);
  }));
  const auto all = values_drawn<int64_t>(clone_of(tensor({3}, DType::Int64, -0x1p63, 0x1p63)));
  CHECK(*all.begin() == INT64_MIN);
  CHECK(*all.rbegin() == INT64_MAX);
}

TEST_CASE("an extra value must fit its dtype") {
  TensorSpec labels = tensor({3}, DType::UInt8, 0, 4);
  labels.also = {-100};
  CHECK_THROWS_AS(clone_of(labels).judge("S(0) -> S(0)"), InputError);
}

TEST_CASE("wrap-around refutes where the integers' domain reaches it") {
  for (const DType dtype : kIntegerTypes) {
    CAPTURE(to_string(dtype));
    const bool is_narrow = item_size(dtype) <= 2;
    CHECK(Example("aten.neg.default", {tensor({4}, dtype)}).refutes("P(max) -> P(min)") ==
          is_narrow);
    CHECK(Example("aten.mul.Scalar", {tensor({4}, dtype), 2}).refutes("P(max) -> P(max)") ==
          is_narrow);
    CHECK(Example("aten.mul.Scalar", {tensor({4}, dtype), 2}).holds("P(sum) -> P(sum)"));
  }
}

TEST_CASE("a rule that fails only in a narrow window is refuted on every seed") {
  const auto softplus = [](DType dtype, int beta, int threshold) {
    return Example("aten.softplus.default", {tensor({4, 6}, dtype), beta, threshold});
  };
  const std::vector<Example> cases = {
      softplus(DType::Float64, 1, 20),
      softplus(DType::Float64, 3, 20),
      softplus(DType::Float32, 100, 10),
      softplus(DType::Float32, 1, 5),
      {"aten.gelu.default", {tensor({4, 6}, DType::Float32, -0.76, 8)}}};
  for (uint64_t seed = 0; seed < 20; ++seed) {
    for (const Example& narrow : cases) {
      CAPTURE(seed, to_string(narrow.call));
      CHECK(narrow.judge("P(min) -> P(min)", {.seed = seed}).verdict == Verdict::Refuted);
    }
  }
}

TEST_CASE("one non-zero element is drawn on every seed, in unsigned dtypes too") {
  for (const DType dtype : {DType::Bool, DType::UInt8}) {
    const Example any("aten.any.default", {tensor({7, 6}, dtype)});
    for (uint64_t seed = 0; seed < 100; ++seed) {
      CHECK(any.judge("S(1) -> R", {.seed = seed}).verdict == Verdict::Refuted);
    }
  }
}

TEST_CASE("no input is a negative zero, whose sign no split can keep") {
  const auto zero = TensorSpec::fixed(Tensor::of(DType::Float32, {1}, {-0.0}));
  CHECK_FALSE(std::signbit(*values_drawn(clone_of(zero)).begin()));
}

}  // namespace
}  // namespace shardcheck::testing
