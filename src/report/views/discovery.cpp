#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "report/call_text.h"
#include "report/views/screen.h"

namespace shardcheck::views {
namespace {

constexpr size_t kMostUnexplainedCalls = 4;
constexpr size_t kLinesOfUnexplained = 2;

/// With their clauses in one column.
void draw_general(Screen& screen, const std::vector<std::string>& rules) {
  const auto clauses_at = [](const std::string& rule) {
    return std::min({rule.find(" for "), rule.find(" if "), rule.size()});
  };
  size_t width = 0;
  for (const std::string& rule : rules) width = std::max(width, clauses_at(rule));
  for (const std::string& rule : rules) {
    const size_t cut = clauses_at(rule);
    screen.line(2, trim(fmt::format("{:{}} {}", rule.substr(0, cut), width, rule.substr(cut))));
  }
}

void draw_unexplained(Screen& screen, const std::vector<Result>& groups) {
  size_t calls = 0;
  for (const Result& group : groups) {
    std::vector<std::string> rules;
    for (const JudgedRule& rule : group.rules) {
      if (!rule.explained) rules.push_back(rule.text());
    }
    if (rules.empty() || ++calls > kMostUnexplainedCalls) continue;
    screen.line(2,
                fmt::format("and for ({}) on mesh {}:", to_full_text(group.call.value()),
                            to_string(group.mesh.value_or(Mesh()))),
                Style::Faint);
    screen.columns(4, rules, kLinesOfUnexplained);
  }
  if (calls <= kMostUnexplainedCalls) return;
  screen.line(2,
              fmt::format("and more for {} (--verbose shows all)",
                          count_of(calls - kMostUnexplainedCalls, "other call")),
              Style::Faint);
}

}  // namespace

void draw_discovery(Screen& screen, const std::vector<const Result*>& groups, bool verbose) {
  std::vector<std::string> general;
  std::vector<Result> concrete;
  for (const Result* group : groups) {
    std::erase_if(concrete.emplace_back(*group).rules, [&](const JudgedRule& rule) {
      if (!rule.general.empty()) general.push_back(rule.general);
      return !rule.general.empty();
    });
  }
  draw_general(screen, general);
  if (!general.empty() && !verbose) return draw_unexplained(screen, concrete);
  std::vector<const Result*> shown;
  shown.reserve(concrete.size());
  for (const Result& group : concrete) shown.push_back(&group);
  draw_groups(screen, shown, verbose);
}

}  // namespace shardcheck::views
