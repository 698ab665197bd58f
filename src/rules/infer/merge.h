#pragma once

#include <optional>
#include <vector>

#include "language/syntax.h"
#include "op/schema.h"

namespace shardcheck::rules {

constexpr bool is_order(Reduction kind) { return kind == Reduction::Min || kind == Reduction::Max; }

/// Whether it has a `P(min)` or a `P(max)`.
bool keeps_order(const GeneralRule& rule);
/// Whether it names a dimension to shard.
bool shards(const GeneralRule& rule);

/// The rule with its inputs' first kind of Partial as a variable over `kinds`, if that is one of
/// them.
std::optional<GeneralRule> over_kinds(GeneralRule rule, const std::vector<Reduction>& kinds,
                                      const Schema& schema);

/// One rule that says just what both do, if they differ only in their kinds or in one item.
std::optional<GeneralRule> merged(const GeneralRule& a, const GeneralRule& b, const Schema& schema);

}  // namespace shardcheck::rules
