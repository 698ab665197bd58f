#include "search/scale.h"

#include "search/fixtures.h"
#include "search/probe.h"

namespace shardcheck::testing {
namespace {

/// The first small form of a call that the kernel takes.
std::string smallest(const std::string& name, Value::List args, const Mesh& mesh = {2}) {
  std::string found;
  scale_down(
      schema_of(name), case_of(name, std::move(args), mesh), 1000,
      [&](const Case& small, const SizeMap&) {
        if (largest_numel(small.call) < 1000 && results_of(builtin_op("aten." + name), small.call))
          found = to_string(small.call);
        return !found.empty();
      });
  return found;
}

TEST_CASE("small sizes are as equal, as ordered and as divisible as the large ones") {
  CHECK(smallest("relu.default", {f32({4096, 1, 50257, 4096})}) == "self=float32[2, 1, 3, 2]");
  CHECK(smallest("relu.default", {f32({4096, 770})}, {4}) == "self=float32[8, 6]");
}

TEST_CASE("sums that the kernel insists on stay") {
  CHECK(smallest("split_with_sizes.default", {f32({5120}), Shape{4096, 1024}}) ==
        "self=float32[6], split_sizes=[4, 2], dim=0");
}

TEST_CASE("the search ends after so many maps") {
  int offered = 0;
  CHECK(!scale_down(schema_of("relu.default"), case_of("relu.default", {f32({100, 200})}), 5,
                    [&](const Case&, const SizeMap&) { return ++offered < 0; }));
  CHECK(offered == 5);
}

TEST_CASE("a probe tells a rejected call from one that only some values break") {
  const Operator& divide = builtin_op("aten.remainder.Tensor");
  const TensorSpec integers = tensor({4}, DType::Int64);
  const Call call = bind_positional(divide.schema(), {integers, integers});
  CHECK(!probe(divide, call));
  CHECK(results_of(divide, call));
  CHECK(!results_of(divide, bind_positional(divide.schema(), {f32({4}), f32({3})})));
}

TEST_CASE("settling finds the positions that the kernel takes") {
  const Case lookup =
      case_of("embedding.default", {f32({7, 2}), TensorSpec{{3}, DType::Int64, kPositions}});
  const Expected<Call> settled = settle(builtin_op("aten.embedding.default"), lookup.call, 100);
  REQUIRE(settled);
  CHECK(settled->tensors()[1]->range == Range{0, 6});
}

}  // namespace
}  // namespace shardcheck::testing
