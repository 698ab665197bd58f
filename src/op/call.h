#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "op/value.h"

namespace shardcheck {

struct Argument {
  std::string name;
  Value value;

  bool operator==(const Argument&) const = default;
};

/// The arguments of one call. Operators and the engine take *bound* calls, which have every
/// parameter in schema order (see `bind_call`); files and reports hold only those that matter.
struct Call {
  std::vector<Argument> args;

  /// Null if there is no such argument.
  const Value* find(std::string_view name) const;
  Value* find(std::string_view name);

  /// The tensor inputs in the order that a rule lists them.
  std::vector<const TensorSpec*> tensors() const;
  std::vector<TensorSpec*> tensors();
  /// Their names: "self", "tensors[1]".
  std::vector<std::string> tensor_names() const;

  bool operator==(const Call&) const = default;
};

/// "self=float32[4, 6], dim=[0]".
std::string to_string(const Call& call);

}  // namespace shardcheck
