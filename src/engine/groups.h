#pragma once

#include <span>
#include <string>
#include <vector>

#include "engine/open.h"

namespace shardcheck {

/// A property of a call, such as "self.ndim" being "2", or "alpha" being "negative".
struct Trait {
  std::string name;
  std::string value;

  auto operator<=>(const Trait&) const = default;
};

/// The calls of an open operator that have the same rules.
struct Group {
  /// Positions among the observations. The first is the best example.
  std::vector<size_t> members;
  /// A few traits that all members have and that tell them from the other groups' calls.
  std::vector<Trait> traits;
};

/// Largest group first.
std::vector<Group> group_by_rules(std::span<const Observation> observations);

}  // namespace shardcheck
