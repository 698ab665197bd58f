#include <fmt/format.h>

#include <climits>

#include "report/json.h"
#include "report/json/read.h"

namespace shardcheck {
namespace {

using json::each;
using json::Node;
using json::read_count;
using json::read_flag;
using json::read_notes;
using json::read_string;
using json::read_tensor;

size_t read_index(const Node& node) { return static_cast<size_t>(read_count(node)); }
int read_int(const Node& node) { return static_cast<int>(node.integer(0, INT_MAX)); }

Reason read_reason(const Node& node) {
  for (const auto reason : {Reason::Values, Reason::Shape, Reason::Layout, Reason::Error}) {
    if (node.text() == name_of(reason)) return reason;
  }
  node.fail("values, shape, layout or error");
}

std::optional<Tensor> read_actual(const Node& node) {
  return node.is_null() ? std::nullopt : std::optional(read_tensor(node));
}

Counterexample read_counterexample(const Node& node) {
  Counterexample example{.call = node.get("args", json::read_call),
                         .mesh = node.get("mesh", json::read_mesh),
                         .rule = node.get("rule", json::read_rule)};
  for (const TensorSpec* tensor : example.call.tensors()) {
    if (!tensor->values) throw InputError("args: a tensor lacks its 'values'");
  }
  example.locals = node.get("locals", [&](const Node& locals) {
    return json::read_locals(locals, example.call, example.mesh, example.rule);
  });
  node.update(example.reason, "reason", read_reason);
  node.update(example.outputs, "outputs", each(each(read_tensor)));
  node.update(example.expected, "expected", each(read_tensor));
  node.update(example.actual, "actual", each(read_actual));
  node.update(example.output, "output", read_index);
  node.update(example.wrong, "wrong", each(read_count));
  node.update(example.message, "message", read_string);
  return example;
}

SetAsideCounts read_set_aside(const Node& node) {
  SetAsideCounts counts;
  for (size_t i = 0; i < kSetAsideNames.size(); ++i) {
    node.update(counts.counts.at(i), kSetAsideNames.at(i).key, read_count);
  }
  return counts;
}

JudgedRule read_judged_rule(const Node& node) {
  JudgedRule rule;
  Judgement& judgement = rule.judgement;
  bool general = false;
  node.update(general, "general", read_flag);
  if (general) {
    rule.general = node.get("rule", read_string);
  } else {
    judgement.rule = node.get("rule", json::read_rule);
  }
  judgement.verdict = node.get("verdict", json::read_verdict);
  node.update(judgement.trials, "trials", read_int);
  node.update(judgement.set_aside, "set_aside", read_set_aside);
  node.update(judgement.message, "message", read_string);
  node.update(judgement.counterexample, "counterexample", read_counterexample);
  if (const Node* example = node.find("counterexample")) {
    example->update(rule.confirmed, "confirmed", read_flag);
  }
  node.update(rule.explained, "explained", read_flag);
  node.update(rule.expect, "expect", json::read_verdict);
  node.update(rule.kind, "kind", read_string);
  node.update(rule.fails, "fails", each(read_string));
  node.update(rule.may_fail, "may_fail", each(read_string));
  node.update(rule.facts, "facts", each(read_string));
  node.update(rule.script, "script", read_string);
  node.update(rule.notes, "notes", read_notes);
  return rule;
}

Trait read_trait(const Node& node) {
  return {node.get("name", read_string), node.get("value", read_string)};
}

Result read_result(const Node& node) {
  Result result{.op = node.get("op", read_string)};
  node.update(result.id, "id", json::read_id);
  if (result.id == result.op) result.id.clear();
  node.update(result.call, "args", json::read_call);
  node.update(result.mesh, "mesh", json::read_mesh);
  node.update(result.open, "open", read_flag);
  node.update(result.calls, "calls", read_count);
  node.update(result.traits, "traits", each(read_trait));
  node.update(result.rules, "rules", each(read_judged_rule));
  if (const Node* general = node.find("general_rules")) {
    std::ranges::move(each(read_judged_rule)(*general), std::back_inserter(result.rules));
  }
  node.update(result.missing, "missing", each(read_judged_rule));
  node.update(result.error, "error", read_string);
  node.update(result.shape_only, "shape_only", each(read_index));
  node.update(result.tried, "tried", read_count);
  node.update(result.skipped, "skipped", read_count);
  if (const Node* filtered = node.find("filtered")) {
    filtered->update(result.bool_partials, "bool_partial", read_count);
  }
  node.update(result.set_aside, "set_aside", read_set_aside);
  node.update(result.notes, "notes", read_notes);
  node.update(result.fingerprint, "fingerprint", read_string);
  node.update(result.job, "job", read_count);
  return result;
}

std::vector<Result> read_results(const Node& node) {
  std::vector<Result> results;
  results.reserve(node.items().size());
  for (const Node& item : node.items()) {
    const std::string where = fmt::format("entry {}", results.size() + 1);
    results.push_back(within(where, [&] { return read_result(item); }));
  }
  return results;
}

Part read_part(const Node& node) {
  const Part part{node.get("index", read_int), node.get("count", read_int)};
  if (part.index < 1 || part.index > part.count) throw InputError("expected 1 <= index <= count");
  return part;
}

Report read_report(const Node& node) {
  if (!node.is<Node::Object>() || node.find("results") == nullptr) {
    throw InputError("not a report: expected an object with 'format' and 'results'");
  }
  if (const int64_t format = node.get("format", read_count); format != kReportFormat) {
    throw InputError(fmt::format("the report has format {}, and this release reads format {}",
                                 format, kReportFormat));
  }
  Report report;
  node.update(report.command, "command", read_string);
  node.update(report.kernels, "kernels", read_string);
  node.update(report.versions, "versions", read_notes);
  node.update(report.seed, "seed", read_count);
  node.update(report.seconds, "seconds", [](const Node& seconds) { return seconds.number(); });
  node.update(report.run, "run", read_string);
  node.update(report.jobs, "jobs", read_count);
  node.update(report.part, "part", read_part);
  node.update(report.interrupted, "interrupted", read_flag);
  report.results = node.get("results", read_results);
  return report;
}

}  // namespace

Report parse_report(std::string_view text, std::string_view source) {
  return within(source, [&] { return read_report(json::parse(text)); });
}

std::vector<Result> parse_results(std::string_view text, std::string_view source) {
  return within(source, [&] { return read_results(json::parse(text)); });
}

}  // namespace shardcheck
