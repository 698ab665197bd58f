#pragma once

#include <optional>

#include "op/call.h"
#include "op/schema.h"

namespace shardcheck {

/// `Operator::tie_dim` for ATen's operators, whose documentation leaves ties open for unstable
/// sorts, `topk`, `kthvalue`, `median` and `mode`. `argmax` and `max.dim` promise the first index.
std::optional<int64_t> aten_tie_dim(const Schema& schema, const Call& call, size_t output);

/// Whether `actual` is as good an answer as `expected`: along `dim` of `source` it names distinct
/// positions that hold the same values.
bool selects_same_values(const Tensor& source, int64_t dim, const Tensor& expected,
                         const Tensor& actual);

}  // namespace shardcheck
