#pragma once

#include <cstdint>

#include "base/random.h"
#include "engine/trial/domain.h"

namespace shardcheck {

/// Sets `inputs` to the full values of trial number `attempt`.
///
/// Attempts cycle through regimes, because no one kind of value exposes every fault: eighths never
/// show that rounding is not linear, nor random floats that ties matter.
void draw_inputs(const Domain& domain, int64_t attempt, Random& random, Tensors& inputs);

/// Whether that attempt draws its values on one landmark after another, in place of a regime.
bool is_aimed(int64_t attempt);

}  // namespace shardcheck
