#pragma once

#include <optional>
#include <vector>

#include "op/call.h"
#include "op/schema.h"

namespace shardcheck {

/// An integer vector that cuts another tensor into segments, and so must keep fitting its size.
struct Segments {
  /// The position of its argument.
  size_t position = 0;
  /// Otherwise it holds offsets, which are the lengths' running sums.
  bool are_lengths = false;
  bool starts_at_zero = false;
  /// The sizes that it may cut, the likeliest first.
  std::vector<int64_t> totals;

  /// Gives it segments of unequal lengths that cover all of `total`, so that no row goes unwritten.
  void fill(Call& call, int64_t total) const;
};

/// Known by its name or by its values. Throws an InputError if the call has integers that no other
/// sizes are sure to suit, as pivots or several tensors of offsets.
std::optional<Segments> find_segments(const Schema& schema, const Call& call);

}  // namespace shardcheck
