#pragma once

#include <optional>
#include <span>
#include <vector>

#include "engine/open.h"
#include "language/syntax.h"

namespace shardcheck::rules {

struct InferredRule {
  /// Resolved.
  GeneralRule rule;
  /// The calls that it survived and was not fitted to, and their informative trials.
  int calls = 0;
  int trials = 0;
};

struct Inference {
  /// Shards first, then contractions, then what Partials pass through.
  std::vector<InferredRule> rules;
  /// The length of the list that the operator returns, if it returns one and a formula fits.
  std::optional<Expr> output_count;

  /// The rules that explain any of `concrete`, which are rules of `instance`.
  std::vector<const InferredRule*> explaining(const Schema& schema, const Case& instance,
                                              std::span<const Rule> concrete) const;
  /// Those of `concrete` that no rule explains.
  std::vector<Rule> unexplained(const Schema& schema, const Case& instance,
                                std::vector<Rule> concrete) const;
};

/// General rules for what `discover` found on calls of `op`. Each has survived other calls, which
/// this draws and runs. Only meshes of one axis are learnt from, and a rule that holds on
/// degenerate calls alone is left out.
Inference infer(const Operator& op, std::span<const Observation> observations,
                const Settings& settings);

}  // namespace shardcheck::rules
