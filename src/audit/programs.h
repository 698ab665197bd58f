#pragma once

#include <optional>

#include "audit/auditor.h"

namespace shardcheck::audit {

/// Whether the operator's results show only in a program, as those of `item` and `equal` do.
bool returns_numbers(const Schema& schema);

/// The program if it runs on plain tensors, or else without one step that does not suit the others.
std::optional<Program> fitted(const Auditor& auditor, const Call& call, const Program& program);

/// Whether the call goes wrong on these values with no program around it.
bool fails_alone(const Auditor& auditor, const Counterexample& example);

/// Whether a program's failure takes the operator's call. The steps around it have faults of their
/// own, which would else be listed under every operator.
bool is_call_to_blame(const Auditor& auditor, const Counterexample& example,
                      const Context& context);

/// A program's failure with the fewest steps, showing only what is wrong. Nothing unless the call
/// is to blame, and then `set_aside` counts why.
std::optional<Suspect> pin_down(const Auditor& auditor, Suspect suspect, SetAsideCounts& set_aside);

}  // namespace shardcheck::audit
