#pragma once

#include <optional>

#include "audit/findings.h"
#include "engine/settings.h"

namespace shardcheck::audit {

struct Simplified {
  Suspect suspect;
  /// What could not be made plain, because the failure went away: "self is bool".
  Facts needs;
  /// The facts that it may need for all that simplifying has shown.
  Facts untested;
};

/// A like failure with as little that is unusual as it allows: one mesh axis, float32, default
/// arguments and few dimensions. Nothing if the suspect's rule is not claimed, or is right once the
/// ranks get their own arguments.
///
/// Shrinking keeps a trial's values and so cannot change these. Here each step draws new ones.
std::optional<Simplified> simplify(const Operator& op, Subject& subject, const Suspect& suspect,
                                   const Settings& settings);

}  // namespace shardcheck::audit
