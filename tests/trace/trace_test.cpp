#include <algorithm>
#include <cmath>

#include "op/draw.h"
#include "support/catch.h"
#include "trace/constants.h"
#include "trace/steps.h"

namespace shardcheck::testing {
namespace {

/// Builds a trace of steps on float32[4, 8] tensors.
class Program {
 public:
  explicit Program(int inputs) : inputs_(inputs), next_(inputs) {}

  /// Returns the number of the result.
  int step(const std::string& op, const std::vector<int>& operands, const Value::List& scalars = {},
           const TensorSpec& result = tensor({4, 8}, DType::Float32)) {
    Call call;
    for (size_t i = 0; i < operands.size(); ++i)
      call.args.push_back({"x", tensor({4, 8}, DType::Float32)});
    for (const Value& scalar : scalars) call.args.push_back({"c", scalar});
    trace.steps.push_back({op, call, operands, {result}});
    return next_++;
  }

  bool reaches(int input, double value) const {
    return std::ranges::any_of(constants_by_input(trace, inputs_)[input], [&](double constant) {
      return std::abs(constant - value) <= 1e-12 * std::abs(value);
    });
  }

  Trace trace;

 private:
  int inputs_;
  int next_;
};

TEST_CASE("a constant is taken back through the arithmetic before it") {
  Program program(1);
  const int shifted = program.step("aten.sub.Tensor", {0}, {1});
  const int scaled = program.step("aten.div_.Tensor", {shifted}, {4});
  program.step("aten.gt.Scalar", {program.step("aten.abs.default", {scaled})}, {10});
  CHECK(program.reaches(0, 41));
  CHECK(program.reaches(0, -39));
  CHECK_FALSE(program.reaches(0, 10));
}

TEST_CASE("a constant reaches only the inputs that flow into it") {
  Program program(2);
  const int mask = program.step("aten.eq.Scalar", {1}, {-100});
  program.step("aten.mul.Tensor", {0, mask, Trace::kClosedOver});
  CHECK(program.reaches(1, -100));
  CHECK_FALSE(program.reaches(0, -100));
}

TEST_CASE("a sum reaches a constant with equal terms, or with one") {
  Program program(1);
  const int sums = program.step("lax.reduce_sum", {0}, {}, tensor({4}, DType::Float32));
  program.step("lax.eq", {sums}, {1.0});
  CHECK(program.reaches(0, 0.125));
  CHECK(program.reaches(0, 1));
}

TEST_CASE("a scale, a quotient of scalars and the ends of a cast are constants too") {
  Program program(3);
  program.step("aten.tanh.default", {program.step("aten.div.Tensor", {0}, {1e9})});
  program.step("aten.softplus.default", {1}, {100, 10});
  program.step("aten._to_copy.default", {2}, {DType::Int16});
  CHECK(program.reaches(0, 1e9));
  CHECK(program.reaches(1, 0.1));
  CHECK(program.reaches(2, 32767));
}

TEST_CASE("size constants are the code's own, and not the sizes that a view repeats") {
  Program program(1);
  program.step("aten.slice.Tensor", {0}, {1, -48, INT64_MAX});
  program.step("aten.view.default", {0}, {Shape{4, -1, 16}});
  program.trace.literals = {128, 0.5};
  CHECK(size_constants(program.trace) == std::vector<int64_t>{16, 48, 128});
}

TEST_CASE("a trace tells its dtypes, and whether values decide shapes") {
  Program program(1);
  program.step("aten._to_copy.default", {0}, {}, tensor({4, 8}, DType::BFloat16));
  CHECK(inexact_dtypes(program.trace) == std::vector{DType::Float32, DType::BFloat16});
  CHECK_FALSE(has_dynamic_shapes(program.trace));
  program.step("aten._local_scalar_dense.default", {0});
  CHECK(has_dynamic_shapes(program.trace));
  CHECK_FALSE(counts_up_to_values(program.trace));
  program.step("aten.bincount.default", {}, {tensor({4}, DType::Int64)});
  CHECK(counts_up_to_values(program.trace));
}

}  // namespace
}  // namespace shardcheck::testing
