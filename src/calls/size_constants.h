#pragma once

#include <vector>

#include "op/operator.h"

namespace shardcheck {

/// Variants of `call` in which one size is past a constant that the code slices, splits or counts
/// by: just past it, a multiple of it, and so far that each rank's shard is past it too. None for
/// an operator of one step, whose constants are its arguments.
std::vector<Call> past_size_constants(const Operator& op, const Call& call);

}  // namespace shardcheck
