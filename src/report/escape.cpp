#include "report/escape.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <tao/pegtl.hpp>

namespace shardcheck {
namespace {

/// The length of the printable UTF-8 character that starts `text`, or 0 if there is none.
size_t printable_length(std::string_view text) {
  namespace peg = tao::pegtl;
  // Without the C0 and C1 controls, and the two characters that XML forbids.
  using Printable = peg::utf8::ranges<0x20, 0x7e, 0xa0, 0xfffd, 0x10000, 0x10ffff>;
  peg::memory_input<peg::tracking_mode::lazy, peg::eol::lf, const char*> input(text, "");
  return Printable::match(input) ? text.size() - input.size() : 0;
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
