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

/// Calls `visit` with `value` if it is a `T`, or with each `T` in it if it is a list.
template <class T, class V, class Visit>
void for_each_of(V& value, Visit&& visit) {
  if (value.template is<T>()) return visit(value.template as<T>());
  if (!value.template is<Value::List>()) return;
  for (auto& item : value.template as<Value::List>()) for_each_of<T>(item, visit);
}

/// Each `T` in those arguments of a bound call whose role is `wanted`.
template <class T>
std::vector<T*> parts_of(const Schema& schema, Call& call, bool (*wanted)(Role)) {
  std::vector<T*> parts;
  for (size_t i = 0; i < call.args.size(); ++i) {
    if (wanted(schema.parameters[i].role))
      for_each_of<T>(call.args[i].value, [&](T& part) { parts.push_back(&part); });
  }
  return parts;
}

/// The tensor inputs of a bound call, without its `out=` tensors.
inline std::vector<TensorSpec*> operands(const Schema& schema, Call& call) {
  return parts_of<TensorSpec>(schema, call, [](Role role) { return role != Role::Output; });
}

/// For each tensor input, the position of the argument that holds it.
std::vector<size_t> owners_of(const Call& call);

/// The tensor that dims and sizes most likely refer to: the first of the data tensors with the most
/// dimensions, masks aside. Null if the call has no tensor.
const TensorSpec* lead_tensor(const Schema& schema, const Call& call);

/// Whether the given values of some boundaries descend, and no `sorter` puts them in order.
bool has_unsorted_boundaries(const Schema& schema, const Call& call);

/// For each parameter, some values that the kernel takes. It may be empty.
using KnownValues = std::vector<Value::List>;

/// Adds the arguments of a bound call, but for tensors and None.
void learn_values(const Schema& schema, const Call& call, KnownValues& known);

/// The number of elements of the largest tensor.
int64_t largest_numel(const Call& call);

}  // namespace shardcheck
