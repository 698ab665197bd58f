#include "search/program.h"

#include <fmt/format.h>

#include <charconv>

#include "base/error.h"
#include "base/split.h"

namespace shardcheck {

std::string to_string(const std::vector<Program::Step>& steps) {
  return join(steps, ", ", [](const Program::Step& step) {
    return step.tensor == 0 ? step.name : fmt::format("{}:{}", step.name, step.tensor);
  });
}

std::vector<Program::Step> parse_steps(std::string_view text) {
  std::vector<Program::Step> steps;
  for (const std::string_view item : comma_separated(text)) {
    const size_t colon = item.find(':');
    Program::Step& step = steps.emplace_back(Program::Step{lowercase(trim(item.substr(0, colon)))});
    if (colon == std::string_view::npos) continue;
    const std::string_view digits = trim(item.substr(colon + 1));
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), step.tensor);
    if (error != std::errc() || end != digits.end() || step.tensor < 0) {
      throw InputError(
          fmt::format("the step '{}' needs a tensor's position after its colon", item));
    }
  }
  return steps;
}

}  // namespace shardcheck
