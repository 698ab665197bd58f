#include "base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <numeric>
#include <utility>
#include <vector>

#include "base/error.h"

namespace shardcheck {
namespace {

constexpr std::string_view kSpaces = " \t\r\n";
constexpr std::string_view kNoBreakSpace = "\u00a0";

char lower(char letter) {
  return static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
}

}  // namespace

size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<size_t> previous = row;
  std::vector<size_t> older = row;
  const auto same = [&](size_t i, size_t j) { return lower(from[i - 1]) == lower(to[j - 1]); };
  for (size_t i = 1; i <= from.size(); ++i) {
    older.swap(previous);
    previous.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= to.size(); ++j) {
      row[j] = std::min({previous[j - 1] + (same(i, j) ? 0 : 1), previous[j] + 1, row[j - 1] + 1});
      const bool swapped = i > 1 && j > 1 && same(i, j - 1) && same(i - 1, j);
      if (swapped) row[j] = std::min(row[j], older[j - 2] + 1);
    }
  }
  return row.back();
}

std::string lowercase(std::string_view text) {
  std::string result(text);
  std::ranges::transform(result, result.begin(), lower);
  return result;
}

std::string_view trim(std::string_view text) {
  for (size_t before = 0; std::exchange(before, text.size()) != text.size();) {
    text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
    text.remove_suffix(text.size() - (text.find_last_not_of(kSpaces) + 1));
    if (text.starts_with(kNoBreakSpace)) text.remove_prefix(kNoBreakSpace.size());
    if (text.ends_with(kNoBreakSpace)) text.remove_suffix(kNoBreakSpace.size());
  }
  return text;
}

std::string count_of(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string suggestion(std::string_view typed, std::span<const std::string> names) {
  constexpr size_t kLongestName = 200;
  if (typed.size() > kLongestName) return "";
  const std::string* nearest = nullptr;
  size_t shortest = std::max<size_t>(3, typed.size() / 2 + 1);
  for (const std::string& name : names) {
    const size_t distance = edit_distance(typed, name);
    if (distance < shortest) {
      shortest = distance;
      nearest = &name;
    }
  }
  return nearest != nullptr ? fmt::format("; did you mean '{}'?", *nearest) : "";
}

void Scanner::skip_spaces() {
  while (position_ < text_.size()) {
    if (kSpaces.find(text_[position_]) != std::string_view::npos) {
      ++position_;
    } else if (text_.substr(position_).starts_with(kNoBreakSpace)) {
      position_ += kNoBreakSpace.size();
    } else {
      return;
    }
  }
}

bool Scanner::at_end() {
  skip_spaces();
  return position_ == text_.size();
}

bool Scanner::accept(std::string_view token) {
  skip_spaces();
  if (!std::ranges::equal(text_.substr(position_, token.size()), token, {}, lower, lower)) {
    return false;
  }
  position_ += token.size();
  return true;
}

void Scanner::expect(std::string_view token) {
  if (!accept(token)) fail(fmt::format("expected '{}'", token));
}

std::string_view Scanner::word() {
  skip_spaces();
  const size_t start = position_;
  while (position_ < text_.size() &&
         (std::isalnum(static_cast<unsigned char>(text_[position_])) != 0 ||
          text_[position_] == '_')) {
    ++position_;
  }
  return text_.substr(start, position_ - start);
}

std::optional<double> Scanner::number() {
  skip_spaces();
  double value = 0;
  const auto [end, error] =
      std::from_chars(text_.data() + position_, text_.data() + text_.size(), value);
  if (error != std::errc()) return std::nullopt;
  position_ = end - text_.data();
  return value;
}

std::string_view Scanner::until(std::string_view stops) {
  const size_t start = position_;
  position_ = std::min(text_.find_first_of(stops, start), text_.size());
  return text_.substr(start, position_ - start);
}

void Scanner::fail(std::string_view problem) const {
  constexpr size_t kShown = 200;
  throw InputError(fmt::format("{} '{}', column {}: {}", what_, text_.substr(0, kShown),
                               position_ + 1, problem));
}

}  // namespace shardcheck
