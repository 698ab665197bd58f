#include "report/escape.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cctype>

namespace shardcheck {
namespace {

/// The length of the printable UTF-8 character that starts `text`, or 0 if there is none.
size_t printable_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  const size_t length = std::countl_one(lead);
  if (length < 2 || length > 4 || length > text.size()) return 0;
  char32_t code = lead & (0xffU >> length);
  for (const unsigned char byte : text.substr(1, length - 1)) {
    if (std::countl_one(byte) != 1) return 0;
    code = code << 6 | (byte & 0x3f);
  }
  // The lowest bound also leaves out the C1 controls; XML forbids the rest.
  constexpr std::array<char32_t, 3> kLowest = {0xa0, 0x800, 0x10000};
  const bool forbidden = (code >= 0xd800 && code < 0xe000) || code == 0xfffe || code == 0xffff;
  return code >= kLowest[length - 2] && code <= 0x10ffff && !forbidden ? length : 0;
}

/// `replacement` gives what to write for a byte, or nothing to treat it as any other.
template <class Replacement>
std::string escape(std::string_view text, Replacement replacement) {
  std::string escaped;
  escaped.reserve(text.size());
  while (!text.empty()) {
    const size_t length = printable_length(text);
    if (const std::string_view replaced = replacement(text[0]); !replaced.empty()) {
      escaped += replaced;
    } else if (length > 0) {
      escaped += text.substr(0, length);
    } else {
      escaped += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return escaped;
}

}  // namespace

std::string escape_terminal(std::string_view text) {
  return escape(text, [](char letter) { return letter == '\n' || letter == '\t' ? " " : ""; });
}

std::string escape_markup(std::string_view text) {
  return escape(text, [](char letter) {
    switch (letter) {
      case '&':
        return "&amp;";
      case '<':
        return "&lt;";
      case '>':
        return "&gt;";
      case '"':
        return "&quot;";
      case '\n':
        return "\n";
      default:
        return "";
    }
  });
}

std::string markdown_code(std::string_view text, size_t longest) {
  if (text.empty()) return "";
  if (text.size() > longest) return markdown_code(fmt::format("{:.{}}...", text, longest));
  // A backslash of the user's would undo the one before a bar.
  std::string code;
  for (const char letter : escape_terminal(text)) {
    if (letter == '|') code += code.ends_with('\\') ? " \\" : "\\";
    code += letter;
  }
  std::string fence = "`";
  while (code.find(fence) != std::string::npos) fence += fence;
  return fence.size() == 1 ? fence + code + fence : fmt::format("{0} {1} {0}", fence, code);
}

std::string escape_shell(std::string_view text) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || std::string_view("_-./").find(letter) != std::string::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  std::string quoted = "'";
  for (const char letter : text) quoted += letter == '\'' ? R"('\'')" : std::string(1, letter);
  return quoted + "'";
}

}  // namespace shardcheck
