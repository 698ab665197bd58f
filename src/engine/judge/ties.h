#pragma once

#include "tensor/tensor.h"

namespace shardcheck {

/// Whether `actual` is as good an answer as `expected`: along `dim` of `source` it names distinct
/// positions that hold the same values.
bool selects_same_values(const Tensor& source, int64_t dim, const Tensor& expected,
                         const Tensor& actual);

}  // namespace shardcheck
