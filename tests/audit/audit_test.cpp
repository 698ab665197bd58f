#include "audit/audit.h"

#include <algorithm>

#include "audit/causes.h"
#include "audit/claims.h"
#include "kernels/builtin.h"
#include "op/binding.h"
#include "report/audit_summary.h"
#include "report/faults.h"
#include "support/catch.h"

using namespace shardcheck;
using namespace shardcheck::audit;

namespace {

std::vector<Rule> parse_rules(const std::vector<std::string>& texts) {
  std::vector<Rule> rules;
  rules.reserve(texts.size());
  for (const std::string& text : texts) rules.push_back(parse_rule(text));
  return rules;
}

/// A system for unary operators that runs the kernel on each rank and labels the result by `rows`.
class Toy final : public System {
 public:
  Toy(const std::string& name, const std::vector<std::string>& rows)
      : op(kernels::builtin_registry().get(name)), claimed(parse_rules(rows)), listed(claimed) {
    claimed.push_back(parse_rule("R -> R"));
  }

  const Abilities& abilities() const override { return can; }
  std::vector<Rule> table(const Call&) override { return listed; }
  Account account_of(const Counterexample&, const Context&) override {
    return {.script = "script", .decider = "rows, toy.py:1"};
  }

  Answer ask(const Case& placed) override {
    const auto rule = std::ranges::find(claimed, placed.inputs, &Rule::inputs);
    if (rule == claimed.end() && moves_into) return {Answer::Kind::Rule, *moves_into};
    if (rule == claimed.end()) return {.message = "refused"};
    return {Answer::Kind::Rule, *rule};
  }

  MeshKernel dispatch(const Case& placed, const Context&, Ranks) override {
    const Operator& run = mistaken_for ? *mistaken_for : *op;
    return Run{run.bind(placed.call), ask(placed), gathers};
  }

  Result audit_call(DType dtype, const std::vector<Inputs>& given = {}) {
    Result result;
    audit_pinned({.op = *op, .system = *this, .confirms = true}, call_on(dtype), Mesh{2}, given,
                 result);
    return result;
  }
  Call call_on(DType dtype) const { return bind_positional(op->schema(), {tensor({4}, dtype)}); }

  std::shared_ptr<const Operator> op;
  std::vector<Rule> claimed;
  std::vector<Rule> listed;
  Abilities can{.rules = Abilities::Rules::Listed,
                .prices = {.query = 1, .dispatch = 0.5, .trial = 0.3},
                .digest = "toy"};
  /// Whether dispatch ignores the rules, and computes the full result everywhere.
  bool gathers = false;
  /// The rule that it applies to inputs which it does not claim.
  std::optional<Rule> moves_into;
  /// The operator that dispatch runs in this one's place.
  std::shared_ptr<const Operator> mistaken_for;

 private:
  struct Run {
    void operator()(TensorList full, MeshRun& run) const {
      Tensors whole;
      if (answer.kind != Answer::Kind::Rule || !kernel->run(full, whole)) {
        return run.raise(0, "refused");
      }
      for (size_t rank = 0; rank < run.inputs.size(); ++rank) {
        REQUIRE(kernel->run(gathers ? full : run.inputs[rank], run.outputs[rank]));
      }
      const Layout layout = gathers ? parse_layout("R") : *answer.rule.outputs[0];
      run.labels = {{layout, whole[0].shape(), whole[0].dtype()}};
    }

    std::shared_ptr<Kernel> kernel;
    Answer answer;
    bool gathers;
  };
};

/// The least that a system must offer.
class OnlyRuns final : public System {
 public:
  explicit OnlyRuns(Toy& toy) : toy_(toy) {}

  const Abilities& abilities() const override { return can_; }
  MeshKernel dispatch(const Case& placed, const Context& context, Ranks ranks) override {
    return toy_.dispatch(placed, context, ranks);
  }
  Account account_of(const Counterexample&, const Context&) override { return {}; }

 private:
  Toy& toy_;
  Abilities can_{.prices = {.dispatch = 1}, .digest = "toy"};
};

using Texts = std::vector<std::string>;

Texts with_verdict(const Result& result, Verdict verdict) {
  Texts texts;
  for (const JudgedRule& rule : result.rules) {
    if (rule.judgement.verdict == verdict) texts.push_back(rule.text());
  }
  return texts;
}

}  // namespace

TEST_CASE("only the wrong rule of a call is refuted") {
  Toy toy("aten.relu.default", {"S(0) -> S(0)", "P(sum) -> P(sum)"});
  const Result result = toy.audit_call(DType::Float32);
  CHECK(with_verdict(result, Verdict::Holds) == Texts{"R -> R", "S(0) -> S(0)"});
  REQUIRE(with_verdict(result, Verdict::Refuted) == Texts{"P(sum) -> P(sum)"});
  CHECK(result.rules.back().kind == "wrong values: P(sum) -> P(sum)");
  CHECK(result.rules.back().confirmed == true);
}

TEST_CASE("a row of the table that the system does not claim is no finding") {
  Toy toy("aten.relu.default", {"S(0) -> S(0)"});
  toy.listed.push_back(parse_rule("P(sum) -> P(sum)"));
  Result result;
  audit_open({*toy.op, toy, {.meshes = {Mesh{2}}}}, result);
  CHECK(with_verdict(result, Verdict::Refuted).empty());
  CHECK(with_verdict(result, Verdict::Holds) == Texts{"R -> R", "S(0) -> S(0)"});
}

TEST_CASE("a wrong claim on which dispatch is right is no finding") {
  Toy toy("aten.relu.default", {"P(sum) -> P(sum)"});
  toy.gathers = true;
  const Result result = toy.audit_call(DType::Float32);
  CHECK(with_verdict(result, Verdict::Refuted).empty());
  CHECK(with_verdict(result, Verdict::Holds) == Texts{"R -> R", "P(sum) -> R"});
}

TEST_CASE("a refusal is no finding") {
  Toy toy("aten.relu.default", {});
  const Result result = toy.audit_call(DType::Float32, {{parse_layout("P(sum)")}});
  CHECK(result.rules.empty());
  CHECK(result.error == "refused");
}

TEST_CASE("the search finds the dtype for which a rule fails") {
  Toy toy("aten.neg.default", {"P(max) -> P(min)"});
  CHECK(with_verdict(toy.audit_call(DType::Float32), Verdict::Refuted).empty());
  Result result;
  audit_open({*toy.op, toy, {.calls = 200, .meshes = {Mesh{2}}}}, result);
  CHECK(std::ranges::any_of(result.rules, [](const JudgedRule& rule) {
    return rule.notes.contains(kWhenNote) && rule.notes.at(kWhenNote) == "self is uint8";
  }));
}

TEST_CASE("a rule that fails on some calls is not listed because it met only the others") {
  const Texts rows = {"S(0) -> P(avg)", "S(1) -> P(avg)", "S(2) -> P(avg)", "S(3) -> P(avg)"};
  Toy toy("aten.mean.default", rows);
  for (uint64_t seed = 0; seed < 20; ++seed) {
    Result result;
    audit_open({*toy.op, toy, {.seed = seed, .calls = 24, .meshes = {Mesh{2}}}}, result);
    CAPTURE(seed);
    CHECK(with_verdict(result, Verdict::Holds) == Texts{"R -> R"});
  }
}

TEST_CASE("each row of the table gets a verdict on the least budget") {
  Texts rows = {"S(0) -> S(0)", "S(1) -> S(1)", "S(2) -> S(2)"};
  for (const char* kind : {"P(sum)", "P(avg)", "P(min)", "P(max)", "P(product)"}) {
    rows.push_back(std::string(kind) + " -> " + kind);
  }
  Toy toy("aten.relu.default", rows);
  Result result;
  audit_open({*toy.op, toy, {.calls = 1, .meshes = {Mesh{2}}}}, result);
  CHECK(with_verdict(result, Verdict::Holds).size() == 6);
  CHECK(with_verdict(result, Verdict::Refuted).size() == 3);
}

TEST_CASE("a user's rule that is left without a verdict is inconclusive") {
  Toy toy("aten.relu.default", {"P(sum) -> P(sum)"});
  toy.gathers = true;
  const auto left_open = [&] {
    Result result;
    audit_open({*toy.op, toy, {.calls = 1, .meshes = {Mesh{2}}}}, result);
    return with_verdict(result, Verdict::Inconclusive);
  };
  CHECK(left_open().empty());
  toy.can.digest.clear();
  CHECK(left_open() == Texts{"P(sum) -> P(sum)"});
}

TEST_CASE("no rule holds where dispatch is wrong whatever the placements") {
  Toy toy("aten.relu.default", {"S(0) -> S(0)", "S(2) -> S(2)", "P(max) -> P(max)"});
  toy.mistaken_for = kernels::builtin_registry().get("aten.abs.default");
  CHECK(with_verdict(toy.audit_call(DType::Float32), Verdict::Holds).empty());
  Result result;
  audit_open({*toy.op, toy, {.calls = 64, .meshes = {Mesh{2}}}}, result);
  CHECK(with_verdict(result, Verdict::Holds).empty());
  CHECK(std::ranges::any_of(result.rules, [](const JudgedRule& rule) {
    return rule.notes.contains(kCoversNote) &&
           rule.notes.at(kCoversNote).find("S(2) -> S(2)") != std::string::npos;
  }));
}

TEST_CASE("missing rules are those that hold and are not claimed") {
  Toy toy("aten.relu.default", {"S(0) -> S(0)", "P(max) -> P(max)"});
  const auto missing = missing_rules({*toy.op, toy}, toy.call_on(DType::Float32), Mesh{2});
  REQUIRE(missing.size() == 1);
  CHECK(missing[0].text() == "P(min) -> P(min)");
}

TEST_CASE("one cause does not hide another of the same rule") {
  const auto op = kernels::builtin_registry().get("aten.sum.default");
  const Vocabulary vocabulary(*op, {}, kCauses);
  std::vector<Attempt> attempts;
  const auto add = [&](DType self, const Value& dtype, bool fails) {
    const Call call = bind_positional(op->schema(), {tensor({4}, self), dtype});
    attempts.push_back({{"P(sum) -> P(sum)"}, vocabulary.traits_of({call})});
    if (fails) attempts.back().failure.emplace();
  };
  for (int i = 0; i < 20; ++i) {
    for (const DType self : {DType::Float32, DType::Int64, DType::Complex64})
      add(self, None(), false);
    add(DType::Int64, DType::Int64, false);
    add(DType::Bool, None(), true);
    add(DType::Float32, DType::Int64, true);
  }
  std::vector<Texts> conditions;
  Unexplained unexplained(vocabulary, attempts);
  SetAsideCounts set_aside;
  while (const Attempt* failed = unexplained.next(set_aside)) {
    const Traits condition =
        unexplained.condition_of(*failed, Traits(vocabulary.size()), failed->traits);
    unexplained.account_for(*failed, condition);
    conditions.push_back(vocabulary.texts(condition));
  }
  CHECK(conditions == std::vector<Texts>{{"self is bool"}, {"dtype is not None", "self is float"}});
}

TEST_CASE("a system that can only be run is audited all the same") {
  Toy toy("aten.relu.default", {"S(0) -> S(0)", "P(sum) -> P(sum)"});
  OnlyRuns system(toy);
  Result result;
  audit_open({*toy.op, system, {.meshes = {Mesh{2}}}}, result);
  CHECK(with_verdict(result, Verdict::Refuted) == Texts{"P(sum) -> P(sum)"});
}

TEST_CASE("a finding says when it happens, and who decides") {
  Toy toy("aten.relu.default", {"P(sum) -> P(sum)"});
  const JudgedRule finding = toy.audit_call(DType::Float32).rules.back();
  CHECK(note_of(finding, kWhenNote) == "the inputs are P(sum)");
  CHECK(note_of(finding, kDeciderNote) == "rows, toy.py:1");
}

TEST_CASE("a wrong rule that the given inputs are moved into is no finding of theirs") {
  Toy toy("aten.relu.default", {"P(sum) -> P(sum)"});
  toy.moves_into = parse_rule("P(sum) -> P(sum)");
  toy.gathers = true;
  const Result result = toy.audit_call(DType::Float32, {{parse_layout("S(0)")}});
  CHECK(with_verdict(result, Verdict::Holds) == Texts{"S(0) -> R"});
  CHECK(result.set_aside[SetAside::NotMet] == 1);
}

TEST_CASE("the summary has an entry for each cause, ordinary ones first, within its limit") {
  Toy toy("aten.relu.default", {"P(sum) -> P(sum)"});
  const Result found = toy.audit_call(DType::Float32);
  Report report{.command = "audit"};
  const auto add = [&](const std::string& op, const std::string& decider, int oddities) {
    Result& result = report.results.emplace_back(found);
    result.op = op;
    result.rules.back().notes[kDeciderNote] = decider;
    result.rules.back().oddities = oddities;
  };
  report.results.push_back({.op = "aten.nonzero.default", .error = "no luck"});
  add("aten.__lshift__.Scalar", "shifts, a.py:1", 1);
  for (const char* op : {"aten.relu.default", "aten._foreach_relu_.default", "aten.gelu.default"})
    add(op, "rows, b.py:2", 0);
  const std::string text = audit_summary(report, {});
  CHECK_THAT(text, ContainsSubstring("- `relu`, `gelu`: wrong values when `the inputs are P(sum)` "
                                     "(`rows, b.py:2`)"));
  CHECK_THAT(text, ContainsSubstring("confirmed on gloo"));
  CHECK(text.find("`relu`") < text.find("`__lshift__.Scalar`"));
  CHECK(text.find("`__lshift__.Scalar`") < text.find("no luck"));

  const std::string brief = audit_summary(report, {}, text.size() - 100);
  CHECK(brief.size() <= text.size() - 100);
  CHECK_THAT(brief, ContainsSubstring("`gelu`"));

  for (int i = 0; i < 400; ++i)
    add("aten.op" + std::to_string(i) + ".default", std::to_string(i), 1);
  const std::string crowded = audit_summary(report, {});
  CHECK(std::ranges::count(crowded, '\n') <= 150);
  CHECK_THAT(crowded, ContainsSubstring("`gelu`") && ContainsSubstring("no luck"));
  CHECK_THAT(audit_summary(report, {.verbose = true}), ContainsSubstring("`op399`"));
}

TEST_CASE("a crowded summary folds an operator's further cases, but not its programs") {
  Toy toy("aten.relu.default", {"P(sum) -> P(sum)"});
  const Result found = toy.audit_call(DType::Float32);
  Report report{.command = "audit"};
  const auto add = [&](const std::string& op, const std::string& when, bool is_program = false) {
    Result& result = report.results.emplace_back(found);
    result.op = op;
    JudgedRule& rule = result.rules.back();
    rule.condition = {when};
    rule.notes[kWhenNote] = when;
    if (is_program) rule.notes[kShowsNote] = when;
  };
  for (int i = 0; i < 200; ++i) add("aten._foreach_relu_.default", "x == " + std::to_string(i));
  add("aten.view.dtype", "written", true);
  add("aten.view.dtype", "saved", true);
  for (const char* op : {"aten.gelu.default", "aten.silu.default"}) {
    add(op, "widespread");
    report.results.push_back({.op = op, .error = std::string(op) + " has no rule"});
  }
  const std::string text = audit_summary(report, {});
  CHECK_THAT(text, ContainsSubstring("`_foreach_relu_`: wrong values when `x == 0`, and 199 more"));
  CHECK_THAT(text, ContainsSubstring("`view.dtype`: wrong values when `written`") &&
                       ContainsSubstring("`view.dtype`: wrong values when `saved`"));
  CHECK(text.find("widespread") < text.find("_foreach_relu_"));
  CHECK_THAT(text, ContainsSubstring("`aten.silu.default`: `... has no rule`"));
}
