#pragma once

#include <optional>
#include <span>
#include <vector>

#include "audit/forms.h"
#include "audit/system.h"
#include "engine/settings.h"

namespace shardcheck::audit {

/// Enough trials to pass through the regimes of values once. A search gains more from the next
/// call than from further trials.
inline constexpr int kScreeningTrials = 16;
/// What only dispatch gets wrong seldom depends on the values.
inline constexpr int kDispatchTrials = 2;

/// A failed trial that has not been shown to be the system's fault.
struct Suspect {
  /// Whether the plain kernel ran under a claimed rule, or the system itself did.
  enum class Under : uint8_t { Rule, Dispatch };

  Counterexample counterexample;
  Under under = Under::Rule;
  Context context;
  int trials = 1;

  bool raises() const { return counterexample.reason == Reason::Error; }
};

/// Nothing unless the judgement has a counterexample.
std::optional<Suspect> suspect_in(Judgement judgement, Suspect::Under under,
                                  const Context& context);

/// The placed call of a counterexample, with its values or as it was before it had them.
Case case_of(const Counterexample& example);
Case origin_of(const Counterexample& example);

/// One operator and the system that distributes it: the experiments that an audit makes of them.
struct Auditor {
  const Operator& op;
  System& system;
  /// An open operator's whole search grows in proportion to `settings.calls`.
  Settings settings;
  /// Whether findings run on real processes too.
  bool confirms = false;
  /// Set once a kernel has crashed the process. Empty tensors are the usual cause, so whatever
  /// would give a rank one is then declined.
  bool avoids_empty_shards = false;

  const Schema& schema() const { return op.schema(); }
  Abilities::Rules rules() const { return system.abilities().rules; }
  bool are_rules_a_users() const { return system.abilities().digest.empty(); }
  /// A user is told of each rule that is wrong. Among the system's own, one stands for its form.
  Dims dims() const { return are_rules_a_users() ? Dims::Kept : Dims::Dropped; }
  /// The context in which the system applies the operator's own rules.
  Context context_of_rules() const { return {system.abilities().mode}; }

  /// Runs the system itself. The rule has the system's labels.
  Judgement dispatch(const Case& placed, const Context& context, int trials) const;
  /// The failure of a system whose rules raise an error even for replicated inputs.
  std::optional<Suspect> broken_rules(const Call& call, const Mesh& mesh) const;

  double query_price(const Call& call, const Mesh& mesh) const;
  double dispatch_price(const Case& placed, int trials) const;
};

/// One trial of the plain kernel, in the units of `Prices`.
double trial_price(const Call& call, const Mesh& mesh);

}  // namespace shardcheck::audit
