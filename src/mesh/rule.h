#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "mesh/placement.h"

namespace shardcheck {

/// The most combinations of input placements that are listed for one call, unless more are asked
/// for.
inline constexpr int64_t kDefaultBudget = 20'000;
/// The most rules that are listed for one combination of input placements. Several empty or
/// constant outputs multiply them without telling more.
inline constexpr int kRulesPerCandidate = 1024;

/// The claim that inputs placed one way give outputs placed another, with no communication.
struct Rule {
  std::vector<Layout> inputs;
  /// Nothing is claimed of an output without a layout: `_`.
  std::vector<std::optional<Layout>> outputs;
  /// The operator's named rewrite that each rank's arguments go through, if any.
  std::string rewrite;

  bool operator==(const Rule&) const = default;
};

/// "S(1), S(0) -> P(sum)".
std::string to_string(const Rule& rule);

/// Reads what `to_string` writes and DTensor's spellings. Throws an InputError.
Rule parse_rule(std::string_view text);
Layout parse_layout(std::string_view text);

/// A shard or a Partial that is written as one word: `S0`, `Shard_0`, `Psum`, `PartialMax`.
std::optional<Placement> find_placement(std::string_view word);

/// The number of mesh axes that the rule is written for.
int axes_of(const Rule& rule);

/// The order in which rules are listed: by inputs, R before S before P.
bool listed_before(const Rule& a, const Rule& b);

}  // namespace shardcheck
