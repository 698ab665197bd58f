#pragma once

#include <cmath>
#include <string_view>
#include <vector>

#include "op/call.h"
#include "op/schema.h"

namespace shardcheck {

/// What a parameter means, as far as its type and ATen's naming conventions tell.
enum class Role : uint8_t {
  Operand,
  /// An `out=` tensor, which follows from the result.
  Output,
  Dim,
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

Role role_of(const Parameter& parameter);

/// Whether an integer tensor of this name holds positions in another tensor.
bool names_positions(std::string_view name);
bool names_mask(std::string_view name);
/// Whether a tensor of this name must ascend along its last dimension, which no kernel checks.
bool names_sorted(std::string_view name);

/// Ranges that stand for "every position that the kernel takes", until `settle` finds the ends.
inline constexpr Range kPositions{0, HUGE_VAL};
inline constexpr Range kSignedPositions{-HUGE_VAL, HUGE_VAL};

inline bool holds_positions(const TensorSpec& tensor) {
  return tensor.range == kPositions || tensor.range == kSignedPositions;
}

inline bool is_free(const TensorSpec& tensor) { return !tensor.range && !tensor.values; }

/// False for integers that give structure: indices, offsets, pivots.
inline bool is_data(const TensorSpec& tensor) {
  return is_free(tensor) || is_inexact(tensor.dtype);
}

/// The tensor inputs of a bound call, without its `out=` tensors.
std::vector<TensorSpec*> operands(const Schema& schema, Call& call);

/// The tensor that dims and sizes most likely refer to: the first of the data tensors with the most
/// dimensions, masks aside. Null if the call has no tensor.
const TensorSpec* lead_tensor(const Call& call);

/// The number of elements of the largest tensor.
int64_t largest_numel(const Call& call);

}  // namespace shardcheck
