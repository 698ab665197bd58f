#pragma once

#include <functional>

#include "engine/verdict.h"
#include "op/operator.h"

namespace shardcheck {

struct Shrinking {
  /// Whether shapes, scalars and the mesh may shrink too, and not only values. The sizes of a large
  /// counterexample shrink in any case.
  bool open = false;
  /// Whether the rule is still claimed of a changed call and mesh. Unset, it always is.
  std::function<bool(const Call&, const Mesh&, const Rule&)> still_claimed;
  /// The most smaller cases to run.
  int budget = 2000;
};

/// A counterexample that fails for the same reason, with values nearer to 0 and 1.
Counterexample shrink(const Operator& op, const Counterexample& counterexample,
                      const Shrinking& shrinking = {});

}  // namespace shardcheck
