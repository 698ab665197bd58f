#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace shardcheck {

std::string lowercase(std::string_view text);
std::string_view trim(std::string_view text);

/// The length of the number that starts `text`, such as "-1e3" or "inf", or 0.
size_t number_length(std::string_view text);
/// Nothing unless all of `text` is a number, spaces aside.
std::optional<double> parse_number(std::string_view text);

/// "1 rule", "2 rules".
std::string count_of(size_t count, std::string_view noun);

/// Ignores letter case. Swapping two neighbours is one edit, as it is one slip in typing.
size_t edit_distance(std::string_view from, std::string_view to);

/// "; did you mean 'x'?" for the name closest to `typed`, or nothing if none is close.
std::string suggestion(std::string_view typed, std::span<const std::string> names);

template <class Items, class Format>
std::string join(const Items& items, std::string_view separator, Format format) {
  std::string text;
  bool first = true;
  for (const auto& item : items) {
    if (!first) text += separator;
    first = false;
    text += format(item);
  }
  return text;
}

template <class Items>
std::string join(const Items& items, std::string_view separator) {
  return join(items, separator, [](const auto& item) { return item; });
}

}  // namespace shardcheck
