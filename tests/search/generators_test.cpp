#include "search/generators.h"

#include "search/fixtures.h"
#include "search/probe.h"

namespace shardcheck::testing {
namespace {

TEST_CASE("a drawn split is one that the kernel takes, and so are its shrinks") {
  REQUIRE(rc::check([] {
    const Operator& op = any_op();
    const auto drawn = gen::splits(op)(rc::Random(any_draw().bits()), rc::kNominalSize);
    const auto is_taken = [&](const Case& split) {
      Tensors results;
      const auto inputs = full_inputs(split);
      return suits(split.call, split.inputs) && inputs &&
             op.bind(split.call)->run(*inputs, results);
    };
    RC_ASSERT(is_taken(drawn.value()));
    auto shrinks = rc::seq::take(20, drawn.shrinks());
    while (const auto smaller = shrinks.next()) RC_ASSERT(is_taken(smaller->value()));
  }));
}

TEST_CASE("a broken law shrinks to a small case") {
  const Operator& relu = builtin_op("aten.relu.default");
  const auto breaks = [](const Case& split) {
    const Tensors& shares = split.shares[0];
    for (int64_t i = 0; i < shares[0].numel(); ++i) {
      if (shares.front().at(i) * shares.back().at(i) < 0) return true;
    }
    return false;
  };
  int broken = 0;
  for (uint64_t seed = 0; seed < 20; ++seed) {
    const auto drawn =
        gen::splits(relu, {parse_layout("P(sum)")})(rc::Random(seed), rc::kNominalSize);
    if (!breaks(drawn.value())) continue;
    ++broken;
    const Case least = rc::shrinkable::findLocalMin(drawn, breaks).first;
    CAPTURE(least);
    CHECK(numel(shape_of(least)) == 1);
    CHECK(least.mesh == Mesh{2});
    CHECK(least.shares[0][0].at(0) * least.shares[0][1].at(0) == -1);
  }
  CHECK(broken > 10);
}

TEST_CASE("a mesh shrinks to two ranks or one") {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    const auto drawn = gen::meshes()(rc::Random(seed), rc::kNominalSize);
    CHECK(rc::shrinkable::findLocalMin(drawn, [](const Mesh&) { return true; }).first.ranks() <= 2);
  }
}

TEST_CASE("draws have the dtypes that are asked for, and end if there are none") {
  const std::vector bytes = {DType::UInt8};
  const CaseSource sums = gen::draws(gen::calls(builtin_op("aten.sum.default"), bytes), 0, 5);
  for (int count = 0; count < 10; ++count) {
    CHECK(sums().value().call.tensors()[0]->dtype == DType::UInt8);
  }
  CHECK(!gen::draws(gen::calls(builtin_op("aten._softmax.default"), bytes), 0, 5)());
}

}  // namespace
}  // namespace shardcheck::testing
