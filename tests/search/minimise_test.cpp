#include "search/minimise.h"

#include "search/fixtures.h"
#include "search/generators.h"

namespace shardcheck::testing {
namespace {

bool always(const Case& /*example*/) { return true; }

TEST_CASE("sizes and ranks shrink together to the least that fail") {
  const auto is_uneven = [](const Case& one) {
    const int64_t size = shape_of(one).back();
    return size > one.mesh.ranks() && size % one.mesh.ranks() != 0;
  };
  const Case small = minimise(case_of("relu.default", {f32({9, 47})}, {5}),
                              schema_of("relu.default"), is_uneven, {kSizes | kRanks | kDims});
  CHECK(shape_of(small) == Shape{3});
  CHECK(small.mesh == Mesh{2});
}

TEST_CASE("all that is unusual goes, but for what the predicate needs") {
  TensorSpec self = tensor({2, 4, 6}, DType::Int8);
  self.strides = Shape{1, 2, 8};
  Case odd = case_of("add.Tensor", {self, tensor({6}, DType::Int8), 3}, {2, 3},
                     "[_S(1, 2), P(max)], [P(min), R]");
  odd.program = {.earlier = odd.call, .steps = {{"transposed"}, {"backward"}}};
  const auto keeps_shard = [](const Case& one) {
    return has_shard(one.inputs[0]) && is_integer(one.call.tensors()[0]->dtype);
  };
  const TensorSpec plain = tensor({4, 6}, DType::Int64);
  CHECK(minimise(odd, schema_of("add.Tensor"), keeps_shard, {kEverything & ~kSizes}) ==
        case_of("add.Tensor", {plain, tensor({6}, DType::Int64)}, {2}, "S(0), R"));
}

TEST_CASE("an optional tensor goes with its placement") {
  const Case norm =
      case_of("native_layer_norm.default", {f32({2, 4}), Shape{4}, f32({4}), f32({4}), 1e-5}, {2},
              "S(0), R, P(sum)");
  const auto has_bias = [](const Case& one) { return one.call.find("bias")->is<TensorSpec>(); };
  const Case plain = minimise(norm, schema_of("native_layer_norm.default"), has_bias, {kArguments});
  CHECK(plain.call.find("weight")->is<None>());
  CHECK(plain.inputs == parse_rule("S(0), P(sum) -> _").inputs);
}

TEST_CASE("the budget ends the search, and without retries no move is tried twice") {
  const Case start = case_of("add.Tensor", {tensor({3, 3, 3}, DType::Int8), f32({3}), 2});
  int asked = 0;
  const auto count = [&](const Case& one) {
    ++asked;
    return *one.call.find("alpha") == Value(2);
  };
  minimise(start, schema_of("add.Tensor"), count, {.has_budget = [&] { return asked < 3; }});
  CHECK(asked == 3);
  asked = 0;
  minimise(start, schema_of("add.Tensor"), count,
           {.aspects = kArguments | kDTypes | kDims, .retries = false});
  // `alpha` once, the dtype once, and two dimensions.
  CHECK(asked == 4);
}

TEST_CASE("shrinking ends, with shares that suit the placements") {
  REQUIRE(rc::check([] {
    const Operator& op = any_op();
    const Case least = minimise(*gen::splits(op), op.schema(), [](const Case& one) {
      RC_ASSERT(locals_of(one).size() == one.call.tensors().size());
      return suits(one.call, one.inputs);
    });
    RC_ASSERT(least.mesh.ranks() <= 2);
    RC_ASSERT(std::ranges::all_of(least.inputs, is_replicated));
  }));
}

TEST_CASE("values shrink to 0 where they do not matter") {
  Case split = case_of("relu.default", {f32({3})}, {2}, "R");
  split.shares = {{Tensor::of(DType::Float32, {3}, {4.75, -6.5, 9})}};
  const auto is_negative = [](const Case& one) { return one.shares[0][0].at(1) < 0; };
  CHECK(minimise(split, schema_of("relu.default"), is_negative, {kValues}).shares[0][0] ==
        Tensor::of(DType::Float32, {3}, {0, -1, 0}));
  CHECK(minimise(split, schema_of("relu.default"), always, {kValues}).shares[0][0] ==
        Tensor::zeros(DType::Float32, {3}));
}

}  // namespace
}  // namespace shardcheck::testing
