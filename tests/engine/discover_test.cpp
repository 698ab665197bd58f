#include <algorithm>

#include "engine/fixtures.h"
#include "engine/groups.h"
#include "engine/open.h"
#include "engine/shrink.h"
#include "search/generators.h"

namespace shardcheck::testing {
namespace {

using Texts = std::vector<std::string>;

bool lists(const Texts& rules, const char* rule) { return std::ranges::count(rules, rule) == 1; }

/// Within a law: a placed call of some built-in operator with up to three inputs, on one mesh axis.
std::pair<Example, Inputs> any_example() {
  const Operator& op = any_op();
  Case drawn = *gen::placements(op);
  RC_PRE(drawn.inputs.size() <= 3U);
  Value::List args;
  for (const Argument& arg : drawn.call.args) args.push_back(arg.value);
  for (Layout& layout : drawn.inputs) layout = {layout[0]};
  RC_LOG() << op.name();
  return {{op.name().c_str(), args, Mesh{std::max(drawn.mesh.size(0), 2)}}, drawn.inputs};
}

TEST_CASE("discovery's shortcuts change no verdict") {
  REQUIRE(rc::check([] {
    const Example drawn = any_example().first;
    Draw draw = any_draw();
    Settings settings{.seed = draw.bits(), .bool_partials = draw.flag()};
    const Texts quick = drawn.rules(settings);
    settings.shortcuts = false;
    RC_ASSERT(quick == drawn.rules(settings));
  }));
}

TEST_CASE("shrinking keeps the failure, and what it gives replays") {
  REQUIRE(rc::check([] {
    const auto [drawn, inputs] = any_example();
    Draw draw = any_draw();
    Rule rule{inputs};
    const Findings listed = discover(*drawn.op, drawn.call, drawn.mesh, {.trials = 1});
    RC_PRE(!listed.rules.empty());
    rule.outputs = draw.pick(listed.rules).rule.outputs;
    const Judgement judgement = drawn.judge(to_string(rule));
    RC_PRE(judgement.counterexample.has_value());
    const Counterexample found = judgement.counterexample.value_or(Counterexample{});
    const bool open = draw.flag();
    RC_LOG() << " " << to_string(rule);

    const Counterexample small = shrink(*drawn.op, found, {.open = open, .budget = 200});
    const Judgement again = replay(*drawn.op, small);
    RC_ASSERT(again.verdict == Verdict::Refuted);
    RC_ASSERT(again.counterexample.value_or(Counterexample{}).reason == found.reason);
    RC_ASSERT(open || (small.mesh == found.mesh && small.origin == found.origin));
  }));
}

TEST_CASE("an open counterexample shrinks to one element, two ranks and values of 0 and 1") {
  const auto relu = kernels::builtin_registry().get("aten.relu.default");
  for (uint64_t seed = 0; seed < 10; ++seed) {
    const Judgement judgement =
        check_open(*relu, parse_rule("P(sum) -> P(sum)"), {.seed = seed, .meshes = {Mesh({4})}});
    REQUIRE(judgement.verdict == Verdict::Refuted);
    const Counterexample found = judgement.counterexample.value_or(Counterexample{});
    CHECK(found.mesh == Mesh({2}));
    for (const Tensor& local : found.locals.at(0)) {
      CHECK(local.numel() == 1);
      CHECK(largest_magnitude(local) == 1);
    }
  }
}

TEST_CASE("shrinking stays within a range, and asks whether a smaller call is still claimed") {
  const Example relu("aten.relu.default", {tensor({6}, DType::Float32, 2, 9)});
  const Counterexample found =
      relu.judge("P(sum) -> P(sum)").counterexample.value_or(Counterexample{});
  const auto is_claimed = [](const Call& call, const Mesh&, const Rule&) {
    return numel(call.tensors()[0]->shape) >= 3;
  };
  const Counterexample small = shrink(*relu.op, found, {.open = true, .still_claimed = is_claimed});
  REQUIRE(small.expected.at(0).shape() == Shape{3});
  for (int64_t i = 0; i < 3; ++i) CHECK(Range{2, 9}.contains(small.expected[0].at(i)));
}

TEST_CASE("where gets no false rule, with bool Partials filtered or not") {
  for (const Shape& condition : {Shape{}, Shape{4}}) {
    const Example where("aten.where.self", {tensor(condition, DType::Bool), f32({4}), f32({4})});
    CHECK(where.rules() == where.rules({.bool_partials = true}));
    CHECK(discover(*where.op, where.call, where.mesh, {}).bool_partials == 3);
  }
  const TensorSpec flags = tensor({4}, DType::Bool);
  const Texts rules =
      Example("aten.logical_and.default", {flags, flags}).rules({.bool_partials = true});
  CHECK(lists(rules, "P(min), P(min) -> P(min)"));
  CHECK(lists(rules, "P(sum), R -> P(max)"));
  CHECK(!lists(rules, "P(max), P(max) -> P(max)"));
}

TEST_CASE("sizes are made local for each way to shard the output") {
  const Settings shards_only{.partials = {}};
  CHECK(Example("aten.view.default", {f32({4, 6}), Shape{2, 2, 6}}).rules(shards_only) ==
        Texts{"S(0) -> S(0)", "S(1) -> S(2)"});
  CHECK(Example("aten.expand.default", {f32({4}), Shape{6, 4}}).rules(shards_only) ==
        Texts{"R -> S(0)", "S(0) -> S(1)"});
}

TEST_CASE("discovery on a 2-D mesh keeps only the products that survive simulation") {
  const Texts rules = Example("aten.mean.dim", {f32({6, 4}), Shape{0}}, {2, 2}).rules();
  CHECK(lists(rules, "[S(0), S(1)] -> [P(avg), S(0)]"));
  CHECK(lists(rules, "[S(1), S(1)] -> [S(0), S(0)]"));
  CHECK(!lists(rules, "[S(0), S(0)] -> [P(avg), P(avg)]"));
  CHECK(!lists(rules, "[S(1), R] -> [S(0), P(avg)]"));
}

TEST_CASE("a search that runs out of budget says so, and keeps the likeliest rules") {
  const Example cat("aten.cat.default", {Value(Value::List(20, f32({2, 2})))});
  const Findings findings = discover(*cat.op, cat.call, cat.mesh, {.trials = 8, .budget = 400});
  CHECK(findings.tried <= 400);
  CHECK(findings.skipped > 0);
  for (const char* layout : {"S(1)", "P(sum)"}) {
    const Rule wanted{std::vector(20, parse_layout(layout)), {parse_layout(layout)}};
    CHECK(std::ranges::count(findings.rules, wanted, &Judgement::rule) == 1);
  }
}

TEST_CASE("groups are told apart by what decides their rules") {
  std::vector<Observation> observations;
  for (const double alpha : {1.0, 2.5, -1.0, -3.0, -0.5}) {
    const Example add("aten.add.Tensor", {f32({4}), f32({4}), alpha});
    observations.push_back({{add.call, add.mesh}, discover(*add.op, add.call, add.mesh, {})});
  }
  const std::vector<Group> groups = group_by_rules(builtin_op("aten.add.Tensor"), observations);
  REQUIRE(groups.size() == 2);
  CHECK(groups[0].traits == Texts{"alpha < 0"});
  CHECK(groups[1].traits == Texts{"alpha > 0"});
}

}  // namespace
}  // namespace shardcheck::testing
