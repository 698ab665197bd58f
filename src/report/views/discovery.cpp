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
constexpr size_t kMostUnexplainedCalls = 2;
constexpr size_t kLinesOfUnexplained = 2;
constexpr size_t kMostLeftovers = 4;
constexpr size_t kWidestPlacements = 44;
constexpr size_t kDeepestIndent = 45;

std::vector<std::string> rule_texts(const Result& group, bool (*wanted)(const JudgedRule&)) {
  std::vector<std::string> texts;
  for (const JudgedRule& rule : group.rules) {
    if (wanted(rule)) texts.push_back(rule.text());
  }
  return texts;
}

bool is_general(const JudgedRule& rule) { return !rule.general.empty(); }
bool is_unexplained(const JudgedRule& rule) { return !is_general(rule) && !rule.explained; }
bool is_unexplained_shard(const JudgedRule& rule) {
  return is_unexplained(rule) &&
         std::ranges::any_of(rule.judgement.rule.inputs,
                             [](const Layout& layout) { return has_shard(layout); });
}
bool holds_concretely(const JudgedRule& rule) {
  return !is_general(rule) && rule.judgement.verdict == Verdict::Holds;
}

bool has_trait(const Result& group, const char* trait) {
  return std::ranges::count(group.traits, GroupTrait{trait}) != 0;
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

void draw_groups(Screen& screen, std::vector<const Result*> groups, bool verbose) {
  const auto degenerate = std::ranges::stable_partition(
      groups, [&](const Result* group) { return verbose || !has_trait(*group, kDegenerateTrait); });
  const size_t ordinary = std::max<size_t>(groups.size() - degenerate.size(), 1);
  const size_t shown = std::min({groups.size(), ordinary, verbose ? SIZE_MAX : kMostGroups});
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

/// A long guard goes on in the next line, after an `and` or else the `if`.
void draw_wrapped(Screen& screen, std::string_view rule, size_t hanging) {
  size_t indent = 2;
  while (indent + rule.size() > Screen::kWidth) {
    const std::string_view room = rule.substr(0, Screen::kWidth + 1 - indent);
    const std::string_view joint = room.find(" and ") == std::string_view::npos ? " if " : " and ";
    const size_t cut = room.rfind(joint);
    if (cut == std::string_view::npos) break;
    screen.line(indent, rule.substr(0, cut + joint.size()));
    rule.remove_prefix(cut + joint.size());
    indent = hanging;
  }
  screen.line(indent, rule);
}

/// With their clauses in one column, as far as the screen has room.
void draw_general(Screen& screen, const std::vector<std::string>& rules) {
  const auto clauses_at = [](const std::string& rule) {
    return std::min({rule.find(" for "), rule.find(" if "), rule.size()});
  };
  size_t width = 0;
  for (const std::string& rule : rules) {
    if (clauses_at(rule) <= kWidestPlacements) width = std::max(width, clauses_at(rule));
  }
  for (const std::string& rule : rules) {
    const size_t cut = clauses_at(rule);
    const size_t room = Screen::kWidth - std::min(Screen::kWidth, rule.size() - cut + 3);
    const size_t column = room < cut ? width : std::min(width, room);
    const std::string text = fmt::format("{:{}} {}", rule.substr(0, cut), column, rule.substr(cut));
    draw_wrapped(screen, trim(text), std::min(width + 7, kDeepestIndent));
  }
}

/// All of the example's, and short lists with a shard for a few ordinary calls.
void draw_unexplained(Screen& screen, const std::vector<const Result*>& groups) {
  size_t shown = 0;
  size_t hidden_calls = 0;
  size_t hidden_rules = 0;
  for (const Result* group : groups) {
    const std::vector<std::string> rules = rule_texts(*group, is_unexplained);
    if (rules.empty()) continue;
    const std::string title = "and for " + example_of(*group) + ":";
    const bool is_example = has_trait(*group, kExampleTrait);
    // No general rule speaks of a mesh of several axes.
    const bool is_wanted = group->mesh.value_or(Mesh()).axes() > 1 ||
                           (std::ranges::any_of(group->rules, is_unexplained_shard) &&
                            rules.size() <= kMostLeftovers && title.size() + 2 <= Screen::kWidth &&
                            !has_trait(*group, kDegenerateTrait));
    if (is_example || (is_wanted && ++shown <= kMostUnexplainedCalls)) {
      screen.line(2, title, Style::Faint);
      screen.columns(4, rules, is_example ? SIZE_MAX : kLinesOfUnexplained);
    } else {
      ++hidden_calls;
      hidden_rules += rules.size();
    }
  }
  if (hidden_calls == 0) return;
  screen.line(
      2,
      fmt::format("and {} for {} (--verbose shows all)", count_of(hidden_rules, "more rule"),
                  count_of(hidden_calls, "corner case")),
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
