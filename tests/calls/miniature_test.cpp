#include "calls/miniature.h"

#include "base/error.h"
#include "search/probe.h"
#include "support/builtin.h"

namespace shardcheck::testing {
namespace {

Case small_form(const char* name, Value::List args, const Mesh& mesh = {2}, Inputs inputs = {}) {
  const Operator& op = builtin_op(name);
  return miniature(
      op.schema(), {bind_positional(op.schema(), std::move(args)), mesh, std::move(inputs)},
      [&](const Call& call) { return results_of(op, call) ? std::optional(call) : std::nullopt; });
}

TEST_CASE("a miniature keeps the order of the sizes, and what they share with the ranks") {
  CHECK(
      to_string(small_form("aten.mm.default", {f32({4096, 50257}), f32({50257, 768})}, {4}).call) ==
      "self=float32[8, 9], mat2=float32[9, 4]");
}

TEST_CASE("a miniature keeps the products that the kernel insists on, and its strided shards") {
  const Case view = small_form("aten.view.default", {f32({12288, 64}), Shape{12, 1024, 64}}, {2},
                               {parse_layout("_S(0, 12)")});
  CHECK(to_string(view.call) == "self=float32[12, 4], size=[2, 6, 4]");
  CHECK(view.inputs == Inputs{parse_layout("_S(0, 2)")});
}

TEST_CASE("positions stay within the small table, whichever were seen") {
  const Case lookup =
      small_form("aten.embedding.default", {f32({50'000, 64}), index_tensor({8, 512}, 40'000)});
  const auto tensors = lookup.call.tensors();
  CHECK(tensors[1]->range == Range{0, static_cast<double>(tensors[0]->shape[0] - 1)});
}

TEST_CASE("offsets are made up to cover the small size, and pivots are refused") {
  const Schema schema =
      parse_schema("a::f(Tensor data, Tensor offsets, Tensor? pivots=None) -> Tensor");
  const Value offsets = TensorSpec::fixed(Tensor::of(DType::Int64, {3}, {0, 400, 1000}));
  const auto small = [&](Value::List args) {
    return miniature(schema, {bind_positional(schema, std::move(args))},
                     [](const Call& call) { return call; });
  };
  const Case cut = small({f32({1000}), offsets});
  CHECK(cut.call.tensors()[0]->shape == Shape{4});
  CHECK(cut.call.tensors()[1]->values == Tensor::of(DType::Int64, {3}, {0, 1, 4}));
  CHECK_THROWS_AS(small({f32({1000}), offsets, tensor({5}, DType::Int32)}), InputError);
}

}  // namespace
}  // namespace shardcheck::testing
