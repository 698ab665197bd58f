#pragma once

#include <span>
#include <vector>

#include "engine/open.h"
#include "language/syntax.h"

namespace shardcheck::rules {

/// What makes a call of a custom operator shaped like the user's example. Apart from the first
/// tensor and those of its shape, tensors keep their numbers of dimensions, and equal shapes stay
/// equal.
///
/// Python code accepts far more than its author meant, such as a vector for a weight matrix. Rules
/// are learnt under the premise, and keep it in their guards only if they need it.
class Premise {
 public:
  /// It asks nothing of any other operator. The operator must outlive it.
  Premise(const Operator& op, std::span<const Observation> observations);

  bool empty() const { return conditions_.empty(); }
  bool admits(const Case& instance) const;
  GeneralRule added_to(GeneralRule rule) const;

 private:
  const Schema& schema_;
  std::vector<Expr> conditions_;
};

}  // namespace shardcheck::rules
