#pragma once

#include <vector>

#include "language/syntax.h"
#include "op/operator.h"

namespace shardcheck::rules {

/// What an inferred rule of one operator may write outside its guard. Each expression is resolved,
/// with the variable `d`.
struct Spellings {
  explicit Spellings(const Operator& op);

  /// The dimensions that a shard may name, simplest first.
  std::vector<Expr> dims;
  /// What the length of a list of outputs may be.
  std::vector<Expr> counts;
};

}  // namespace shardcheck::rules
