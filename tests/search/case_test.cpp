#include <sstream>

#include "search/fixtures.h"
#include "search/placements.h"
#include "search/roles.h"

namespace shardcheck::testing {
namespace {

TEST_CASE("shares give the full inputs and each rank's locals") {
  Case split = case_of("relu.default", {f32({3})}, {2, 2}, "[P(sum), S(0)]");
  const auto vector = [](const std::vector<double>& values) {
    return Tensor::of(DType::Float32, {std::ssize(values)}, values);
  };
  split.shares = {{vector({1, 2, 3}), vector({10, 20, 30})}};
  CHECK(full_inputs(split) == Tensors{vector({11, 22, 33})});
  CHECK(locals_of(split)[0] ==
        Tensors{vector({1, 2}), vector({3}), vector({10, 20}), vector({30})});
  CHECK_THAT((std::ostringstream() << split).str(),
             ContainsSubstring("self: [1, 2, 3] and [10, 20, 30]"));

  split.call.tensors()[0]->range = Range{0, 32};
  CHECK(!full_inputs(split));
}

TEST_CASE("cases that differ in a range, the mesh or a placement have different identities") {
  const Case plain = case_of("relu.default", {f32({4})}, {2}, "R");
  CHECK(identity_of(plain) == identity_of(case_of("relu.default", {f32({4})}, {2}, "R")));
  CHECK(identity_of(plain) != identity_of(case_of("relu.default", {f32({4})}, {3}, "R")));
  CHECK(identity_of(plain) != identity_of(case_of("relu.default", {f32({4})}, {2}, "S(0)")));
  CHECK(identity_of(plain) !=
        identity_of(case_of("relu.default", {tensor({4}, DType::Float32, 1, 2)}, {2}, "R")));
}

TEST_CASE("fixed values with the same extremes tell cases apart") {
  const auto offsets = [](double middle) {
    return identity_of(case_of("relu.default",
                               {TensorSpec::fixed(Tensor::of(DType::Int64, {3}, {0, middle, 5}))}));
  };
  CHECK(offsets(1) == offsets(1));
  CHECK(offsets(1) != offsets(3));
}

TEST_CASE("a rule spreads over a mesh, and takes strided shards where the sizes divide") {
  const Rule rows = parse_rule("S(0) -> S(0)");
  Random random(0);
  CHECK(to_string(spread(rows, {&rows, 1}, {2, 2}, random)) == "[S(0), S(0)] -> [S(0), S(0)]");
  const auto strided = [&](int64_t size) {
    Random random(0);
    return with_strided_shards(case_of("relu.default", {f32({size})}).call, {2}, rows, random);
  };
  CHECK(strided(6) == parse_rule("_S(0, 3) -> _S(0, 3)"));
  CHECK(!strided(5));
}

TEST_CASE("cuts tell uneven, empty and nested shards") {
  const auto cuts = [](int64_t size, const Mesh& mesh, const char* placements) {
    const Case placed = case_of("relu.default", {f32({size})}, mesh, placements);
    CHECK(has_empty_shard(placed) ==
          ((Cuts(placed.call, mesh, placed.inputs).kinds & Cuts::kEmpty) != 0));
    return Cuts(placed.call, mesh, placed.inputs).kinds;
  };
  CHECK(cuts(4, {2}, "S(0)") == 0);
  CHECK(cuts(5, {2}, "S(0)") == Cuts::kUneven);
  CHECK(cuts(5, {4}, "S(0)") == (Cuts::kUneven | Cuts::kEmpty));
  CHECK(cuts(4, {2, 2}, "[S(0), S(0)]") == (Cuts::kSeveralAxes | Cuts::kNested));
  CHECK(cuts(8, {2, 2}, "[_S(0, 2), S(0)]") ==
        (Cuts::kSeveralAxes | Cuts::kNested | Cuts::kStrided));
}

TEST_CASE("the lead tensor is data, and neither a mask nor indices") {
  const Case where = case_of("where.self", {tensor({2, 3}, DType::Bool), f32({3}), f32({})});
  CHECK(lead_tensor(schema_of("where.self"), where.call) == where.call.tensors()[1]);
  const Case lookup = case_of("embedding.default", {f32({5, 2}), index_tensor({2, 2, 2}, 5)});
  CHECK(lead_tensor(schema_of("embedding.default"), lookup.call) == lookup.call.tensors()[0]);
}

TEST_CASE("plain placements line up broadcast dimensions") {
  const Case add = case_of("add.Tensor", {f32({4, 6}), f32({6})});
  const auto plain = plain_inputs(add.call);
  CHECK(std::ranges::count(plain, parse_rule("S(1), S(0) -> _").inputs) == 1);
  CHECK(std::ranges::count(plain, parse_rule("S(0), R -> _").inputs) == 1);
  CHECK(every_input(add.call, 100).size() == size_t{8} * 7);
  CHECK(every_input(add.call, 50).empty());
}

}  // namespace
}  // namespace shardcheck::testing
