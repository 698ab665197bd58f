#pragma once

#include <cstdint>

#include "mesh/mesh.h"
#include "op/call.h"

namespace shardcheck {

/// Every rank's share of a Partial is held at once, in 8 bytes an element.
inline constexpr int64_t kMaxSimulatedElements = int64_t{1} << 28;

/// The elements of a call's inputs times the ranks. Throws an InputError past the limit.
int64_t simulated_elements(const Call& call, const Mesh& mesh);

}  // namespace shardcheck
