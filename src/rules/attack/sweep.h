#pragma once

#include <span>
#include <vector>

#include "rules/attack/attack.h"

namespace shardcheck::rules {

/// Calls that chance would hardly give, made from `starts` by resizing a dimension that the family
/// shards. On each of the variation's meshes, and for each way in which the last shard can fall
/// short, they have the least and the greatest size that the guard admits: 16 rows leave the last
/// of 5 ranks empty, and 43 leave the last of 8 a single row.
///
/// A float that scales that dimension also takes each whole value up to 100, since rounding picks
/// another source element at only a few of them.
std::vector<Case> sweep(const Operator& op, const RuleFamily& family, std::span<const Case> starts,
                        Variation& variation);

/// Every way to give the first few of `instances` sizes from 1 to 4, on each of their meshes,
/// smallest first. Dimensions of equal size stay equal.
std::vector<Case> small_cases(const Schema& schema, std::span<const Case> instances, Checks checks);

}  // namespace shardcheck::rules
