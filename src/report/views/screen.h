#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "report/views.h"

namespace shardcheck::views {

enum class Style : uint8_t { Plain, Bold, Faint, Good, Bad, Warning };

Style style_of(Standing standing);

/// Text for a terminal. All that is put on it is escaped.
class Screen {
 public:
  static constexpr size_t kWidth = 100;

  explicit Screen(bool color) : color_(color) {}

  Screen& put(std::string_view text, Style style = Style::Plain);
  void end_line();
  void line(size_t indent, std::string_view text, Style style = Style::Plain);
  /// One empty line, unless nothing or an empty line came before.
  void gap();
  /// Fills lines with aligned items, and counts those that do not fit `most_lines`.
  void columns(size_t indent, const std::vector<std::string>& items, size_t most_lines = SIZE_MAX);

  std::string take() { return std::move(text_); }

 private:
  std::string text_;
  bool color_;
};

/// A rule's counterexample, its notes and the command that replays it.
void draw_counterexample(Screen& screen, size_t indent, const Report& report, const Result& result,
                         const JudgedRule& rule, const View& view);

/// The general rules among the groups', then the concrete ones that they leave unexplained. The
/// groups themselves are drawn if `verbose`, or if there is no general rule.
void draw_discovery(Screen& screen, const std::vector<const Result*>& groups, bool verbose);

}  // namespace shardcheck::views
