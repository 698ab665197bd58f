#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "op/call.h"

namespace shardcheck {

/// What is done around a case's own call. A step has no sizes, so it fits the call as that shrinks.
struct Program {
  /// The audited system says which steps there are, and what each does: "transposed", "backward".
  struct Step {
    std::string name;
    /// The position of the input or the result that it works on.
    int tensor = 0;

    /// The plainest step of its kind: "backward" for "backward twice".
    std::string family() const { return name.substr(0, name.find(' ')); }
    bool operator==(const Step&) const = default;
  };

  /// Another call of the same operator, which is made first and leaves its mark in the caches.
  std::optional<Call> earlier;
  std::vector<Step> steps;
  /// What is compared at the end, as an expression such as "x0.grad", or `kAllThatIsSeen`. If it is
  /// empty, there are no steps, and the call's own tensor results are compared.
  std::string shows;

  bool empty() const { return !earlier && shows.empty(); }
  bool operator==(const Program&) const = default;
};

/// Results, returned numbers, inputs afterwards, strides and gradients.
inline constexpr const char* kAllThatIsSeen = "*";

/// "transposed:1, backward". The first tensor's position is left out.
std::string to_string(const std::vector<Program::Step>& steps);
/// Throws an InputError for a position that is no number.
std::vector<Program::Step> parse_steps(std::string_view text);

}  // namespace shardcheck
