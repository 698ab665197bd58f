#pragma once

#include <functional>
#include <string>
#include <unordered_set>
#include <vector>

#include "engine/open.h"
#include "language/syntax.h"
#include "search/moves.h"

namespace shardcheck::rules {

/// The concrete rules that one general rule, or one factor, stands for on an operator's calls.
struct RuleFamily {
  /// How many of its conditions the call fails. A search asks this of many variants.
  std::function<int(const Case&)> distance;
  /// The rules for a call that has these results.
  std::function<std::vector<Rule>(const Case&, TensorList results)> rules;
  /// The numbers that its guard mentions, but for 0 and 1, which every generator gives.
  std::vector<double> landmarks;

  bool concerns(const Case& instance) const { return distance(instance) == 0; }
};

/// What a resolved rule claims. The schema and the rule must outlive it. A call on which it stands
/// for too many rules is passed over, unless it is `pinned`.
RuleFamily family_of(const GeneralRule& rule, const Schema& schema, bool pinned = false);

inline Checks checks_of(const Operator& op) {
  return op.checks_everything() ? Checks::Everything : Checks::DTypes;
}

/// How calls are varied to refute a rule: as far as the kernel can be trusted to check them. The
/// arguments must outlive it.
Variation hostile_variation(const Operator& op, const Settings& settings, Draw& draw);

/// False if even the all-R rule fails, as when a kernel accepts size arguments that contradict its
/// tensors. Such a call says nothing of any rule.
bool is_coherent(const Operator& op, const Case& instance);

/// By `identity_of`.
using CallSet = std::unordered_set<std::string>;

struct AttackPlan {
  /// Calls to try as they are, in order.
  std::span<const Case> drawn;
  /// Calls that are only varied. Those of `drawn` that the family concerns join them.
  std::vector<Case> seeds;
  /// Calls on which the rule fails and which its guard only just keeps out. If the guard keeps them
  /// out for the wrong reason, a small change lets one in.
  std::vector<Case> near_misses;
  /// Calls that prove nothing, because the family was fitted to them.
  const CallSet* fitted = nullptr;
  /// How many calls to judge of `drawn`, how many variations, and how many at least in all.
  int drawn_calls = 0;
  int varied_calls = 0;
  int calls = 0;
  /// How many refuting calls to look for. All but the first are variations of those found.
  int refutations = 1;
  /// A rule with wildcards stands for hundreds on one call, and other calls teach more than they
  /// do.
  size_t rules_per_call = 6;
  /// Whether a family that has survived the rest is swept (see `sweep`).
  bool sweeps = false;
};

/// The call and the mesh on which a rule was refuted, without the values.
inline Case instance_of(const Counterexample& example) {
  return {example.origin.value_or(example.call), example.mesh};
}

struct AttackResult {
  std::vector<Counterexample> refutations;
  /// Calls that the family gave rules for, those on which one held, and their informative trials.
  int claimed = 0;
  int survived = 0;
  int trials = 0;
  SetAsideCounts set_aside;
  /// The latest reason why a call showed nothing.
  std::string doubt;
};

/// Looks for calls on which a rule of the family fails. Each call gets `settings.trials` trials.
AttackResult attack(const Operator& op, const RuleFamily& family, AttackPlan plan,
                    const Settings& settings);

}  // namespace shardcheck::rules
