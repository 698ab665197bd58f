#pragma once

#include <cmath>
#include <vector>

#include "op/call.h"
#include "op/schema.h"

// What the tensors of a call are for. `Parameter::role` says what each argument means.

namespace shardcheck {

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

/// For each tensor input, the position of the argument that holds it.
std::vector<size_t> owners_of(const Call& call);

/// Calls `visit` with each integer in those arguments of a bound call whose role is `wanted`.
template <class Wanted, class Visit>
void for_each_integer(const Schema& schema, Call& call, Wanted wanted, Visit visit) {
  for (size_t i = 0; i < call.args.size(); ++i) {
    if (!wanted(schema.parameters[i].role)) continue;
    for_each_leaf(call.args[i].value, [&](Value& leaf) {
      if (leaf.is<int64_t>()) visit(leaf.as<int64_t>());
    });
  }
}

/// The tensor that dims and sizes most likely refer to: the first of the data tensors with the most
/// dimensions, masks aside. Null if the call has no tensor.
const TensorSpec* lead_tensor(const Schema& schema, const Call& call);

/// For each parameter, some values that the kernel takes. It may be empty.
using KnownValues = std::vector<Value::List>;

/// Adds the arguments of a bound call, but for tensors and None.
void learn_values(const Schema& schema, const Call& call, KnownValues& known);

/// The number of elements of the largest tensor.
int64_t largest_numel(const Call& call);

}  // namespace shardcheck
