#if __has_include(<catch2/catch_all.hpp>)
#include <catch2/catch_test_macros.hpp>
#else
#include <catch2/catch.hpp>
#endif

#include <rapidcheck.h>
#include <rapidcheck/catch.h>

#include "engine/open.h"
#include "kernels/builtin.h"
#include "mesh/recombine.h"
#include "search/generators.h"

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

const Operator& row_sums_op() {
  static const auto op =
      kernels::make_operator({"mine::row_sums(Tensor matrix) -> Tensor", row_sums, row_sums_call});
  return *op;
}

Judgement judge(std::string_view rule) {
  return check_open(row_sums_op(), parse_rule(rule), Settings{});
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

TEST_CASE("laws of our own") {
  // If it breaks, RapidCheck shrinks the mesh, the matrix and its values.
  rc::prop("sharded rows give sharded sums, bit for bit", [] {
    const Layout rows = parse_layout("S(0)");
    const Case split = *gen::splits(row_sums_op(), {rows});
    const Tensor expected = *row_sums(full_inputs(split)->at(0));
    Tensors sums;
    const std::vector<Tensors> locals = locals_of(split);
    for (const Tensor& local : locals[0]) sums.push_back(*row_sums(local));
    RC_ASSERT(recombine(addresses_of(sums), rows, split.mesh, expected.shape()) == expected);
  });

  rc::prop("the kernel takes whatever a rank may hold", [] {
    const std::vector<Tensors> locals = locals_of(*gen::splits(row_sums_op()));
    for (const Tensor& local : locals[0]) RC_ASSERT(row_sums(local).has_value());
  });
}
