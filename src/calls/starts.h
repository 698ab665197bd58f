#pragma once

#include <vector>

#include "op/operator.h"
#include "search/roles.h"

namespace shardcheck {

/// Larger results cost time and show nothing new.
inline constexpr int64_t kLargestResult = 2048;

/// Calls to start from. They may be those of related operators: see `adapt`.
struct Examples {
  /// Written by the user, whose ranges and values stay.
  std::vector<Call> declared;
  /// Seen in real runs, with every tensor's values.
  std::vector<Call> observed;
  /// The kernel leaves it to its callers to check that sizes and positions agree, as backward
  /// kernels do. It is then given only the examples' own, since it might accept others and read
  /// past the end of a tensor.
  bool unchecked = false;
  /// The one declared example is the call that the user means, so that a rule's dimensions are its
  /// dimensions. It is among the calls itself, and they all have its numbers of dimensions.
  bool is_anchor = false;
};

/// A call that the kernel accepts.
struct Accepted {
  /// What moves start from. A range that one call needed is thus not handed on to the next.
  Call open;
  /// The same after `settle`.
  Call settled;
};

/// The examples that the kernel accepts, made small, and in one of `dtypes` unless that is empty.
/// If it accepts none, calls guessed from the schema.
std::vector<Accepted> find_starts(const Operator& op, const Examples& examples,
                                  std::span<const DType> dtypes, Draw& draw);

/// For each parameter, its values in `starts`. A string parameter also gets the words that the
/// kernel offers when it complains of a wrong one.
KnownValues known_values(const Operator& op, const std::vector<Accepted>& starts);

}  // namespace shardcheck
