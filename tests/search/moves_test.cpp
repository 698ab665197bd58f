#include <set>

#include "search/edits.h"
#include "search/fixtures.h"
#include "search/generators.h"
#include "search/traits.h"

namespace shardcheck::testing {
namespace {

std::vector<Case> variants_of(const std::string& name, const Case& start, Aspects aspects,
                              Checks checks = Checks::Everything) {
  Draw draw(1);
  Variation variation{.schema = schema_of(name),
                      .draw = draw,
                      .aspects = aspects,
                      .checks = checks,
                      .meshes = {{3}}};
  std::vector<Case> variants;
  for (int i = 0; i < 300; ++i) {
    if (auto variant = vary(start, variation)) variants.push_back(*variant);
  }
  return variants;
}

TEST_CASE("a variant is another bound call, within the limit") {
  REQUIRE(rc::check([] {
    const Operator& op = any_op();
    const Case start = *gen::calls(op);
    Draw draw = any_draw();
    Variation variation{.schema = op.schema(),
                        .draw = draw,
                        .aspects = kEverything,
                        .checks = Checks::Everything,
                        .most_elements = 50,
                        .persistence = 0.5};
    for (int i = 0; i < 20; i += 1) {
      const auto variant = vary(start, variation);
      if (!variant) continue;
      RC_ASSERT(*variant != start);
      RC_ASSERT(variant->call.args.size() == op.schema().parameters.size());
      RC_ASSERT(largest_numel(variant->call) <= std::max<int64_t>(50, largest_numel(start.call)));
    }
  }));
}

TEST_CASE("only the aspects that are named change") {
  const Case start = case_of("add.Tensor", {f32({4, 6}), f32({6}), 2}, {2}, "S(0), R");
  const auto keeps = [&](Aspects aspects, auto part) {
    const auto variants = variants_of("add.Tensor", start, aspects);
    REQUIRE(!variants.empty());
    return std::ranges::all_of(variants, [&](const Case& one) { return part(one) == part(start); });
  };
  const auto shapes = [](const Case& one) { return std::pair(shape_of(one, 0), shape_of(one, 1)); };
  const auto call = [](const Case& one) { return one.call; };
  CHECK(keeps(kDTypes | kScalars, shapes));
  CHECK(!keeps(kSizes, shapes));
  CHECK(keeps(kPlacements | kRanks, call));
  CHECK(!keeps(kPlacements, [](const Case& one) { return one.inputs; }));
  CHECK(!keeps(kRanks, [](const Case& one) { return one.mesh; }));
}

TEST_CASE("a kernel that checks nothing keeps its shapes and integers") {
  const Case start = case_of("sum.dim_IntList", {f32({4, 6}), Shape{1}});
  const auto variants =
      variants_of("sum.dim_IntList", start, kEverything & ~kRanks, Checks::Nothing);
  REQUIRE(!variants.empty());
  for (const Case& variant : variants) {
    CHECK(shape_of(variant) == Shape{4, 6});
    CHECK(*variant.call.find("dim") == Value(Shape{1}));
  }
}

TEST_CASE("each link resizes more than the one before") {
  const Case view = case_of("expand.default", {f32({4, 4}), Shape{4, 4}});
  Texts calls;
  for (const Link& link : kLinks) {
    calls.push_back(
        to_string(resized(schema_of("expand.default"), view, {0, 1, link}, 7, Checks::Shapes)
                      .value_or(Case())
                      .call));
  }
  CHECK_THAT(calls[1], ContainsSubstring("self=float32[4, 7], size=[4, 4]"));
  CHECK_THAT(calls[3], ContainsSubstring("self=float32[7, 7], size=[4, 4]"));
  CHECK_THAT(calls[4], ContainsSubstring("self=float32[7, 7], size=[7, 7]"));
}

TEST_CASE("multiples keep their ratio if the link says so") {
  const Case heads = case_of("add.Tensor", {f32({2, 5}), f32({8, 5})});
  const Link link{.tensors = Link::Tensors::SameFromFront, .multiples = true};
  CHECK(
      shape_of(
          resized(schema_of("add.Tensor"), heads, {0, 0, link}, 3, Checks::Shapes).value_or(heads),
          1) == Shape{12, 5});
}

TEST_CASE("a new dtype spares the mask, and makes the scalars whole") {
  Case fill = case_of("masked_fill.Scalar", {f32({4}), tensor({4}, DType::Bool), 2.5});
  retype(schema_of("masked_fill.Scalar"), fill.call, DType::Int32);
  CHECK(to_string(fill.call) == "self=int32[4], mask=bool[4], value=2");
}

TEST_CASE("a call meets the modes that other calls have") {
  const auto sum = [](bool keepdim) {
    return case_of("sum.dim_IntList", {f32({4}), Shape{0}, keepdim}).call;
  };
  const Call kept = sum(true);
  CHECK(in_other_modes(sum(false), std::array{&kept}) == std::vector{kept});
  CHECK(in_other_modes(kept, std::array{&kept}).empty());
}

TEST_CASE("lists with absent items are varied and described like any other") {
  const auto op = kernels::make_operator(
      {"a::f(Tensor x, Tensor?[]? xs, int?[] dims, bool?[] flags, int?[] n) -> Tensor",
       [](const Tensor& x) -> Expected<Tensor> { return x; }});
  const Vocabulary vocabulary(*op, {}, kCoverage | kCauses);
  const Value::List items = {None()};
  Case example{bind_positional(op->schema(), {f32({2, 3}), None(), items, items, items})};
  Draw draw(0);
  Variation variation{op->schema(), draw};
  std::set<Traits> seen;
  for (int i = 0; i < 2000; ++i) {
    example = vary(example, variation).value_or(example);
    seen.insert(vocabulary.traits_of(example));
  }
  CHECK(seen.size() > 100);
}

TEST_CASE("a dim that equals a size is not resized") {
  const Case sum = case_of("sum.dim_IntList", {f32({2, 3, 3}), Shape{2}});
  const auto larger =
      resized(schema_of("sum.dim_IntList"), sum, {0, 0}, 5, Checks::Shapes).value_or(Case());
  CHECK(*larger.call.find("dim") == Value(Shape{2}));
}

TEST_CASE("indices follow their dimension, but widen only for a kernel that checks them") {
  const Case lookup = case_of("embedding.default", {f32({6, 2}), index_tensor({3}, 6)});
  const auto last_index = [&](int64_t rows, Checks checks) {
    const Case changed =
        resized(schema_of("embedding.default"), lookup, {0, 0}, rows, checks).value_or(Case());
    return changed.call.tensors().at(1)->range.value_or(Range()).high;
  };
  CHECK(last_index(4, Checks::Shapes) == 3);
  CHECK(last_index(9, Checks::Shapes) == 5);
  CHECK(last_index(9, Checks::Everything) == 8);
}

TEST_CASE("fixed values are cropped and tiled to a new shape, and strides are forgotten") {
  TensorSpec matrix = TensorSpec::fixed(Tensor::of(DType::Float32, {2, 2}, {1, 2, 3, 4}));
  matrix.strides = Shape{1, 2};
  const Case before = case_of("relu.default", {matrix});
  Case after = before;
  after.call.tensors()[0]->shape = {2, 1, 2};
  REQUIRE(mend(schema_of("relu.default"), before.call, after, Checks::Shapes));
  CHECK(*after.call.tensors()[0] ==
        TensorSpec::fixed(Tensor::of(DType::Float32, {2, 1, 2}, {1, 2, 1, 2})));
}

}  // namespace
}  // namespace shardcheck::testing
