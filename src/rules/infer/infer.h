#pragma once

#include <optional>
#include <span>
#include <vector>

#include "engine/open.h"
#include "language/syntax.h"

namespace shardcheck::rules {

/// How hard inference works. The defaults suit `discover`.
struct Effort {
  /// Variations of the observed calls to learn from as well.
  int variations = 32;
  /// More of them after each review, of the calls that are left unexplained.
  int probes = 0;
  /// Calls to learn from and to attack with that a search for unusual ones finds, as for `audit`.
  /// It is for kernels that check their arguments.
  int explored = 0;
  /// The most times that rules are proposed and attacked.
  int rounds = 6;
  /// The other calls that attack each rule, and the fewest that it must survive.
  int attacks = 24;
  int least_attacks = 8;
  /// The calls that attack a rule once more before it is given out.
  int final_attacks = 32;
  /// The refuting calls to learn from when a rule falls.
  int refutations = 3;
  /// The least share of the concrete rules that a general one must explain to be worth a line.
  double least_share = 0.012;
  /// Calls that must not be missed: those of real models, and those that catch false rules. Each is
  /// learnt from with its variations, and attacks start from it.
  std::span<const Case> examples;
};

struct InferredRule {
  /// Resolved.
  GeneralRule rule;
  /// The calls that it survived and was not fitted to, and their informative trials.
  int calls = 0;
  int trials = 0;
};

struct Inference {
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
/// this draws and runs. Only meshes of one axis are learnt from. Without an `effort`,
/// it follows `settings.calls`.
Inference infer(const Operator& op, std::span<const Observation> observations,
                const Settings& settings, std::optional<Effort> effort = {});

}  // namespace shardcheck::rules
