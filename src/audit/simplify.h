#pragma once

#include <optional>

#include "audit/auditor.h"
#include "search/traits.h"

namespace shardcheck::audit {

struct Simplified {
  Suspect suspect;
  /// What could not be made plain, because the failure went away: `self is bool`.
  Traits needs;
  /// Its other unusual traits, which no step has tried to take away.
  Traits untested;
};

/// A like failure with as little that is unusual as it allows: one mesh axis, float32, default
/// arguments and few dimensions. Nothing if the suspect's rule is not claimed, or is right once the
/// ranks get their own arguments.
///
/// Shrinking keeps a trial's values and its rule. Here each step draws new values, and asks for the
/// rule again.
std::optional<Simplified> simplify(const Auditor& auditor, const Vocabulary& vocabulary,
                                   Suspect suspect);

}  // namespace shardcheck::audit
