#pragma once

#include <span>
#include <vector>

#include "op/operator.h"
#include "search/case.h"

// Which calls of an operator are like those that people make.

namespace shardcheck {

/// Whether the operator is neither built in nor PyTorch's own. Its kernel is then most likely
/// Python and slow, and the first of its drawn calls is the user's example.
bool is_custom(const Operator& op);

/// Whether `variant` has a float tensor wherever `example` has one, or else None.
bool keeps_floats(const Call& example, const Call& variant);

/// False if a custom operator is given an integer where all its `drawn` calls have a float.
bool is_in_domain(const Operator& op, std::span<const Case> drawn, const Call& call);

/// Tells ordinary tensors from those that are empty or constant, or have a size of 1.
class OrdinaryTensors {
 public:
  /// A parameter may have a size of 1 if it has one in all `drawn` calls or in the user's example,
  /// as the saved mean of a normalisation does.
  OrdinaryTensors(const Operator& op, std::span<const Case> drawn);

  bool operator()(const Case& instance) const;

 private:
  /// By the parameter's position.
  std::vector<bool> may_be_thin_;
  bool may_be_scalars_ = true;
};

}  // namespace shardcheck
