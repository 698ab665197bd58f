#include <cmath>
#include <limits>

#include "base/random.h"
#include "report/escape.h"
#include "report/json.h"
#include "report/views.h"
#include "report/views/counterexample.h"
#include "support/catch.h"

namespace shardcheck {
namespace {

Tensor floats(const Shape& shape, const std::vector<double>& values) {
  return Tensor::of(DType::Float32, shape, values);
}

Call call_of(const Tensor& self) { return {{{"self", TensorSpec::fixed(self)}}}; }

Counterexample uneven_mean() {
  return {.call = call_of(floats({3}, {0, 0, 3})),
          .rule = parse_rule("S(0) -> P(avg)"),
          .locals = {{floats({2}, {0, 0}), floats({1}, {3})}},
          .outputs = {{floats({}, {0})}, {floats({}, {3})}},
          .expected = {floats({}, {1})},
          .actual = {floats({}, {1.5})},
          .wrong = {0},
          .message = "too large"};
}

JudgedRule judged(const std::string& rule, Verdict verdict, std::string kind = "") {
  return {.judgement = {parse_rule(rule), verdict}, .kind = std::move(kind)};
}

Report audit_of(std::vector<JudgedRule> rules) {
  return {.command = "audit",
          .results = {{.op = "aten.mean.default", .open = true, .rules = std::move(rules)}}};
}

TEST_CASE("every field of a report survives its JSON") {
  JudgedRule fault = judged("S(0) -> P(avg)", Verdict::Refuted, "uneven shards");
  fault.judgement.trials = 7;
  fault.judgement.counterexample = uneven_mean();
  fault.expect = Verdict::Holds;
  fault.confirmed = false;
  fault.script = "print(\"\\\")\n";
  fault.notes = {{"layer", "rule"}};
  const JudgedRule general{.judgement = {.message = "too few"}, .general = "S(d) -> S(d) if d > 0"};
  const Result result{.id = "mean",
                      .op = "aten.mean.default",
                      .call = Call{{{"dim", Value::List{1, -0.0, "x", None(), true}}}},
                      .mesh = Mesh{2, 3},
                      .open = true,
                      .calls = 9,
                      .traits = {{"self.ndim", "1"}},
                      .rules = {fault, general},
                      .missing = {judged("P(sum) -> P(sum)", Verdict::Holds)},
                      .shape_only = {1},
                      .tried = 5,
                      .skipped = 4,
                      .bool_partials = 3,
                      .notes = {{"source", "samples"}},
                      .job = 2};
  const Report report{"audit", "torch", {{"torch", "2"}}, INT64_MAX, 0.5,
                      "abc",   6,       {3, 4},           true,      {result}};

  const Report read = parse_report(to_json(report), "");
  CHECK(to_json(read) == to_json(report));
  CHECK(to_html(read) == to_html(report));
  CHECK(to_text(read, {.verbose = true}) == to_text(report, {.verbose = true}));
  CHECK(std::tie(read.seed, read.run, read.jobs, read.part) ==
        std::tie(report.seed, report.run, report.jobs, report.part));
  CHECK(read.results.at(0).job == 2);
  CHECK(read.results.at(0).call == result.call);
}

TEST_CASE("tensors of every dtype survive JSON bit for bit") {
  Random random(1);
  const std::vector<double> special = {NAN, INFINITY, -INFINITY, -0.0, 0x1p-1074, 0.1, 1e15, 1e16};
  for (int code = 0; code <= static_cast<int>(DType::Complex128); ++code) {
    Tensor tensor(static_cast<DType>(code), {8, 25});
    for (Cell& cell : tensor.data<Cell>()) {
      cell.integer = static_cast<int64_t>(random.bits());
      if (is_inexact(tensor.dtype()) && random.one_in(2)) cell.real = random.pick(special);
    }
    tensor.narrow();
    if (tensor.dtype() == DType::Bool) tensor.data<int64_t>()[0] = 255;
    const Tensor read = *parse_args(to_json(call_of(tensor)), "").tensors().at(0)->values;
    REQUIRE(read == tensor);
    for (int64_t i = 0; i < tensor.cell_count(); ++i) {
      if (std::isnan(tensor.at(i))) continue;
      REQUIRE(read.data<Cell>()[i].integer == tensor.data<Cell>()[i].integer);
    }
  }
}

TEST_CASE("a job survives its JSON") {
  const Counterexample example = uneven_mean();
  const Settings settings{.seed = 3,
                          .trials = 4,
                          .tolerance = {.relative = 0.5},
                          .partials = {Reduction::Product},
                          .bool_partials = true,
                          .rewrites = true,
                          .budget = 5,
                          .shortcuts = false,
                          .calls = 6,
                          .meshes = {Mesh{2, 2}},
                          .dtypes = {DType::Int8}};
  const Job job{.kind = "replay",
                .id = "id",
                .op = "aten.mean.default",
                .call = example.call,
                .mesh = example.mesh,
                .claims = {{example.rule, Verdict::Refuted}},
                .general_rules = {"S(d) -> S(d)"},
                .expect = Verdict::Refuted,
                .locals = example.locals,
                .options = {{"a", "b"}},
                .notes = {{"c", "d"}},
                .settings = settings};
  const Job read = parse_job(to_json(job), "");
  CHECK(to_json(read) == to_json(job));
  CHECK(read.settings == settings);
  CHECK(read.options == job.options);
  CHECK(read.claims.at(0).expect == Verdict::Refuted);
  CHECK(read.locals == example.locals);
  CHECK(parse_job(case_to_json(job.op, example), "").locals == example.locals);
}

TEST_CASE("an open operator's finding is known by its kind, whatever its rule") {
  const Report before = audit_of({judged("S(0) -> P(avg)", Verdict::Refuted, "uneven"),
                                  judged("S(0) -> S(0)", Verdict::Refuted, "empty dims")});
  const Report after = audit_of({judged("S(1) -> P(avg)", Verdict::Refuted, "uneven"),
                                 judged("S(0) -> P(avg)", Verdict::Refuted, "cast")});
  const Comparison comparison = compare(before, after);
  const auto only_kind = [](const std::vector<Finding>& findings) {
    REQUIRE(findings.size() == 1);
    return findings[0].rule->kind;
  };
  CHECK(only_kind(comparison.known) == "uneven");
  CHECK(only_kind(comparison.added) == "cast");
  CHECK(only_kind(comparison.fixed) == "empty dims");
}

TEST_CASE("a cause that breaks one more rule is new") {
  const auto breaking = [](std::vector<std::string> fails, std::vector<std::string> may_fail = {}) {
    JudgedRule finding = judged("S(0) -> S(0)", Verdict::Refuted, "wrong values: S -> S");
    finding.fails = std::move(fails);
    finding.may_fail = std::move(may_fail);
    return parse_report(to_json(audit_of({finding})), "");
  };
  const Report both = breaking({"S(0) -> S(0)", "S(2) -> S(2)"});
  const Report one = breaking({"S(0) -> S(0)"});
  CHECK(compare(one, both).added.size() == 1);
  CHECK(compare(both, one).added.empty());
  CHECK(compare(both, one).fixed.empty());
  CHECK(compare(breaking({"S(0) -> S(0)"}, {"S(2) -> S(2)"}), both).added.empty());
  // The first release names no rules.
  CHECK(compare(breaking({}), both).added.empty());
}

TEST_CASE("a cause is known only within the condition that the baseline has") {
  const auto seen = [](std::vector<std::string> condition, std::vector<std::string> facts) {
    JudgedRule finding = judged("S(0) -> S(0)", Verdict::Refuted, "wrong values: S -> S");
    finding.fails = {"S(0) -> S(0)"};
    finding.facts = std::move(facts);
    finding.condition = std::move(condition);
    return parse_report(to_json(audit_of({finding})), "");
  };
  const Report narrow = seen({"a", "not b"}, {"a", "not b"});
  CHECK(compare(narrow, seen({}, {"a", "not b"})).added.empty());
  CHECK(compare(narrow, seen({"a"}, {"a"})).added.size() == 1);
  CHECK(compare(seen({}, {}), narrow).added.empty());
}

TEST_CASE("a baseline without fingerprints excuses what it missed in the same PyTorch") {
  Report before = audit_of({});
  Report after = audit_of({judged("S(0) -> S(0)", Verdict::Refuted, "wrong values: S -> S")});
  before.versions = after.versions = {{"torch", "2.14.1"}};
  after.results[0].fingerprint = "0123";
  CHECK(compare(before, after).latent.size() == 1);
  Report old_fault = after;
  old_fault.results[0].fingerprint.clear();
  Report missed = after;
  missed.results[0].rules.clear();
  CHECK(compare(old_fault, missed).unchecked.size() == 1);
  Report crashed = before;
  crashed.results[0].error = "killed";
  CHECK(compare(missed, crashed).added.size() == 1);
  CHECK(compare(crashed, after).added.size() == 1);
  before.versions["torch"] = "2.14.0";
  CHECK(compare(before, after).added.size() == 1);
  before.versions = after.versions;
  after.results[0].fingerprint = kUsersCode;
  CHECK(compare(before, after).added.size() == 1);
}

TEST_CASE("a finding that gets worse is new, and one that is no longer judged is not fixed") {
  const Report unjudged = audit_of({judged("R -> R", Verdict::Inconclusive)});
  const Report refuted = audit_of({judged("R -> R", Verdict::Refuted)});
  Report crashed = audit_of({});
  crashed.results[0].error = "killed";
  CHECK(compare(unjudged, refuted).added.size() == 1);
  CHECK(compare(refuted, unjudged).fixed.empty());
  CHECK(compare(refuted, crashed).fixed.empty());
  CHECK(compare(refuted, crashed).unchecked.size() == 1);
}

TEST_CASE("a tensor is printed on one line") {
  CHECK(views::format_tensor(floats({2, 2}, {0.1, -NAN, 2, -INFINITY})) ==
        "[[0.1, nan], [2, -inf]]");
  CHECK(views::format_tensor(Tensor::of(DType::Bool, {}, {1})) == "True");
  CHECK(views::format_tensor(Tensor::of(DType::Complex64, {1}, {1, -2})) == "[1-2j]");
  CHECK(views::format_tensor(Tensor::zeros(DType::Int8, {0, 3})) == "empty int8[0, 3]");
  Tensor large = Tensor::zeros(DType::Int64, {50, 40});
  large.set(42, 7);
  CHECK(views::format_tensor(large) == "int64[50, 40] of 0, but [1, 2] = 7");
}

TEST_CASE("escaping keeps what is printable, and spells out the rest") {
  CHECK(escape_terminal("\u00e9\u2192\U0001F600 \x1b\xff\xc0\xaf") ==
        "\u00e9\u2192\U0001F600 \\x1b\\xff\\xc0\\xaf");
  CHECK(escape_markup("<a b=\"&\">\n") == "&lt;a b=&quot;&amp;&quot;&gt;\n");
  CHECK(markdown_code("a|`b") == "`` a\\|`b ``");
  CHECK(escape_shell("out/r.json") == "out/r.json");
  CHECK(escape_shell("it's $(x)") == R"('it'\''s $(x)')");
}

}  // namespace
}  // namespace shardcheck
