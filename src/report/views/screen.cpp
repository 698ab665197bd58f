#include "report/views/screen.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/text.h"
#include "report/call_text.h"
#include "report/escape.h"
#include "report/views/counterexample.h"
#include "report/views/describe.h"

namespace shardcheck::views {
namespace {

constexpr size_t kMostGroups = 5;
constexpr size_t kLinesOfFirstGroup = 8;
constexpr size_t kLinesOfOtherGroups = 3;

std::vector<std::string> rule_texts(const Result& group) {
  std::vector<std::string> texts;
  texts.reserve(group.rules.size());
  for (const JudgedRule& rule : group.rules) {
    if (rule.judgement.verdict == Verdict::Holds) texts.push_back(rule.text());
  }
  return texts;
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
  const std::vector<std::string> rules = rule_texts(group);
  const std::vector<std::string> usual = rule_texts(first);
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

}  // namespace

Style style_of(Standing standing) {
  constexpr std::array kStyles = {Style::Good, Style::Warning, Style::Bad};
  return kStyles.at(static_cast<size_t>(standing));
}

Screen& Screen::put(std::string_view text, Style style) {
  constexpr std::array kCodes = {"", "1", "2", "32", "1;31", "33"};
  const std::string escaped = escape_terminal(text);
  text_ += color_ && style != Style::Plain
               ? fmt::format("\x1b[{}m{}\x1b[0m", kCodes.at(static_cast<size_t>(style)), escaped)
               : escaped;
  return *this;
}

void Screen::end_line() {
  while (text_.ends_with(' ')) text_.pop_back();
  text_ += '\n';
}

void Screen::line(size_t indent, std::string_view text, Style style) {
  text_.append(indent, ' ');
  put(text, style).end_line();
}

void Screen::gap() {
  if (!text_.empty() && !text_.ends_with("\n\n")) text_ += '\n';
}

void Screen::columns(size_t indent, const std::vector<std::string>& items, size_t most_lines) {
  constexpr size_t kGutter = 4;
  size_t width = kGutter;
  for (const std::string& item : items) width = std::max(width, item.size() + kGutter);
  const size_t across = std::max<size_t>(1, (kWidth + kGutter - indent) / width);
  size_t next = 0;
  for (size_t lines = 0; next < items.size() && lines < most_lines; ++lines) {
    std::string text;
    for (size_t i = 0; i < across && next < items.size(); ++i) {
      text += fmt::format("{:{}}", items[next++], width);
    }
    line(indent, text);
  }
  if (next < items.size())
    line(indent, fmt::format("and {} more", items.size() - next), Style::Faint);
}

void draw_counterexample(Screen& screen, size_t indent, const Report& report, const Result& result,
                         const JudgedRule& rule, const View& view) {
  if (!rule.judgement.counterexample) return;
  const Counterexample& example = *rule.judgement.counterexample;
  std::vector<Row> rows = rows_of(result.op, example);
  if (std::string own = to_string(example.rule); own != rule.text()) {
    rows.insert(rows.begin(), {"rule", std::move(own)});
  }
  for (const auto& [name, text] : rule.notes) rows.push_back({name, text});
  if (can_replay(report)) rows.push_back({"replay", replay_command(report, result, example, view)});
  size_t width = 0;
  for (const Row& row : rows) width = std::max(width, row.label.size());
  for (const Row& row : rows) {
    screen.put(fmt::format("{:{}}{:{}}", "", indent, row.label, width + 2), Style::Faint);
    screen.put(row.text).end_line();
  }
}

void draw_groups(Screen& screen, const std::vector<const Result*>& groups, bool verbose) {
  const size_t shown = verbose ? groups.size() : std::min(groups.size(), kMostGroups);
  for (const Result* group : std::span(groups).first(shown)) {
    screen.line(2, describe_group(*group), Style::Bold);
    if (group->call && group->mesh) {
      screen.put(fmt::format("    such as ({}) on mesh {}", to_full_text(*group->call),
                             to_string(*group->mesh)),
                 Style::Faint);
    }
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

}  // namespace shardcheck::views
