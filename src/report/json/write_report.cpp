#include <fmt/format.h>

#include <algorithm>

#include "report/json.h"
#include "report/json/writer.h"
#include "report/views/counterexample.h"

namespace shardcheck {
namespace {

using json::Writer;

void write_counterexample(Writer& out, const Counterexample& example,
                          std::optional<bool> confirmed) {
  out.object([&] {
    out.key("args").write(example.call);
    out.key("mesh").write(example.mesh);
    out.key("rule").write(example.rule);
    out.key("reason").write(name_of(example.reason));
    out.nonempty("message", example.message);
    out.nonempty("confirmed", confirmed);
    out.key("locals").write(example.locals);
    out.key("outputs").write(example.outputs);
    out.key("expected").write(example.expected);
    auto actual = example.actual;
    actual.resize(example.expected.size());
    out.key("actual").write(actual);
    out.key("output").write(example.output);
    out.key("wrong").write(example.wrong);
  });
}

void write_set_aside(Writer& out, const SetAsideCounts& counts) {
  if (counts == SetAsideCounts()) return;
  out.key("set_aside").object([&] {
    counts.for_each(
        [&](const SetAsideName& name, int64_t count) { out.key(name.key).write(count); });
  });
}

/// Keeps a report's counterexamples well within what can be read back.
class Room {
 public:
  bool take(const Counterexample& example) {
    const int64_t numbers = numbers_in(example);
    if (numbers > std::clamp(left_, kAlwaysKept, kLargestKeptExample)) return false;
    left_ -= numbers;
    return true;
  }

 private:
  static constexpr int64_t kAlwaysKept = 1 << 9;
  int64_t left_ = 1 << 22;
};

/// What matters of a counterexample that would not shrink.
std::string digest_of(const Counterexample& example) {
  const std::string difference = views::first_difference(example);
  return fmt::format("{}{}{}; the counterexample has {} numbers, too many to keep", example.message,
                     difference.empty() ? "" : ", ", difference, numbers_in(example));
}

void write_rules(Writer& out, std::span<const JudgedRule> rules, Room& room) {
  out.array(rules, [&](const JudgedRule& rule) {
    const Judgement& judgement = rule.judgement;
    const bool is_too_large = judgement.counterexample && !room.take(*judgement.counterexample);
    out.break_line(4);
    out.object([&] {
      out.key("rule").write(rule.text());
      if (!rule.general.empty()) out.key("general").write(true);
      if (rule.explained) out.key("explained").write(true);
      out.key("verdict").write(judgement.verdict);
      out.nonempty("expect", rule.expect);
      out.key("trials").write(judgement.trials);
      write_set_aside(out, judgement.set_aside);
      out.nonempty("message",
                   is_too_large ? digest_of(*judgement.counterexample) : judgement.message);
      out.nonempty("kind", rule.kind);
      out.nonempty("fails", rule.fails);
      out.nonempty("may_fail", rule.may_fail);
      out.nonempty("facts", rule.facts);
      out.nonempty("condition", rule.condition);
      out.nonempty("notes", rule.notes);
      if (is_too_large) return;
      out.nonempty("script", rule.script);
      if (!judgement.counterexample) return;
      out.break_line(5);
      write_counterexample(out.key("counterexample"), *judgement.counterexample, rule.confirmed);
    });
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

void write_subject(Writer& out, const Result& result) {
  out.key("id").write(result.id.empty() ? result.op : result.id);
  out.key("op").write(result.op);
  out.nonempty("args", result.call);
  out.nonempty("mesh", result.mesh);
  if (result.open) out.key("open").write(true);
}

void write_traits(Writer& out, const std::vector<GroupTrait>& traits) {
  out.array(traits, [&](const GroupTrait& trait) {
    out.object([&] {
      out.key("name").write(trait.name);
      out.key("value").write(trait.value);
    });
  });
}

void write_results(Writer& out, std::span<const Result> results, bool audited) {
  Room room;
  out.array(results, [&](const Result& result) {
    out.break_line(2);
    out.object([&] {
      write_subject(out, result);
      out.break_line(3);
      out.key("job").write(result.job);
      if (result.calls > 0) out.key("calls").write(result.calls);
      if (!result.traits.empty()) write_traits(out.key("traits"), result.traits);
      out.key("filtered").object([&] { out.key("bool_partial").write(result.bool_partials); });
      if (result.tried > 0) out.key("tried").write(result.tried);
      if (result.skipped > 0) out.key("skipped").write(result.skipped);
      out.nonempty("shape_only", result.shape_only);
      write_set_aside(out, result.set_aside);
      out.nonempty("notes", result.notes);
      out.nonempty("fingerprint", result.fingerprint);
      out.nonempty("error", result.error);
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
      write_subject(out, *finding.result);
      out.nonempty("error", finding.result->error);
      if (finding.rule == nullptr) return;
      out.key("rule").write(finding.rule->text());
      out.key("verdict").write(finding.rule->judgement.verdict);
      out.nonempty("kind", finding.rule->kind);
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

std::string to_json(const Report& report) {
  return document([&](Writer& out) {
    out.key("seed").write(report.seed);
    out.key("seconds").write(report.seconds);
    out.nonempty("command", report.command);
    out.nonempty("kernels", report.kernels);
    out.nonempty("versions", report.versions);
    out.break_line(1);
    out.nonempty("run", report.run);
    out.key("jobs").write(report.jobs);
    out.key("part").object([&] {
      out.key("index").write(report.part.index);
      out.key("count").write(report.part.count);
    });
    if (report.interrupted) out.key("interrupted").write(true);
    out.break_line(1);
    write_results(out.key("results"), report.results, report.command == "audit");
  });
}

std::string to_json(std::span<const Result> results) {
  Writer out;
  write_results(out, results, /*audited=*/false);
  return out.take();
}

std::string to_json(const Comparison& comparison) {
  return document([&](Writer& out) {
    write_findings(out, "new", comparison.added);
    write_findings(out, "fixed", comparison.fixed);
    write_findings(out, "known", comparison.known);
    write_findings(out, "latent", comparison.latent);
    write_findings(out, "unchecked", comparison.unchecked);
    write_findings(out, "gained", comparison.gained);
    write_findings(out, "lost", comparison.lost);
  });
}

std::string listing_to_json(std::span<const Schema* const> schemas) {
  return document([&](Writer& out) {
    out.key("ops").array(schemas, [&](const Schema* schema) {
      out.break_line(2);
      out.object([&] {
        out.key("op").write(schema->name);
        out.key("schema").write(schema->text);
      });
    });
  });
}

}  // namespace shardcheck
