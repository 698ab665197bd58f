#pragma once

#include <vector>

#include "op/operator.h"

namespace shardcheck {

/// Whether `op` is `functional` with `out=` tensors added.
bool is_out_variant(const Schema& op, const Schema& functional);

/// The calls of `functional` as calls of its `out=` variant `op`. Each `out=` tensor has its
/// result's shape, and its dtype too but for a few calls in which the kernel takes another.
std::vector<Call> with_outputs(const Operator& op, const Operator& functional,
                               const std::vector<Call>& calls);

}  // namespace shardcheck
