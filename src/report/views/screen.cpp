#include "report/views/screen.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "report/escape.h"
#include "report/views/counterexample.h"
#include "report/views/describe.h"
#include "report/views/model.h"

namespace shardcheck::views {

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
  std::vector<Row> rows =
      example.fault ? model_rows(example, view.verbose) : rows_of(result.op, example);
  if (std::string own = to_string(example.rule); own != rule.text() && !example.fault) {
    rows.insert(rows.begin(), {"rule", std::move(own)});
  }
  for (const auto& [name, text] : rule.notes) rows.push_back({name, text});
  if (can_replay(report)) rows.push_back({"replay", replay_command(report, result, rule, view)});
  size_t width = 0;
  for (const Row& row : rows) width = std::max(width, row.label.size());
  for (const Row& row : rows) {
    screen.put(fmt::format("{:{}}{:{}}", "", indent, row.label, width + 2), Style::Faint);
    screen.put(row.text).end_line();
  }
}

}  // namespace shardcheck::views
