#pragma once

#include <cstddef>
#include <string>
#include <string_view>

/// In each of these "-" is stdin or stdout, and a failure is an InputError that names the path.
namespace shardcheck {

inline constexpr size_t kMaxFileBytes = size_t{1} << 28;

/// A UTF-8 file's text, without its byte order mark and with "\n" ending each line.
std::string read_text(const std::string& path);

bool is_stdout(const std::string& path);
/// Whether a regular file is there.
bool is_file(const std::string& path);
/// Whether writing to one would replace the other.
bool same_file(const std::string& a, const std::string& b);
/// "out/report.partial.json" for "out/report.json".
std::string partial_path(const std::string& path);
/// A path of this process's own in the system's folder for temporary files.
std::string temporary_path(std::string_view name);

/// Throws now what `write_text` would probably throw later.
void require_writable(const std::string& path);

/// Replaces the file whole or not at all. A pipe that its reader has closed is no failure.
void write_text(const std::string& path, std::string_view text);

}  // namespace shardcheck
