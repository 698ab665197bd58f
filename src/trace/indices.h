#pragma once

#include <optional>
#include <vector>

#include "op/trace.h"

namespace shardcheck {

/// What the steps of a run do with the values of an integer input.
struct IndexUse {
  /// The size of the smallest dimension that they index, if they index any.
  std::optional<int64_t> bound;
  /// Whether they are tokens or labels, for which any value will do at any position. Other indices
  /// may have to be sorted or distinct.
  bool is_free = false;
  /// The values that a step treats apart: a padding index, an ignored label, the 0 of `x == 0`.
  std::vector<int64_t> special;
};

/// `inputs` is how many the run has.
IndexUse index_use_of(const Trace& trace, int input, int inputs);

}  // namespace shardcheck
