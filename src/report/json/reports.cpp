#include <fmt/format.h>

#include <algorithm>
#include <climits>

#include "report/json.h"
#include "report/json/fields.h"
#include "report/views/counterexample.h"

namespace shardcheck::json {
namespace {

int read_int(const Node& node) { return static_cast<int>(read_integer(node, 0, INT_MAX)); }

Reason read_reason(const Node& node) {
  for (const auto reason : {Reason::Values, Reason::Shape, Reason::Layout, Reason::Error}) {
    if (read_string(node) == name_of(reason)) return reason;
  }
  fail(node, "values, shape, layout or error");
}

std::optional<Tensor> read_actual(const Node& node) {
  return node.is_null() ? std::nullopt : std::optional(read_tensor(node));
}

Call read_call_with_values(const Node& node) {
  Call call = read_call(node);
  for (const TensorSpec* tensor : call.tensors()) {
    if (!tensor->values) throw InputError("a tensor lacks its 'values'");
  }
  return call;
}

size_t read_index(const Node& node) { return static_cast<size_t>(read_count(node)); }

Part read_part(const Node& node) {
  const auto part = read_fields<Part>(node);
  if (part.index < 1 || part.index > part.count) throw InputError("expected 1 <= index <= count");
  return part;
}

}  // namespace

void fields(auto& io, Is<Part> auto& part) {
  io.required("index", part.index, read_int);
  io.required("count", part.count, read_int);
}

void fields(auto& io, Is<GroupTrait> auto& trait) {
  io.required("name", trait.name, read_string);
  io.required("value", trait.value, read_string);
}

void fields(auto& io, Is<SetAsideCounts> auto& set_aside) {
  for (size_t i = 0; i < kSetAsideNames.size(); ++i) {
    io.optional(kSetAsideNames.at(i).key, set_aside.counts.at(i), read_count);
  }
}

void fields(auto& io, Is<WrongTensor> auto& tensor) {
  io.required("name", tensor.name, read_string);
  io.required("error", tensor.error, read_number);
  io.always("kind", tensor.kind, read_string);
  io.optional("diagnosis", tensor.diagnosis, read_string);
}

void fields(auto& io, Is<Origin> auto& origin) {
  io.always("module", origin.module, read_string);
  io.always("pass", origin.pass, read_string);
  io.always("op", origin.op, read_string);
  io.always("file", origin.file, read_string);
  io.always("line", origin.line, read_int);
  io.optional("code", origin.code, read_string);
}

void fields(auto& io, Is<ModuleName> auto& module) {
  io.required("name", module.name, read_string);
  io.required("type", module.type, read_string);
}

namespace {

void fault_fields(auto& io, auto& fault) {
  io.break_line(5);
  io.required("tensors", fault.tensors, each(read_fields<WrongTensor>));
  io.always("compared", fault.compared, read_count);
  io.optional("origin", fault.origin, read_fields<Origin>);
  io.break_line(5);
  io.optional("modules", fault.modules, each(read_fields<ModuleName>));
}

void counterexample_fields(auto& io, auto& example, auto& confirmed) {
  io.required("args", example.call, read_call_with_values);
  io.required("mesh", example.mesh, read_mesh);
  io.required("rule", example.rule, read_rule);
  io.always("reason", example.reason, read_reason);
  io.optional("message", example.message, read_string);
  io.optional("program", example.program, each(read_string));
  io.optional("confirmed", confirmed, read_flag);
  io.required("locals", example.locals, [&](const Node& locals) {
    return read_locals(locals, example.call, example.mesh, example.rule);
  });
  io.always("outputs", example.outputs, each(each(read_tensor)));
  io.always("expected", example.expected, each(read_tensor));
  io.always("actual", example.actual, each(read_actual));
  io.always("output", example.output, read_index);
  io.always("wrong", example.wrong, each(read_count));
}

/// Those between its text and its counterexample.
void rule_fields(auto& io, auto& rule) {
  io.optional("explained", rule.explained, read_flag);
  io.required("verdict", rule.judgement.verdict, read_verdict);
  io.optional("expect", rule.expect, read_verdict);
  io.always("trials", rule.judgement.trials, read_int);
  io.optional("set_aside", rule.judgement.set_aside, read_fields<SetAsideCounts>);
  io.optional("message", rule.judgement.message, read_string);
  io.optional("kind", rule.kind, read_string);
  io.optional("fails", rule.fails, each(read_string));
  io.optional("may_fail", rule.may_fail, each(read_string));
  io.optional("facts", rule.facts, each(read_string));
  io.optional("condition", rule.condition, each(read_string));
  io.optional("oddities", rule.oddities, read_int);
  io.optional("notes", rule.notes, read_notes);
  io.optional("script", rule.script, read_string);
}

/// Those after its `id`.
void subject_fields(auto& io, auto& result) {
  io.required("op", result.op, read_string);
  io.optional("args", result.call, read_call);
  io.optional("mesh", result.mesh, read_mesh);
  io.optional("open", result.open, read_flag);
}

/// Those between its `id` and its rules.
void result_fields(auto& io, auto& result) {
  subject_fields(io, result);
  io.break_line(3);
  io.always("job", result.job, read_count);
  io.optional("calls", result.calls, read_count);
  io.optional("traits", result.traits, each(read_fields<GroupTrait>));
  io.nested("filtered", [&](auto&& filtered) {
    filtered.always("bool_partial", result.bool_partials, read_count);
  });
  io.optional("tried", result.tried, read_count);
  io.optional("skipped", result.skipped, read_count);
  io.optional("shape_only", result.shape_only, each(read_index));
  io.optional("set_aside", result.set_aside, read_fields<SetAsideCounts>);
  io.optional("notes", result.notes, read_notes);
  io.optional("fingerprint", result.fingerprint, read_string);
  io.optional("error", result.error, read_string);
}

/// Those between its `format` and its results.
void report_fields(auto& io, auto& report) {
  io.always("seed", report.seed, read_count);
  io.always("seconds", report.seconds, read_number);
  io.optional("command", report.command, read_string);
  io.optional("kernels", report.kernels, read_string);
  io.optional("versions", report.versions, read_notes);
  io.break_line(1);
  io.optional("run", report.run, read_string);
  io.always("jobs", report.jobs, read_count);
  io.always("part", report.part, read_part);
  io.optional("interrupted", report.interrupted, read_flag);
  io.break_line(1);
}

JudgedRule read_judged_rule(const Node& node) {
  const Reader in{node};
  JudgedRule rule;
  if (find(node, "general") != nullptr && get(node, "general", read_flag)) {
    rule.general = get(node, "rule", read_string);
  } else {
    rule.judgement.rule = get(node, "rule", read_rule);
  }
  rule_fields(in, rule);
  in.nested("counterexample", [&](const Reader& example) {
    counterexample_fields(example, rule.judgement.counterexample.emplace(), rule.confirmed);
    if (find(example.node, "tensors") != nullptr) {
      fault_fields(example, rule.judgement.counterexample->fault.emplace());
    }
  });
  return rule;
}

Result read_result(const Node& node) {
  const Reader in{node};
  Result result;
  result_fields(in, result);
  update(result.id, node, "id", read_id);
  if (result.id == result.op) result.id.clear();
  update(result.rules, node, "rules", each(read_judged_rule));
  if (const Node* general = find(node, "general_rules")) {
    std::ranges::move(each(read_judged_rule)(*general), std::back_inserter(result.rules));
  }
  update(result.missing, node, "missing", each(read_judged_rule));
  return result;
}

std::vector<Result> read_results(const Node& node) {
  std::vector<Result> results;
  results.reserve(items_of(node).size());
  for (const Node& item : items_of(node)) {
    const std::string where = fmt::format("entry {}", results.size() + 1);
    results.push_back(within(where, [&] { return read_result(item); }));
  }
  return results;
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
  const Reader in{node};
  report_fields(in, report);
  report.results = get(node, "results", read_results);
  return report;
}

/// Keeps a report's counterexamples well within what can be read back.
class Room {
 public:
  bool take(const Counterexample& example) {
    // A model's is abridged already.
    if (example.fault) return true;
    const int64_t numbers = numbers_in(example);
    if (numbers > std::clamp(left_, kAlwaysKept, kLargestKeptExample)) return false;
    left_ -= numbers;
    return true;
  }

 private:
  static constexpr int64_t kAlwaysKept = 1 << 9;
  int64_t left_ = 1 << 22;
};

/// What matters of a rule whose counterexample would not shrink.
JudgedRule digest_of(JudgedRule rule) {
  const Counterexample example = *std::exchange(rule.judgement.counterexample, std::nullopt);
  const std::string difference = views::first_difference(example);
  rule.judgement.message =
      fmt::format("{}{}{}; the counterexample has {} numbers, too many to keep", example.message,
                  difference.empty() ? "" : ", ", difference, numbers_in(example));
  rule.script.clear();
  return rule;
}

void write_rule(Writer& out, const JudgedRule& rule) {
  out.break_line(4);
  out.object([&] {
    out.key("rule").write(rule.text());
    out.optional("general", !rule.general.empty());
    rule_fields(out, rule);
    if (!rule.judgement.counterexample) return;
    Counterexample example = *rule.judgement.counterexample;
    example.actual.resize(example.expected.size());
    out.break_line(5);
    out.key("counterexample").object([&] {
      counterexample_fields(out, example, rule.confirmed);
      if (example.fault) fault_fields(out, *example.fault);
    });
  });
}

void write_rules(Writer& out, std::span<const JudgedRule> rules, Room& room) {
  out.array(rules, [&](const JudgedRule& rule) {
    const auto& example = rule.judgement.counterexample;
    !example || room.take(*example) ? write_rule(out, rule) : write_rule(out, digest_of(rule));
  });
}

/// The rules of a group of calls are its example's, so those inferred from all groups stand apart.
void write_own_rules(Writer& out, const Result& result, Room& room) {
  const auto general = std::ranges::find_if(result.rules, [&](const JudgedRule& rule) {
    return result.calls > 0 && result.call && !rule.general.empty();
  });
  const bool apart = general != result.rules.end() && general->judgement.verdict == Verdict::Holds;
  write_rules(out.key("rules"), {result.rules.begin(), apart ? general : result.rules.end()}, room);
  if (apart) write_rules(out.key("general_rules"), {general, result.rules.end()}, room);
}

const std::string& id_of(const Result& result) { return result.id.empty() ? result.op : result.id; }

void write_results(Writer& out, std::span<const Result> results, bool audited) {
  Room room;
  out.array(results, [&](const Result& result) {
    out.break_line(2);
    out.object([&] {
      out.key("id").write(id_of(result));
      result_fields(out, result);
      write_own_rules(out, result, room);
      if (audited || !result.missing.empty()) write_rules(out.key("missing"), result.missing, room);
    });
  });
}

void write_findings(Writer& out, std::string_view name, const std::vector<Finding>& findings) {
  out.break_line(1);
  out.key(name).array(findings, [&](const Finding& finding) {
    out.break_line(2);
    out.object([&] {
      out.key("id").write(id_of(*finding.result));
      subject_fields(out, *finding.result);
      out.optional("error", finding.result->error);
      if (finding.rule == nullptr) return;
      out.key("rule").write(finding.rule->text());
      out.key("verdict").write(finding.rule->judgement.verdict);
      out.optional("kind", finding.rule->kind);
    });
  });
}

template <class WriteMembers>
std::string document(WriteMembers write_members) {
  Writer out;
  out.object([&] {
    out.key("format").write(kReportFormat);
    write_members(out);
  });
  return out.take() + "\n";
}

}  // namespace
}  // namespace shardcheck::json

namespace shardcheck {

using json::Writer;

std::string to_json(const Report& report) {
  return json::document([&](Writer& out) {
    json::report_fields(out, report);
    json::write_results(out.key("results"), report.results, report.command == "audit");
  });
}

std::string to_json(std::span<const Result> results) {
  Writer out;
  json::write_results(out, results, /*audited=*/false);
  return out.take();
}

std::string to_json(const Comparison& comparison) {
  return json::document([&](Writer& out) {
    json::write_findings(out, "new", comparison.added);
    json::write_findings(out, "fixed", comparison.fixed);
    json::write_findings(out, "known", comparison.known);
    json::write_findings(out, "latent", comparison.latent);
    json::write_findings(out, "unchecked", comparison.unchecked);
    json::write_findings(out, "gained", comparison.gained);
    json::write_findings(out, "lost", comparison.lost);
  });
}

std::string listing_to_json(std::span<const Schema* const> schemas) {
  return json::document([&](Writer& out) {
    out.key("ops").array(schemas, [&](const Schema* schema) {
      out.break_line(2);
      out.object([&] {
        out.key("op").write(schema->name);
        out.key("schema").write(schema->text);
      });
    });
  });
}

Report parse_report(std::string_view text, std::string_view source) {
  return within(source, [&] { return json::read_report(json::parse(text)); });
}

std::vector<Result> parse_results(std::string_view text, std::string_view source) {
  return within(source, [&] { return json::read_results(json::parse(text)); });
}

}  // namespace shardcheck
