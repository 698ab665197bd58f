#pragma once

#include <algorithm>
#include <vector>

#include "op/draw.h"

namespace shardcheck::kernels {

/// How a bag's rows are combined. ATen's third mode takes their maximum, and FBGEMM's keeps them
/// apart.
inline constexpr int64_t kSumBags = 0;
inline constexpr int64_t kMeanBags = 1;

inline TensorSpec fixed_vector(DType dtype, Ints values) {
  Tensor vector(dtype, {std::ssize(values)});
  std::ranges::copy(values, vector.data<int64_t>().begin());
  return TensorSpec::fixed(vector);
}

/// The `count + 1` offsets, from 0, of ragged bags: some are empty and a few are long.
inline std::vector<int64_t> draw_offsets(Draw& draw, int64_t count) {
  std::vector<int64_t> offsets = {0};
  for (int64_t bag = 0; bag < count; ++bag) {
    offsets.push_back(offsets.back() + draw.pick({0, 1, 1, 2, 3, 6}));
  }
  return offsets;
}

}  // namespace shardcheck::kernels
