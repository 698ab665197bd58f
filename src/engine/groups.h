#pragma once

#include <span>
#include <string>
#include <vector>

#include "engine/open.h"

namespace shardcheck {

/// The calls of an open operator that have the same rules.
struct Group {
  /// Positions among the observations. The first is the best example.
  std::vector<size_t> members;
  /// A few traits that all members have and that tell them from the other groups' calls.
  std::vector<std::string> traits;
};

/// Largest group first.
std::vector<Group> group_by_rules(const Operator& op, std::span<const Observation> observations);

}  // namespace shardcheck
