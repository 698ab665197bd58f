#pragma once

#include <string>
#include <string_view>

/// Each keeps users' text as text in one kind of output.
namespace shardcheck {

/// One line of valid UTF-8, with control characters spelled out: "\x1b".
std::string escape_terminal(std::string_view text);
/// For HTML and XML, in content and in quoted attributes. Line breaks stay.
std::string escape_markup(std::string_view text);
/// A code span, which is also safe in a table's cell. Nothing in it links, mentions or formats.
/// What is longer than `longest` is cut there.
std::string markdown_code(std::string_view text, size_t longest = std::string_view::npos);
/// One word of a POSIX shell.
std::string escape_shell(std::string_view text);

}  // namespace shardcheck
