#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "report/call_text.h"
#include "report/views/describe.h"
#include "report/views/screen.h"

namespace shardcheck::views {
namespace {

constexpr size_t kMostGroups = 5;
constexpr size_t kLinesOfFirstGroup = 8;
constexpr size_t kLinesOfOtherGroups = 3;
constexpr size_t kMostUnexplainedCalls = 4;
constexpr size_t kLinesOfUnexplained = 2;

std::vector<std::string> rule_texts(const Result& group, bool (*wanted)(const JudgedRule&)) {
  std::vector<std::string> texts;
  for (const JudgedRule& rule : group.rules) {
    if (wanted(rule)) texts.push_back(rule.text());
  }
  return texts;
}

bool is_general(const JudgedRule& rule) { return !rule.general.empty(); }
bool is_unexplained(const JudgedRule& rule) { return !is_general(rule) && !rule.explained; }
bool holds_concretely(const JudgedRule& rule) {
  return !is_general(rule) && rule.judgement.verdict == Verdict::Holds;
}

std::string example_of(const Result& group) {
  return fmt::format("({}) on mesh {}", to_full_text(group.call.value()),
                     to_string(group.mesh.value_or(Mesh())));
}

void add_lacking(std::vector<std::string>& changes, std::string_view sign,
                 const std::vector<std::string>& from, const std::vector<std::string>& lacking) {
  const std::set<std::string> shared(lacking.begin(), lacking.end());
  for (const std::string& rule : from) {
    if (!shared.contains(rule)) changes.push_back(fmt::format("{} {}", sign, rule));
  }
}

/// As changes to the first group's rules, where those are fewer than its own.
void draw_rules(Screen& screen, const Result& group, const Result& first, size_t most_lines) {
  const std::vector<std::string> rules = rule_texts(group, holds_concretely);
  const std::vector<std::string> usual = rule_texts(first, holds_concretely);
  std::vector<std::string> changes;
  add_lacking(changes, "-", usual, rules);
  add_lacking(changes, "+", rules, usual);
  if (!changes.empty() && changes.size() < rules.size()) {
    screen.put(", as the first group but:", Style::Faint).end_line();
    return screen.columns(4, changes, most_lines);
  }
  screen.put(rules.empty() ? ": no rule holds" : ":", Style::Faint).end_line();
  screen.columns(4, rules, most_lines);
}

void draw_groups(Screen& screen, const std::vector<const Result*>& groups, bool verbose) {
  const size_t shown = verbose ? groups.size() : std::min(groups.size(), kMostGroups);
  for (const Result* group : std::span(groups).first(shown)) {
    screen.line(2, describe_group(*group), Style::Bold);
    if (group->mesh) screen.put("    such as " + example_of(*group), Style::Faint);
    const size_t lines = group == groups[0] ? kLinesOfFirstGroup : kLinesOfOtherGroups;
    draw_rules(screen, *group, *groups[0], verbose ? SIZE_MAX : lines);
  }
  int64_t calls = 0;
  for (const Result* group : std::span(groups).subspan(shown)) calls += group->calls;
  if (shown == groups.size()) return;
  screen.line(2,
              fmt::format("and {} in {} (--verbose shows all)", count_of(calls, "call"),
                          count_of(groups.size() - shown, "smaller group")),
              Style::Faint);
}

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

void draw_unexplained(Screen& screen, const std::vector<const Result*>& groups) {
  size_t calls = 0;
  for (const Result* group : groups) {
    const std::vector<std::string> rules = rule_texts(*group, is_unexplained);
    if (rules.empty() || ++calls > kMostUnexplainedCalls) continue;
    screen.line(2, "and for " + example_of(*group) + ":", Style::Faint);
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
  for (const Result* group : groups) {
    std::ranges::move(rule_texts(*group, is_general), std::back_inserter(general));
  }
  draw_general(screen, general);
  if (!general.empty() && !verbose) return draw_unexplained(screen, groups);
  draw_groups(screen, groups, verbose);
}

}  // namespace shardcheck::views
