#pragma once

#include <vector>

#include "op/call.h"
#include "op/schema.h"
#include "rules/language/syntax.h"

namespace shardcheck::rules {

/// One of the conditions that an inferred guard may join with `and`.
struct Atom {
  Expr condition;
  /// About 1. Of two guards that fit equally well, the cheaper is taken.
  double cost = 1;
  bool on_dim = false;
};

/// All that inference may say of one operator. Each expression is resolved, with the variable `d`.
struct Vocabulary {
  std::vector<Atom> atoms;
  /// The dimensions that a shard may name, simplest first.
  std::vector<Expr> dims;
  /// What the length of a list of outputs may be.
  std::vector<Expr> counts;
};

/// `examples` give the values of string arguments, and the types of undeclared ones.
Vocabulary vocabulary_of(const Schema& schema, const std::vector<const Call*>& examples);

}  // namespace shardcheck::rules
