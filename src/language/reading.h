#pragma once

#include "language/factors.h"
#include "language/syntax.h"

namespace shardcheck::rules {

/// What the parser's tree of a line means. Both throw a SyntaxError.
GeneralRule read_rule(Expr tree);
FactorRule read_factors(const Expr& tree);

}  // namespace shardcheck::rules
