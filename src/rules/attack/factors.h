#pragma once

#include <string>
#include <vector>

#include "language/factors.h"
#include "rules/attack/attack.h"

namespace shardcheck::rules {

/// The factors that a rule lets a mesh axis shard alone, with each rank running the kernel on its
/// pieces: those that an input has, that are major wherever they stand, and that no clause bars.
std::vector<std::string> shardable_factors(const FactorRule& rule);

/// What the rule claims of one factor, on calls whose shapes fit it and whose ranks divide the
/// factor's size. The rule must outlive it.
///
/// An output that lacks the factor is P(sum) if it is a reduction factor, and else R. In an
/// einsum, each factor that no output has is a reduction factor.
RuleFamily family_of(const FactorRule& rule, const std::string& factor, const Operator& op);

}  // namespace shardcheck::rules
