#include "audit/programs.h"

#include <algorithm>
#include <set>

#include "audit/audit.h"
#include "audit/program_plans.h"
#include "kernels/builtin.h"
#include "op/binding.h"
#include "report/faults.h"
#include "support/catch.h"

using namespace shardcheck;
using namespace shardcheck::audit;

namespace {

/// Every rank computes `neg` of the whole input, but some steps make it hand back the input.
class Stepped final : public System {
 public:
  const Abilities& abilities() const override { return can; }

  std::optional<std::vector<Offer>> steps(const Case&) override {
    return std::vector<Offer>{{{"harmless"}, Offer::Stage::Before},
                              {{"broken"}, Offer::Stage::After},
                              {{"trigger"}, Offer::Stage::Ending},
                              {{"trigger twice"}, Offer::Stage::Ending}};
  }
  std::shared_ptr<Kernel> reference(const Call& call, const Context&) override {
    return op->bind(call);
  }
  Account account_of(const Counterexample&, const Context& context) override {
    return {.lines = {to_string(context.program.steps)},
            .fault = FaultClass::Gradient,
            .clauses = {"it triggers"}};
  }

  MeshKernel dispatch(const Case& placed, const Context& context, Ranks) override {
    const auto has = [&](const std::string& family) {
      return std::ranges::count(context.program.steps, family, &Program::Step::family) > 0;
    };
    const bool triggers = has("trigger") && context.part == Context::Part::Whole &&
                          std::ranges::any_of(placed.inputs, has_shard);
    return [kernel = op->bind(placed.call), is_wrong = triggers || has("broken"),
            layout = replicated(placed.mesh)](TensorList full, MeshRun& run) {
      Tensors results;
      REQUIRE(kernel->run(full, results));
      std::ranges::fill(run.outputs, is_wrong ? Tensors{full[0]} : results);
      run.labels = {{layout, full[0].shape(), full[0].dtype(), "y"}};
    };
  }

  Result audit_steps(std::string_view text) {
    Result result;
    const std::vector<Inputs> given = {{parse_layout("S(0)")}};
    audit_pinned({*op, *this}, call, Mesh{2}, given, result, parse_steps(text));
    return result;
  }

  std::shared_ptr<const Operator> op = kernels::builtin_registry().get("aten.neg.default");
  Call call = bind_positional(op->schema(), {tensor({4}, DType::Float32)});
  Abilities can{.prices = {.dispatch = 1}, .digest = "toy"};
};

}  // namespace

TEST_CASE("steps are read as they are written") {
  const std::vector<Program::Step> steps = {{"transposed", 2}, {"backward twice"}};
  CHECK(to_string(steps) == "transposed:2, backward twice");
  CHECK(parse_steps(" Transposed : 2,backward twice, ") == steps);
  CHECK(steps[1].family() == "backward");
  CHECK_THROWS_WITH(parse_steps("write:x"), ContainsSubstring("position"));
}

TEST_CASE("a program shrinks to the fewest and plainest steps") {
  const Result result = Stepped().audit_steps("harmless, trigger twice");
  REQUIRE(result.rules.size() == 1);
  CHECK(result.rules[0].kind == "wrong gradient: trigger");
  CHECK(result.rules[0].judgement.counterexample.value().program ==
        std::vector<std::string>{"trigger"});
  CHECK(note_of(result.rules[0], kShowsNote) == "y");
}

TEST_CASE("a step that is wrong by itself is not the operator's fault") {
  const Result result = Stepped().audit_steps("broken");
  CHECK(result.rules.empty());
  CHECK(result.set_aside[SetAside::OtherStep] == 1);
}

TEST_CASE("the search finds a program's fault once, with what it needs") {
  Stepped system;
  Result result;
  audit_open({*system.op, system, {.calls = 200, .meshes = {Mesh{2}}}}, result);
  std::erase_if(result.rules, [](const JudgedRule& rule) { return rule.kind.empty(); });
  REQUIRE(result.rules.size() == 1);
  CHECK(note_of(result.rules[0], kWhenNote) == "it triggers and an input is sharded");
  CHECK(result.set_aside[SetAside::OtherStep] > 0);
}

TEST_CASE("a sweep runs every combination of rows") {
  Stepped system;
  system.can.swept_calls = 1;
  const Auditor auditor{*system.op, system, {.calls = 1000, .meshes = {Mesh{2, 2}}}};
  const Vocabulary vocabulary(*system.op, {}, kCoverage);
  Sample sample(system.op->schema(), vocabulary, system.call, Mesh{2});
  for (const char* row : {"R", "S(0)", "P(sum)"}) sample.rows.push_back({{parse_layout(row)}});
  Random random(0);
  ProgramPlanner planner(auditor, vocabulary, random);
  std::set<std::string> layouts;
  for (const Plan& plan : planner.sweep({&sample, 1})) {
    layouts.insert(to_string(plan.rule));
    CHECK(to_string(plan.context.program.steps) == "trigger");
  }
  CHECK(layouts.size() == 9);
}
