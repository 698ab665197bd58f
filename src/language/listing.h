#pragma once

#include <vector>

#include "language/instantiate.h"
#include "language/table.h"

/// Concrete rules that follow from others, whatever the operator.
namespace shardcheck::rules {

/// The rule with R for each input placement that gives every rank the same empty tensor: any
/// Partial of a tensor without elements, and a shard of a dimension of size 0.
Rule plain_form(Rule rule, const Site& site);

/// All that `general` claims of a call on one mesh axis, as discovery would list it: with every
/// combination and form of its rules, and without the all-R rule and the Partials that an R output
/// implies.
Listing list_rules(std::span<const GeneralRule> general, const Site& site);

/// The rule that always holds.
Rule replicated_rule(const Site& site);

}  // namespace shardcheck::rules
