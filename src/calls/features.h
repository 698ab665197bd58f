#pragma once

#include <bitset>
#include <cstdint>
#include <vector>

#include "op/call.h"
#include "op/schema.h"

namespace shardcheck {

/// One trait of a call that a sharding rule may depend on, such as "`alpha` is negative" or
/// "`index` is shorter than `self` in dimension 0".
struct Feature {
  /// A hash of the trait.
  uint32_t id;
  /// How often it should turn up.
  float weight;
};

/// The ways in which a call is out of the ordinary: its dtype, a size of 1, broadcasting and so on.
/// Each may make a system take another path, and so hide what the other features would show.
using Oddities = std::bitset<16>;

struct Description {
  std::vector<Feature> features;
  Oddities oddities;
  /// How many flags and numbers are not at their defaults or, for want of one, at 0 or 1.
  int unusual_arguments = 0;
};

Description describe(const Schema& schema, const Call& call);

}  // namespace shardcheck
