#pragma once

#include <cstddef>
#include <string>
#include <string_view>

/// In each of these "-" is stdin or stdout, and a failure is an InputError that names the path.
namespace shardcheck {

inline constexpr size_t kMaxFileBytes = size_t{1} << 28;

/// A UTF-8 file's text, without its byte order mark and with "\n" ending each line.
std::string read_text(const std::string& path);

/// Throws now what `write_text` would probably throw later.
void require_writable(const std::string& path);

/// Replaces the file whole or not at all. A pipe that its reader has closed is no failure.
void write_text(const std::string& path, std::string_view text);

}  // namespace shardcheck
