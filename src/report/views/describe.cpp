#include "report/views/describe.h"

#include <fmt/format.h>

#include <set>

#include "base/text.h"
#include "report/call_text.h"
#include "report/escape.h"
#include "report/faults.h"
#include "report/json.h"

namespace shardcheck::views {

std::string describe_call(std::string_view op, const Call& call) {
  return fmt::format("{}({})", op, to_string(call));
}

std::string title_of(const Result& result, bool in_full) {
  std::string title = result.id.empty() ? "" : result.id + ": ";
  if (result.open || !result.call) return title + result.op;
  title += fmt::format("{}({})", result.op,
                       in_full ? to_full_text(*result.call) : to_string(*result.call));
  return result.mesh ? title + " on mesh " + to_string(*result.mesh) : title;
}

std::string short_title_of(const Result& result) {
  return result.id.empty() ? title_of(result) : fmt::format("{} ({})", result.id, result.op);
}

std::string describe_group(const Result& result) {
  if (!result.open || result.calls == 0) return "";
  const auto format = [](const GroupTrait& trait) {
    return trait.value == GroupTrait::kTrue ? trait.name : trait.name + " is " + trait.value;
  };
  const std::string calls = count_of(result.calls, "call");
  return result.traits.empty() ? calls : calls + " where " + join(result.traits, ", ", format);
}

std::vector<std::string> remarks_on(std::span<const Result> results, bool verbose) {
  int64_t tried = 0;
  int64_t skipped = 0;
  int64_t filtered = 0;
  std::set<size_t> shape_only;
  std::set<std::string> notes;
  SetAsideCounts set_aside;
  for (const Result& result : results) {
    set_aside += result.set_aside;
    for (const JudgedRule& rule : result.rules) set_aside += rule.judgement.set_aside;
    tried += result.tried;
    skipped += result.skipped;
    filtered += result.bool_partials;
    shape_only.insert(result.shape_only.begin(), result.shape_only.end());
    for (const auto& [name, text] : result.notes) notes.insert(fmt::format("{}: {}", name, text));
  }
  std::vector<std::string> remarks(notes.begin(), notes.end());
  if (skipped > 0 && tried == 0) {
    remarks.push_back("the list is too long: at least " + count_of(skipped, "rule") + " left out");
  } else if (skipped > 0) {
    remarks.push_back(fmt::format(
        "the search is incomplete: {} of placements left out, {} tried (--budget allows more)",
        count_of(skipped, "combination"), tried));
  }
  if (filtered > 0) {
    remarks.push_back(fmt::format("{} of bool tensors not tried (--bool-partials tries them)",
                                  count_of(filtered, "Partial placement")));
  }
  for (const size_t output : shape_only) {
    remarks.push_back(fmt::format(
        "output {} is random or uninitialised, and was judged on shape and dtype alone", output));
  }
  set_aside.for_each([&](const SetAsideName& name, int64_t count) {
    if (!verbose && !name.is_notable) return;
    remarks.push_back(fmt::format("{} set aside: {}", count_of(count, name.noun), name.why));
  });
  return remarks;
}

std::string evidence_for(const JudgedRule& rule, bool known) {
  const Judgement& judgement = rule.judgement;
  std::vector<std::string> parts;
  if (judgement.trials > 0) {
    parts.push_back(judgement.verdict == Verdict::Refuted
                        ? fmt::format("at trial {}", judgement.trials)
                        : count_of(judgement.trials, "trial"));
  }
  if (rule.expect) {
    parts.push_back(*rule.expect == judgement.verdict
                        ? "as expected"
                        : fmt::format("but expected: {}", name_of(*rule.expect)));
  }
  if (!rule.kind.empty()) parts.push_back(rule.kind);
  if (rule.confirmed) {
    parts.emplace_back(*rule.confirmed ? "confirmed on real ranks" : "not confirmed on real ranks");
  }
  return join(parts, ", ") + (known ? ", in the baseline" : "");
}

std::string cause_of(const JudgedRule& rule) {
  const Judgement& judgement = rule.judgement;
  const bool shown = judgement.message.empty() && judgement.counterexample;
  return shown ? judgement.counterexample->message : judgement.message;
}

std::string cause_of(const Finding& finding) {
  if (finding.rule == nullptr) {
    const Result& result = *finding.result;
    return result.error.empty() ? join(remarks_on({&result, 1}), "; ") : result.error;
  }
  const std::string cause = cause_of(*finding.rule);
  return cause.empty() ? evidence_for(*finding.rule) : cause;
}

std::string_view verdict_of(const Finding& finding) {
  if (finding.rule != nullptr) return name_of(finding.rule->judgement.verdict);
  return finding.result->error.empty() ? "incomplete" : "error";
}

std::string describe(const Finding& finding) {
  const std::string subject = short_title_of(*finding.result);
  if (finding.rule == nullptr) return fmt::format("{}: {}", subject, cause_of(finding));
  const std::string& kind = finding.rule->kind;
  const std::vector<std::string>& fails = finding.rule->fails;
  return fmt::format(
      "{}: {} ({}{}{}{})", subject, finding.rule->text(), verdict_of(finding),
      kind.empty() ? "" : ", ", kind,
      fails.size() > 1 && finding.result->open ? "; breaks " + join(fails, "; ") : "");
}

std::string describe(const Totals& totals) {
  std::vector<std::string> parts;
  const auto add = [&](int64_t count, std::string_view one, std::string_view many) {
    if (count > 0) parts.push_back(fmt::format("{} {}", count, count == 1 ? one : many));
  };
  add(totals.holds, "rule holds", "rules hold");
  if (totals.holds > 0 && totals.groups > 1) {
    parts.back() += fmt::format(" in {} groups of calls", totals.groups);
  }
  add(totals.refuted, "refuted", "refuted");
  add(totals.inconclusive, "inconclusive", "inconclusive");
  add(totals.errors, "error", "errors");
  add(totals.missing, "missing", "missing");
  add(totals.expected, "verdict as expected", "verdicts as expected");
  add(totals.unexpected, "not as expected", "not as expected");
  return parts.empty() ? "no rules" : join(parts, ", ");
}

std::string describe_run(const Report& report) {
  std::string text = report.command.empty() ? "run" : report.command;
  if (!report.kernels.empty()) text += fmt::format(" on {} kernels", report.kernels);
  if (report.part.count > 1) {
    text += fmt::format(", part {}/{}", report.part.index, report.part.count);
  }
  text += fmt::format(", seed {}, ", report.seed);
  text += report.seconds < 1 ? fmt::format("{:.1f} ms", report.seconds * 1000)
                             : fmt::format("{:.1f} s", report.seconds);
  return report.interrupted ? text + ", interrupted" : text;
}

std::string describe(const Comparison& comparison) {
  const auto if_any = [](const std::vector<Finding>& findings, std::string_view what) {
    return findings.empty() ? "" : fmt::format(", {} {}", findings.size(), what);
  };
  return fmt::format("{}, {} known, {} fixed{}{}", count_of(comparison.added.size(), "new finding"),
                     comparison.known.size(), comparison.fixed.size(),
                     if_any(comparison.latent, "that the baseline's seed missed"),
                     if_any(comparison.unchecked, "not judged again"));
}

std::string replay_command(const Report& report, const Result& result, const JudgedRule& rule,
                           const View& view) {
  const Counterexample& example = rule.judgement.counterexample.value();
  constexpr int64_t kMostElements = 100;
  if (numbers_in(example) > kLargestKeptExample) return "# too large to keep; repeat the run";
  const auto from_file = [&](const std::string& path) {
    return fmt::format("shardcheck replay {} --result {}{}", escape_shell(path),
                       &result - report.results.data() + 1, view.replay_flags);
  };
  if (!view.saved_as.empty()) return from_file(view.saved_as);
  int64_t elements = 0;
  for (const Tensors& pieces : example.locals) {
    for (const Tensor& piece : pieces) elements += piece.numel();
  }
  if (elements > kMostElements) {
    return from_file("report.json") + "  # after a run with --json report.json";
  }
  const Notes options = ran_on_dtensor(report) ? replay_options(rule) : Notes();
  return fmt::format("shardcheck replay{}{}{} --case {}",
                     report.kernels == "torch" ? " --kernels torch" : "",
                     ran_on_dtensor(report) ? " --dtensor" : "", view.replay_flags,
                     escape_shell(case_to_json(result.op, example, options)));
}

}  // namespace shardcheck::views
