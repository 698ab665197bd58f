#pragma once

#include <cstdint>

namespace shardcheck {

struct Parameter;

/// What a parameter means. All code that treats arguments by their meaning asks `Parameter::role`.
enum class Role : uint8_t {
  /// A tensor of any values.
  Data,
  /// A tensor that, if it is an integer one, holds positions in another tensor.
  Index,
  Mask,
  /// A tensor that must ascend along its last dimension, which no kernel checks.
  Boundaries,
  /// Tensors that cut another into segments, or order its rows.
  Offsets,
  Lengths,
  Pivots,
  /// An `out=` tensor, which follows from the result.
  Output,
  Dim,
  /// A list that may spell out the result's shape, as that of `view` does. A rank is given its own.
  Shape,
  /// Any other list of sizes, such as `kernel_size`.
  Sizes,
  /// An enum passed as an int, such as `reduction`. Kernels seldom reject values past the last.
  Choice,
  Integer,
  Number,
  Flag,
  Text,
  DType,
  /// A device, a generator, or a promise about values such as `assume_unique`: never varied.
  Setting,
};

/// Whether it is a tensor that the operator reads.
constexpr bool is_operand(Role role) { return role < Role::Output; }

/// Whether its values are valid only beside tensors of certain sizes, which few kernels check.
constexpr bool describes_others(Role role) { return role >= Role::Offsets && role <= Role::Pivots; }

/// Whether its integers may equal the size of a dimension, and must then change with it.
constexpr bool may_hold_sizes(Role role) {
  return role == Role::Shape || role == Role::Sizes || role == Role::Integer;
}

/// What the parameter's type and ATen's naming conventions tell. Users' operators that follow the
/// conventions thus need no annotations.
Role conventional_role(const Parameter& parameter);

}  // namespace shardcheck
