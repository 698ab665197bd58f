#pragma once

#include <functional>
#include <optional>

#include "audit/auditor.h"
#include "report/faults.h"
#include "report/report.h"

namespace shardcheck::audit {

/// The refuted rule, with a shrunk counterexample and a script, if the system itself goes wrong on
/// the suspect's inputs. A suspect under a rule has a claimed rule. This is the only way to a
/// finding.
///
/// Its values shrink in any case, and its call does to those that it `may_become`, if that is set.
/// `condition` has the traits under which the call fails.
std::optional<JudgedRule> establish(const Auditor& auditor, const Suspect& suspect,
                                    const std::vector<std::string>& condition,
                                    const std::function<bool(const Case&)>& may_become = {});

/// Whether the kernel takes the example without an error, and yet nobody owes a result: as when
/// boundaries do not ascend, or a single call's `out=` tensor has another shape than its result.
bool is_misuse(const Auditor& auditor, const Counterexample& example, const Context& context);

FaultClass class_of(const Counterexample& example);

/// The context that a finding's notes give.
Context context_in(const Notes& notes, const Schema& schema);

}  // namespace shardcheck::audit
