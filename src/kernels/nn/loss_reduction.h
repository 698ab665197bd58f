#pragma once

#include <cstdint>

#include "op/draw.h"

namespace shardcheck::kernels {

/// The values of a loss's `reduction` argument.
inline constexpr int64_t kNoReduction = 0;
inline constexpr int64_t kMeanReduction = 1;
inline constexpr int64_t kSumReduction = 2;

inline int64_t draw_reduction(Draw& draw) { return draw.between(kNoReduction, kSumReduction); }

}  // namespace shardcheck::kernels
