#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "audit/facts.h"
#include "audit/findings.h"

namespace shardcheck::audit {

/// Whether a rule passed its trials on one call.
struct Outcome {
  /// The forms of the rule (see `forms_of`).
  std::vector<std::string> forms;
  Facts facts;
  /// Nothing if it passed.
  std::optional<Suspect> failure;
};

/// The few facts of `failed` that best tell the failures of its forms from their passes.
Facts condition_of(const Outcome& failed, const std::vector<Outcome>& outcomes);

/// Says whether a failure is real. `condition` is what it shares with the failures like it.
using Investigate = std::function<bool(const Outcome& failed, const Facts& condition)>;

/// Calls `investigate` on the simplest failure of each cause. A rule may be wrong for several
/// reasons, so a real failure accounts only for those of its form that meet its condition.
void find_causes(std::vector<Outcome> outcomes, const Investigate& investigate);

}  // namespace shardcheck::audit
