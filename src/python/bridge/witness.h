#pragma once

#include <memory>
#include <span>

#include "op/operator.h"

// A worker process notes the call that it is about to run in memory that its parent can read, so
// that the parent can name the call after a crash.

namespace shardcheck {

/// Where the notes go from now on, each ending in a zero byte; nowhere if `memory` is empty.
void set_witness(std::span<char> memory);

/// `kernel`, made to note `call` before each run.
std::shared_ptr<Kernel> witnessed(std::shared_ptr<Kernel> kernel, const Operator& op,
                                  const Call& call);

}  // namespace shardcheck
