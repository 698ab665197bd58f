#pragma once

#include "op/call.h"

namespace shardcheck {

/// Whether a kernel that accepts `before` can be trusted to accept `after` or to reject it, rather
/// than to crash on it.
bool is_safe_change(const Call& before, const Call& after);

}  // namespace shardcheck
