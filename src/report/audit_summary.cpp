#include "report/audit_summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <set>

#include "base/text.h"
#include "report/escape.h"
#include "report/views/counterexample.h"
#include "report/views/describe.h"

namespace shardcheck {
namespace {

struct Section {
  std::string_view kind;
  std::string_view heading;
};

/// In the order of `FaultClass`.
constexpr std::array<Section, 7> kSections = {{
    {"wrong values", "Wrong values"},
    {"wrong gradient", "Wrong gradients"},
    {"lost write", "Lost writes"},
    {"wrong shape or dtype", "Wrong shapes or dtypes"},
    {"stale cache", "Wrong after another call"},
    {"wrong on non-finite inputs", "Wrong on non-finite inputs"},
    {"raises", "Claimed, but raises"},
}};

constexpr size_t kLongestCode = 240;
constexpr size_t kMostNames = 8;

std::string code(std::string_view text) { return markdown_code(text, kLongestCode); }

std::string names_of(const std::set<std::string>& names) {
  std::vector<std::string> shown(names.begin(), names.end());
  shown.resize(std::min(shown.size(), kMostNames));
  const size_t more = names.size() - shown.size();
  return join(shown, ", ", code) + (more > 0 ? fmt::format(" and {} more", more) : "");
}

/// What an operator has in common with its other overloads, and its in-place and foreach forms.
std::string family_of(std::string name) {
  name.resize(std::min(name.size(), name.rfind('.')));
  if (name.ends_with('_') && !name.ends_with("__")) name.pop_back();
  constexpr std::string_view kForeach = "_foreach_";
  if (const size_t at = name.find(kForeach); at != std::string::npos) {
    name.erase(at, kForeach.size());
  }
  return name;
}

int64_t size_of(const Finding& finding) {
  const auto& example = finding.rule->judgement.counterexample;
  return example ? numbers_in(*example) : INT64_MAX;
}

std::string note_of(const Finding& finding, const char* name) {
  const auto note = finding.rule->notes.find(name);
  return note == finding.rule->notes.end() ? "" : note->second;
}

std::string describe_failure(const Counterexample& example) {
  const Tensor* actual = views::actual_of(example);
  if (example.reason != Reason::Values || actual == nullptr) return code(example.message);
  const std::string got = views::format_tensor(*actual);
  const std::string wanted = views::format_tensor(example.expected[example.output]);
  if (got == wanted) return code(example.message);
  return fmt::format("gives {}, not {}", code(got), code(wanted));
}

std::string describe_example(const Finding& finding) {
  const Judgement& judgement = finding.rule->judgement;
  if (!judgement.counterexample) return code(judgement.message);
  const Counterexample& example = *judgement.counterexample;
  std::string text =
      fmt::format("{} on mesh {}", code(to_string(example.call)), to_string(example.mesh));
  if (!note_of(finding, kModeNote).empty()) text += ", in inference mode";
  if (const std::string after = note_of(finding, kAfterNote); !after.empty()) {
    text += ", after " + code(after);
  }
  if (example.reason == Reason::Values) {
    const auto by_rank = [](const Tensors& locals) {
      return join(locals, " ", views::format_tensor);
    };
    text += ", with locals " + code(join(example.locals, "; ", by_rank));
  }
  text += ": " + describe_failure(example);
  if (finding.rule->confirmed) {
    text += *finding.rule->confirmed ? " (confirmed on gloo)" : " (**not** confirmed on gloo)";
  }
  return text;
}

struct Item {
  std::string line;
  std::string examples;
};

struct Chapter {
  std::string_view heading;
  std::vector<Item> entries;
};

/// The findings of one family and rule. The overload with the smallest example stands for the rest.
Item entry_for(std::vector<Finding> findings) {
  std::ranges::stable_sort(findings, {}, size_of);
  const std::string& op = findings[0].result->op;
  std::set<std::string> siblings;
  std::string examples;
  for (const Finding& finding : findings) {
    if (finding.result->op != op) {
      siblings.insert(finding.result->op);
    } else {
      const std::string when = note_of(finding, kWhenNote);
      examples += fmt::format("  - {}{}\n", when.empty() ? "" : "When " + code(when) + ": ",
                              describe_example(finding));
    }
  }
  return {fmt::format("- **{}** {}{}\n", code(op), code(findings[0].rule->text()),
                      siblings.empty() ? "" : ", also " + names_of(siblings)),
          examples};
}

Chapter faults_in(const Section& section, const std::vector<Finding>& findings) {
  std::map<std::string, std::vector<Finding>> folded;
  for (const Finding& finding : findings) {
    const JudgedRule* rule = finding.rule;
    if (rule != nullptr && rule->kind.starts_with(section.kind)) {
      folded[family_of(finding.result->op) + " " + rule->kind].push_back(finding);
    }
  }
  Chapter chapter{section.heading};
  for (const auto& [key, group] : folded) chapter.entries.push_back(entry_for(group));
  return chapter;
}

Chapter unjudged_in(const std::vector<Finding>& findings) {
  std::map<std::string, std::set<std::string>> by_cause;
  for (const Finding& finding : findings) {
    if (finding.standing != Standing::Unjudged) continue;
    by_cause[views::cause_of(finding)].insert(views::short_title_of(*finding.result));
  }
  Chapter chapter{"Not judged"};
  for (const auto& [cause, names] : by_cause) {
    chapter.entries.push_back({fmt::format("- {}: {}\n", names_of(names), code(cause))});
  }
  return chapter;
}

Chapter missing_in(const Report& report) {
  Chapter chapter{"Valid rules that DTensor lacks"};
  for (const Result& result : report.results) {
    if (result.missing.empty()) continue;
    std::set<std::string> rules;
    for (const JudgedRule& rule : result.missing) {
      const std::string general = note_of({&result, &rule}, kGeneralNote);
      rules.insert(general.empty() ? rule.text() : general);
    }
    const std::string subject =
        result.call ? views::describe_call(result.op, *result.call) : result.op;
    chapter.entries.push_back({fmt::format("- {}: {}\n", code(subject), join(rules, ", ", code))});
  }
  return chapter;
}

/// Within about `room` characters: examples go first, and then whole entries.
std::string print(const Chapter& chapter, size_t room) {
  size_t left = chapter.entries.size();
  std::string text = fmt::format("\n### {} ({})\n\n", chapter.heading, left);
  size_t rest = join(chapter.entries, "", std::mem_fn(&Item::line)).size();
  for (const auto& [line, examples] : chapter.entries) {
    if (text.size() + line.size() > room) {
      return text + fmt::format("- And {} more in the full report.\n", left);
    }
    text += text.size() + examples.size() + rest <= room ? line + examples : line;
    rest -= line.size();
    --left;
  }
  return text;
}

std::string preamble(const Report& report, const View& view) {
  std::set<std::string> all;
  std::set<std::string> judged;
  std::set<std::string> faulty;
  int64_t claims = 0;
  for (const Result& result : report.results) {
    all.insert(result.op);
    if (result.tried > 0 || !result.rules.empty()) judged.insert(result.op);
    if (totals_of({&result, 1}).refuted > 0) faulty.insert(result.op);
    claims += result.tried;
  }
  std::string text =
      fmt::format("## DTensor audit\n\nJudged {} on {} of {}, and found faults in {} ({}).\n",
                  count_of(claims, "claim"), judged.size(), count_of(all.size(), "operator"),
                  faulty.size(), code(views::describe_run(report)));
  if (const auto torch = report.versions.find("torch"); torch != report.versions.end()) {
    text += fmt::format("PyTorch {}.\n", code(torch->second));
  }
  if (view.comparison != nullptr) {
    text += fmt::format("Against the baseline: {}. Only the new are listed.\n",
                        views::describe(*view.comparison));
  }
  return text;
}

}  // namespace

std::string fault_kind(FaultClass fault, std::string_view form) {
  return fmt::format("{}: {}", kSections.at(static_cast<size_t>(fault)).kind, form);
}

Notes replay_options(const JudgedRule& rule) {
  Notes options = {{"reason", std::string(name_of(rule.judgement.counterexample.value().reason))}};
  for (const char* name : {kModeNote, kAfterNote, kStepsNote, kShowsNote}) {
    if (const auto note = rule.notes.find(name); note != rule.notes.end()) options.insert(*note);
  }
  return options;
}

std::string audit_summary(const Report& report, const View& view, size_t limit) {
  const std::vector<Finding> findings = counted_findings(report.results, view.comparison);
  std::vector<Chapter> chapters;
  chapters.reserve(kSections.size() + 2);
  for (const Section& section : kSections) chapters.push_back(faults_in(section, findings));
  chapters.push_back(unjudged_in(findings));
  chapters.push_back(missing_in(report));
  std::erase_if(chapters, [](const Chapter& chapter) { return chapter.entries.empty(); });

  std::string text = preamble(report, view);
  for (const Chapter& chapter : chapters) {
    // Each later chapter keeps a twentieth of the room.
    const auto later = static_cast<size_t>(&chapters.back() - &chapter);
    const size_t taken = text.size() + (later * (limit / 20));
    text += print(chapter, limit - std::min(limit, taken));
  }
  return text;
}

}  // namespace shardcheck
