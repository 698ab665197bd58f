#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace shardcheck {

/// An operator's name or glob as it was typed, and where.
struct Pattern {
  std::string text;
  std::string origin;
};

/// The patterns of an ops file. Throws an InputError if it has none.
std::vector<Pattern> parse_ops(std::string_view text, std::string_view source);

}  // namespace shardcheck
