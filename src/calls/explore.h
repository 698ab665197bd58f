#pragma once

#include <vector>

#include "calls/starts.h"
#include "op/operator.h"

namespace shardcheck {

/// `Operator::sample` for an operator of which only the schema, the kernel and perhaps some
/// examples are known.
///
/// Each call is climbed to from an earlier one: a move stays if it adds to the coverage and
/// the kernel accepts it. A larger count gives the same calls first.
std::vector<Call> explore(const Operator& op, const Examples& examples, const Sampling& sampling);

}  // namespace shardcheck
