#include "report/audit_summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "base/split.h"
#include "base/text.h"
#include "base/unique.h"
#include "report/escape.h"
#include "report/fault_groups.h"
#include "report/views/counterexample.h"
#include "report/views/describe.h"

namespace shardcheck {
namespace {

using Tier = FaultGroup::Tier;

constexpr size_t kLongestCode = 240;
constexpr size_t kMostNames = 4;
/// Three screens, in lines of so many columns.
constexpr size_t kMostLines = 150;
constexpr size_t kColumns = 100;

std::string code(std::string_view text) { return markdown_code(text, kLongestCode); }

std::string names_of(std::vector<std::string> names, size_t most = kMostNames) {
  const size_t more = names.size() - std::min(names.size(), most);
  names.resize(names.size() - more);
  return join(names, ", ", code) + (more > 0 ? fmt::format(" and {} more", more) : "");
}

/// The plainest overload of each family. A bare family would blame `cos` for `_foreach_cos_`.
std::vector<std::string> operators_of(std::span<const FaultGroup> groups) {
  std::set<std::string> families;
  std::vector<std::string> names;
  for (const FaultGroup& group : groups) {
    for (const Finding& finding : group.findings) {
      std::string_view name = finding.result->op;
      if (!families.insert(family_of(finding.result->op)).second) continue;
      if (name.starts_with("aten.")) name.remove_prefix(name.find('.') + 1);
      if (name.ends_with(".default")) name = name.substr(0, name.rfind('.'));
      names.emplace_back(name);
    }
  }
  return names;
}

std::string when_of(const FaultGroup& group) {
  const std::string when = note_of(group.plainest(), kWhenNote);
  return when.empty() ? "under " + code(group.plainest().text()) : "when " + code(when);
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
  const JudgedRule& rule = *finding.rule;
  if (!rule.judgement.counterexample) return code(rule.judgement.message);
  const Counterexample& example = *rule.judgement.counterexample;
  std::string text = fmt::format("{} as {} on mesh {}",
                                 code(views::describe_call(finding.result->op, example.call)),
                                 code(rule.text()), to_string(example.mesh));
  if (!note_of(rule, kModeNote).empty()) text += ", in inference mode";
  if (!example.program.empty()) {
    text += ", in " + code(join(example.program, "; ", trim));
  } else if (const std::string after = note_of(rule, kAfterNote); !after.empty()) {
    text += ", after " + code(after);
  }
  if (example.reason == Reason::Values) {
    const auto by_rank = [](const Tensors& locals) {
      return join(locals, " ", views::format_tensor);
    };
    text += ", with locals " + code(join(example.locals, "; ", by_rank));
  }
  text += ": " + describe_failure(example);
  if (rule.confirmed) text += *rule.confirmed ? " (confirmed on gloo)" : "";
  return text;
}

struct Item {
  std::string line;
  std::string example;
};

struct Chapter {
  std::string heading;
  std::vector<Item> entries;
};

/// One cause, or several that one function decides. The first stands for the rest.
Item entry_for(std::span<const FaultGroup> groups) {
  const FaultGroup& group = groups.front();
  const JudgedRule& rule = group.plainest();
  std::string line = fmt::format("- {}: {} {}", names_of(operators_of(groups)),
                                 name_of(group.fault()), when_of(group));
  if (groups.size() > 1) line += fmt::format(", and {}", count_of(groups.size() - 1, "more case"));
  if (const std::string decider = note_of(rule, kDeciderNote); !decider.empty()) {
    // Where there are many entries, the file and the line have to do.
    const size_t place = group.tier() == Tier::Ordinary ? 0 : decider.rfind(' ') + 1;
    line += fmt::format(" ({})", code(decider.substr(place)));
  }
  if (const std::string site = note_of(rule, kSiteNote); !site.empty())
    line += ", in " + code(site);
  if (rule.confirmed == false) line += ", **not** confirmed on gloo";
  return {line + "\n", fmt::format("  - {}\n", describe_example(group.findings.front()))};
}

/// Whether, for lack of room, the entry of `first` may stand for a later cause too.
bool stands_for(const FaultGroup& first, const FaultGroup& later) {
  if (note_of(first.plainest(), kDeciderNote) != note_of(later.plainest(), kDeciderNote))
    return false;
  // Whoever mends a call that is wrong alone meets its other cases. Programs differ more.
  return first.tier() != Tier::Ordinary ||
         (!first.is_program() && std::ranges::includes(first.families(), later.families()));
}

Chapter faults_in(std::string_view heading, Tier tier, const std::vector<FaultGroup>& groups,
                  bool folds) {
  std::vector<std::vector<FaultGroup>> entries;
  size_t causes = 0;
  for (const FaultGroup& group : groups) {
    if (group.tier() != tier) continue;
    const auto entry = std::ranges::find_if(
        entries, [&](const auto& one) { return folds && stands_for(one.front(), group); });
    (entry == entries.end() ? entries.emplace_back() : *entry).push_back(group);
    ++causes;
  }
  Chapter chapter{fmt::format("{} ({})", heading, causes)};
  for (const auto& entry : entries) chapter.entries.push_back(entry_for(entry));
  return chapter;
}

/// Without the operator's name, so that operators share it.
std::string obstacle_of(const Finding& finding) {
  std::string cause = views::cause_of(finding);
  const std::string& op = finding.result->op;
  if (const size_t at = cause.find(op); at != std::string::npos)
    cause.replace(at, op.size(), "...");
  return cause;
}

Chapter unjudged_in(const std::vector<Finding>& findings) {
  std::map<std::string, std::vector<std::string>> by_cause;
  size_t count = 0;
  for (const Finding& finding : findings) {
    if (finding.standing != Standing::Unjudged) continue;
    count +=
        add_new(by_cause[obstacle_of(finding)], views::short_title_of(*finding.result)) ? 1 : 0;
  }
  std::vector<std::pair<std::string, std::vector<std::string>>> causes(by_cause.begin(),
                                                                       by_cause.end());
  std::ranges::stable_sort(causes, std::greater(),
                           [](const auto& one) { return one.second.size(); });
  Chapter chapter{fmt::format("Not judged ({})", count)};
  for (const auto& [cause, names] : causes) {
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
      const std::string general = note_of(rule, kGeneralNote);
      rules.insert(general.empty() ? rule.text() : general);
    }
    const std::string subject =
        result.call ? views::describe_call(result.op, *result.call) : result.op;
    chapter.entries.push_back({fmt::format("- {}: {}\n", code(subject), join(rules, ", ", code))});
  }
  return chapter;
}

/// A text's characters, or a screen's for each line that it takes if they are `wrapped`.
size_t cost_of(std::string_view text, bool wrapped) {
  if (!wrapped) return text.size();
  size_t cost = 0;
  for (const std::string_view line : split(text.substr(0, text.rfind('\n')), '\n'))
    cost += kColumns * std::max<size_t>(1, (line.size() + kColumns - 1) / kColumns);
  return text.empty() ? 0 : cost;
}

/// As many entries as there is `room` for.
std::string print(const Chapter& chapter, size_t room, bool wrapped, bool with_examples) {
  size_t left = chapter.entries.size();
  std::string text = fmt::format("\n### {}\n\n", chapter.heading);
  for (const auto& [line, example] : chapter.entries) {
    const std::string entry = with_examples ? line + example : line;
    if (cost_of(text + entry, wrapped) + (left > 1 ? kColumns : 0) > room) {
      return text + fmt::format("- And {} more, which `--verbose` and the report have.\n", left);
    }
    text += entry;
    --left;
  }
  return text;
}

std::string preamble(const Report& report, const View& view, size_t causes) {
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
      fmt::format("## DTensor audit\n\nJudged {} on {} of {}, and found {} in {} ({}).\n",
                  count_of(claims, "claim"), judged.size(), count_of(all.size(), "operator"),
                  count_of(causes, "fault"), faulty.size(), code(views::describe_run(report)));
  if (const auto torch = report.versions.find("torch"); torch != report.versions.end()) {
    text += fmt::format("PyTorch {}. Its files are those of `torch/distributed/tensor`.\n",
                        code(torch->second));
  }
  if (view.comparison != nullptr) {
    text += fmt::format("Against the baseline: {}. Only the new are listed.\n",
                        views::describe(*view.comparison));
  }
  return text;
}

}  // namespace

std::string audit_summary(const Report& report, const View& view, size_t limit) {
  const std::vector<Finding> findings = counted_findings(report.results, view.comparison);
  const std::vector<FaultGroup> groups = group_faults(findings);
  const bool wrapped = !view.verbose && limit > kMostLines * kColumns;
  const size_t room = wrapped ? kMostLines * kColumns : limit;
  const std::string start = preamble(report, view, groups.size());

  const auto chapters_of = [&](bool folds) {
    std::vector<Chapter> chapters = {
        faults_in("Ordinary training can meet these", Tier::Ordinary, groups, folds),
        faults_in("These take an unusual operator, dtype or placement", Tier::Contrived, groups,
                  folds),
        faults_in("Claimed, but raises", Tier::Raises, groups, folds), unjudged_in(findings),
        missing_in(report)};
    std::erase_if(chapters, [](const Chapter& chapter) { return chapter.entries.empty(); });
    return chapters;
  };
  for (const bool with_examples : {true, false}) {
    std::string text = start;
    for (const Chapter& chapter : chapters_of(false))
      text += print(chapter, SIZE_MAX, wrapped, with_examples);
    if (cost_of(text, wrapped) <= room) return text;
  }
  std::string text = start;
  const std::vector<Chapter> chapters = chapters_of(true);
  for (const Chapter& chapter : chapters) {
    // Each later chapter keeps a sixteenth of the room.
    const auto later = static_cast<size_t>(&chapters.back() - &chapter);
    const size_t taken = cost_of(text, wrapped) + (later * (room / 16));
    text += print(chapter, room - std::min(room, taken), wrapped, false);
  }
  return text;
}

}  // namespace shardcheck
