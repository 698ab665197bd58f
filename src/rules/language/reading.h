#pragma once

#include "rules/language/factors.h"
#include "rules/language/syntax.h"

namespace shardcheck::rules {

/// What the parser's tree of a line means. Both throw a SyntaxError.
GeneralRule read_rule(Expr tree);
FactorRule read_factors(const Expr& tree);

}  // namespace shardcheck::rules
