#pragma once

#include <vector>

#include "language/syntax.h"

namespace shardcheck::rules {

/// Of the names that each tensor of a factor rule has, one that was probably meant as a placement.
/// Null if they read as factors.
const Expr* find_lookalike(const std::vector<std::vector<const Expr*>>& tensors);

}  // namespace shardcheck::rules
