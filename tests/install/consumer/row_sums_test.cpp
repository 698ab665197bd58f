#if __has_include(<catch2/catch_all.hpp>)
#include <catch2/catch_test_macros.hpp>
#else
#include <catch2/catch.hpp>
#endif

#include "engine/open.h"
#include "kernels/builtin.h"

namespace {

using namespace shardcheck;

Expected<Tensor> row_sums(const Tensor& matrix) {
  if (matrix.ndim() != 2 || !is_float(matrix.dtype())) return reject("expected a float matrix");
  Tensor sums = Tensor::zeros(matrix.dtype(), {matrix.size(0)});
  for (int64_t i = 0; i < matrix.numel(); ++i) {
    sums.data<double>()[i / matrix.size(1)] += matrix.data<double>()[i];
  }
  sums.narrow();
  return sums;
}

Value::List row_sums_call(Draw& draw) {
  return {tensor(draw.shape(2, 2), draw.dtype(kFloatTypes))};
}

Judgement judge(std::string_view rule) {
  const kernels::TableRegistry registry(
      {{"mine::row_sums(Tensor matrix) -> Tensor", row_sums, row_sums_call}});
  return check_open(*registry.get("mine.row_sums.default"), parse_rule(rule), Settings{});
}

}  // namespace

TEST_CASE("sharded columns give partial sums") {
  CHECK(judge("S(1) -> P(sum)").verdict == Verdict::Holds);
}

TEST_CASE("sharded columns do not give whole sums") {
  const Judgement judgement = judge("S(1) -> R");
  REQUIRE(judgement.verdict == Verdict::Refuted);
  CHECK(judgement.counterexample->reason == Reason::Values);
}
