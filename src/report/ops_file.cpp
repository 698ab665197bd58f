#include "report/ops_file.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/split.h"

namespace shardcheck {

std::vector<Pattern> parse_ops(std::string_view text, std::string_view source) {
  std::vector<Pattern> patterns;
  size_t number = 0;
  for (const std::string_view line : split(text, '\n')) {
    ++number;
    for (std::string& name : comma_separated(line.substr(0, line.find('#')))) {
      patterns.push_back({std::move(name), fmt::format("{}, line {}", source, number)});
    }
  }
  if (patterns.empty()) throw InputError(fmt::format("{}: it names no operator", source));
  return patterns;
}

}  // namespace shardcheck
