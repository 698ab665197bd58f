#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "language/evaluate.h"
#include "mesh/rule.h"

namespace shardcheck::rules {

/// A tensor parameter or result: what one item of a general rule speaks of.
struct Slot {
  /// The tensors that it has in this call.
  int count = 1;
  bool list = false;
  /// A parameter's position in the schema.
  size_t position = 0;
};

/// A call, ready for rules to be applied to it. The schema and the call must outlive it.
struct Site {
  /// Without `output_count`, the call has the outputs that its schema and `output_mask` promise,
  /// and a list of them is empty.
  Site(const Schema& schema, const Call& call, const Mesh& mesh,
       std::optional<int> output_count = std::nullopt);

  Scope scope;
  int axes;
  std::vector<Slot> inputs;
  std::vector<Slot> outputs;
};

/// What `any` means: the placements that discovery tries on a tensor.
Placements placements_for(const TensorSpec& tensor);

/// What `broadcast(d)` means for a tensor of `slot`. Where every input has size 1 there, each may
/// be sharded or not.
Placements broadcast_placements(const Site& site, const Slot& slot, const TensorSpec& tensor,
                                int d);

/// The most concrete rules that one general rule may stand for on a call.
inline constexpr int64_t kMostInstances = 200'000;

/// Calls `visit` with each concrete rule that a resolved rule stands for when its variables have
/// these values, until it returns false. The guard is not asked.
void expand(const GeneralRule& rule, const Site& site, const Variables& variables,
            const std::function<bool(const Rule&)>& visit);

/// The values of the rule's variables that satisfy its guard.
std::vector<Variables> solutions(const GeneralRule& rule, const Scope& scope);

/// The fewest conditions of its guard that fail for any values of its variables, and the tensors
/// that the call has where the rule says `None`.
int unmet_conditions(const GeneralRule& rule, const Site& site);

/// Every concrete rule that a resolved rule claims of the call, each once, in listing order.
/// Throws an InputError if there are too many.
std::vector<Rule> instantiate(const GeneralRule& rule, const Site& site);

/// How many that may be at most, however many.
int64_t count_instances(const GeneralRule& rule, const Site& site);

/// Sorts rules into listing order and drops repeats.
void sort_unique(std::vector<Rule>& rules);

}  // namespace shardcheck::rules
