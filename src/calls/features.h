#pragma once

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
  /// How often it should turn up. Everyday traits weigh more, so that an odd one is mostly met
  /// beside plain ones that do not mask it.
  float weight;
};

std::vector<Feature> features_of(const Schema& schema, const Call& call);

}  // namespace shardcheck
