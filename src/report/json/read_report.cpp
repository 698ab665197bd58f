#include <fmt/format.h>

#include <climits>

#include "report/json.h"
#include "report/json/read.h"

namespace shardcheck {
namespace {

using json::each;
using json::fail;
using json::find;
using json::get;
using json::Node;
using json::read_count;
using json::read_flag;
using json::read_notes;
using json::read_string;
using json::read_tensor;
using json::update;

size_t read_index(const Node& node) { return static_cast<size_t>(read_count(node)); }
int read_int(const Node& node) { return static_cast<int>(json::read_integer(node, 0, INT_MAX)); }

Reason read_reason(const Node& node) {
  for (const auto reason : {Reason::Values, Reason::Shape, Reason::Layout, Reason::Error}) {
    if (read_string(node) == name_of(reason)) return reason;
  }
  fail(node, "values, shape, layout or error");
}

std::optional<Tensor> read_actual(const Node& node) {
  return node.is_null() ? std::nullopt : std::optional(read_tensor(node));
}

Counterexample read_counterexample(const Node& node) {
  Counterexample example{.call = get(node, "args", json::read_call),
                         .mesh = get(node, "mesh", json::read_mesh),
                         .rule = get(node, "rule", json::read_rule)};
  for (const TensorSpec* tensor : example.call.tensors()) {
    if (!tensor->values) throw InputError("args: a tensor lacks its 'values'");
  }
  example.locals = get(node, "locals", [&](const Node& locals) {
    return json::read_locals(locals, example.call, example.mesh, example.rule);
  });
  update(example.reason, node, "reason", read_reason);
  update(example.outputs, node, "outputs", each(each(read_tensor)));
  update(example.expected, node, "expected", each(read_tensor));
  update(example.actual, node, "actual", each(read_actual));
  update(example.output, node, "output", read_index);
  update(example.wrong, node, "wrong", each(read_count));
  update(example.message, node, "message", read_string);
  return example;
}

SetAsideCounts read_set_aside(const Node& node) {
  SetAsideCounts counts;
  for (size_t i = 0; i < kSetAsideNames.size(); ++i) {
    update(counts.counts.at(i), node, kSetAsideNames.at(i).key, read_count);
  }
  return counts;
}

JudgedRule read_judged_rule(const Node& node) {
  JudgedRule rule;
  Judgement& judgement = rule.judgement;
  bool general = false;
  update(general, node, "general", read_flag);
  if (general) {
    rule.general = get(node, "rule", read_string);
  } else {
    judgement.rule = get(node, "rule", json::read_rule);
  }
  judgement.verdict = get(node, "verdict", json::read_verdict);
  update(judgement.trials, node, "trials", read_int);
  update(judgement.set_aside, node, "set_aside", read_set_aside);
  update(judgement.message, node, "message", read_string);
  update(judgement.counterexample, node, "counterexample", read_counterexample);
  if (const Node* example = find(node, "counterexample")) {
    update(rule.confirmed, *example, "confirmed", read_flag);
  }
  update(rule.explained, node, "explained", read_flag);
  update(rule.expect, node, "expect", json::read_verdict);
  update(rule.kind, node, "kind", read_string);
  update(rule.fails, node, "fails", each(read_string));
  update(rule.may_fail, node, "may_fail", each(read_string));
  update(rule.facts, node, "facts", each(read_string));
  update(rule.condition, node, "condition", each(read_string));
  update(rule.script, node, "script", read_string);
  update(rule.notes, node, "notes", read_notes);
  return rule;
}

GroupTrait read_trait(const Node& node) {
  return {get(node, "name", read_string), get(node, "value", read_string)};
}

Result read_result(const Node& node) {
  Result result{.op = get(node, "op", read_string)};
  update(result.id, node, "id", json::read_id);
  if (result.id == result.op) result.id.clear();
  update(result.call, node, "args", json::read_call);
  update(result.mesh, node, "mesh", json::read_mesh);
  update(result.open, node, "open", read_flag);
  update(result.calls, node, "calls", read_count);
  update(result.traits, node, "traits", each(read_trait));
  update(result.rules, node, "rules", each(read_judged_rule));
  if (const Node* general = find(node, "general_rules")) {
    std::ranges::move(each(read_judged_rule)(*general), std::back_inserter(result.rules));
  }
  update(result.missing, node, "missing", each(read_judged_rule));
  update(result.error, node, "error", read_string);
  update(result.shape_only, node, "shape_only", each(read_index));
  update(result.tried, node, "tried", read_count);
  update(result.skipped, node, "skipped", read_count);
  if (const Node* filtered = find(node, "filtered")) {
    update(result.bool_partials, *filtered, "bool_partial", read_count);
  }
  update(result.set_aside, node, "set_aside", read_set_aside);
  update(result.notes, node, "notes", read_notes);
  update(result.fingerprint, node, "fingerprint", read_string);
  update(result.job, node, "job", read_count);
  return result;
}

std::vector<Result> read_results(const Node& node) {
  std::vector<Result> results;
  results.reserve(json::items_of(node).size());
  for (const Node& item : json::items_of(node)) {
    const std::string where = fmt::format("entry {}", results.size() + 1);
    results.push_back(within(where, [&] { return read_result(item); }));
  }
  return results;
}

Part read_part(const Node& node) {
  const Part part{get(node, "index", read_int), get(node, "count", read_int)};
  if (part.index < 1 || part.index > part.count) throw InputError("expected 1 <= index <= count");
  return part;
}

Report read_report(const Node& node) {
  if (!node.is_object() || find(node, "results") == nullptr) {
    throw InputError("not a report: expected an object with 'format' and 'results'");
  }
  if (const int64_t format = get(node, "format", read_count); format != kReportFormat) {
    throw InputError(fmt::format("the report has format {}, and this release reads format {}",
                                 format, kReportFormat));
  }
  Report report;
  update(report.command, node, "command", read_string);
  update(report.kernels, node, "kernels", read_string);
  update(report.versions, node, "versions", read_notes);
  update(report.seed, node, "seed", read_count);
  update(report.seconds, node, "seconds", json::read_number);
  update(report.run, node, "run", read_string);
  update(report.jobs, node, "jobs", read_count);
  update(report.part, node, "part", read_part);
  update(report.interrupted, node, "interrupted", read_flag);
  report.results = get(node, "results", read_results);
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
