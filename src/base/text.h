#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace shardcheck {

std::string lowercase(std::string_view text);
std::string_view trim(std::string_view text);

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

/// Reads one line of text token by token, ignoring spaces and letter case.
class Scanner {
 public:
  /// `what` names the text in error messages.
  Scanner(std::string_view text, std::string_view what) : text_(text), what_(what) {}

  bool at_end();
  /// Consumes `token` if it comes next.
  bool accept(std::string_view token);
  void expect(std::string_view token);
  /// Letters, digits and underscores as typed; empty if none come next.
  std::string_view word();
  std::optional<double> number();
  /// Everything up to the first of `stops`, which is not consumed.
  std::string_view until(std::string_view stops);

  /// Throws an InputError that gives the text and the column.
  [[noreturn]] void fail(std::string_view problem) const;

 private:
  void skip_spaces();

  std::string_view text_;
  std::string_view what_;
  size_t position_ = 0;
};

}  // namespace shardcheck
