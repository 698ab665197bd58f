#pragma once

#include <span>
#include <vector>

#include "rules/attack/attack.h"

namespace shardcheck::rules {

/// Calls that chance would hardly give, made from `starts` by resizing a dimension that the thesis
/// shards. On each mesh, and for each way in which the last shard can fall short, they have the
/// least and the greatest size that the guard admits: 16 rows leave the last of 5 ranks empty, and
/// 43 leave the last of 8 a single row.
///
/// A float that scales that dimension also takes each whole value up to 100, since rounding picks
/// another source element at only a few of them.
std::vector<Instance> sweep(const Operator& op, const Thesis& thesis,
                            std::span<const Instance> starts, std::span<const Mesh> meshes,
                            const Reach& reach, Draw& draw);

}  // namespace shardcheck::rules
