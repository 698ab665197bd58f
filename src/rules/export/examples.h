#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "engine/open.h"
#include "language/syntax.h"

namespace shardcheck::rules {

/// One of the user's own calls on one mesh axis. An export must have its rules, or say so.
struct Example {
  Observation observed;
  /// The call was too large to run, so `observed` is of a small one like it.
  bool scaled = false;

  const Call& call() const { return observed.instance.call; }
  int ranks() const { return observed.instance.mesh.ranks(); }
};

/// Discovers the rules of a bound call. Its findings have an error if it cannot be judged.
Example judge_example(const Operator& op, const Call& call, int ranks, const Settings& settings);

/// The rules that hold on the example and that `general` do not give on `seen`, which is its call
/// as the other system sees it. They give only the concrete rules that are `usable`. What the
/// result combines to is not listed.
std::vector<Rule> lacking_rules(const Schema& schema, const Example& example,
                                std::span<const GeneralRule> general, const Call& seen,
                                const std::function<bool(const Rule&)>& usable);

}  // namespace shardcheck::rules
