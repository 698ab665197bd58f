#pragma once

#include <functional>
#include <string>
#include <unordered_set>
#include <vector>

#include "rules/attack/variation.h"
#include "rules/language/syntax.h"

namespace shardcheck::rules {

/// Concrete rules claimed of some of an operator's calls.
struct Thesis {
  /// How many of its conditions the call fails. It runs no kernel, so it is cheap to ask.
  std::function<int(const Instance&)> distance;
  /// The rules for a call that has these results.
  std::function<std::vector<Rule>(const Instance&, TensorList results)> rules;

  bool concerns(const Instance& instance) const { return distance(instance) == 0; }
};

/// What a resolved rule claims. The schema and the rule must outlive it. A call on which it stands
/// for too many rules is passed over, unless it is `pinned`.
Thesis thesis_of(const GeneralRule& rule, const Schema& schema, bool pinned = false);

/// The numbers that the rule's guard mentions, but for 0 and 1, which every generator gives.
std::vector<double> landmarks_of(const GeneralRule& rule);

using CallSet = std::unordered_set<std::string>;
/// What tells an instance from the others in a `CallSet`.
std::string identity_of(const Instance& instance);

/// False if even the all-R rule fails, as when a kernel accepts size arguments that contradict its
/// tensors. Such a call says nothing of any rule.
bool is_coherent(const Operator& op, const Instance& instance);

struct Campaign {
  /// Calls to try as they are, in order.
  std::span<const Instance> drawn;
  /// Calls that are only varied. Those of `drawn` that the thesis concerns join them.
  std::vector<Instance> seeds;
  /// Calls on which the rule fails and which its guard only just keeps out. If the guard keeps them
  /// out for the wrong reason, a small change lets one in.
  std::vector<Instance> near_misses;
  /// Calls that prove nothing, because the thesis was fitted to them.
  const CallSet* fitted = nullptr;
  /// How many calls to judge of `drawn`, how many variations, and how many at least in all.
  int drawn_calls = 0;
  int varied_calls = 0;
  int calls = 0;
  /// How many refuting calls to look for. All but the first are variations of those found.
  size_t refutations = 1;
  /// A rule with wildcards stands for hundreds on one call, and other calls teach more than they
  /// do.
  size_t rules_per_call = 6;
  Reach reach;
  /// The meshes on which a thesis that has survived the rest is swept (see `sweep`), if any.
  std::vector<Mesh> swept_meshes;
};

struct Outcome {
  struct Refutation {
    Instance instance;
    Judgement judgement;
  };

  std::vector<Refutation> refutations;
  /// Calls that the thesis gave rules for, those on which one held, and their informative trials.
  int claimed = 0;
  int survived = 0;
  int trials = 0;
  SetAsideCounts set_aside;
  /// The latest reason why a call showed nothing.
  std::string doubt;
};

/// Looks for calls on which the thesis fails. Each call gets `settings.trials` trials.
Outcome attack(const Operator& op, const Thesis& thesis, Campaign campaign,
               const Settings& settings);

}  // namespace shardcheck::rules
