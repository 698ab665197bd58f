#pragma once

#include <span>
#include <vector>

#include "audit/auditor.h"
#include "report/report.h"

namespace shardcheck::audit {

/// Searches generated calls for faults. `result` gets the rules that the system claimed and that
/// held, and one refuted rule for each cause of failure.
void audit_open(const Auditor& auditor, Result& result);

/// Judges all that the system claims for one call, and tries its dispatcher on some placements
/// that it does not claim. If any inputs are `given`, judges what it does with just those. If there
/// are `steps`, it judges that program and nothing else.
void audit_pinned(const Auditor& auditor, const Call& call, const Mesh& mesh,
                  std::span<const Inputs> given, Result& result,
                  const std::vector<Program::Step>& steps = {});

/// The rules that hold for a call although the system would move or refuse their inputs.
std::vector<JudgedRule> missing_rules(const Auditor& auditor, const Call& call, const Mesh& mesh);

/// The same for generated calls: a result for each call that shows a new form of missing rule.
std::vector<Result> missing_open(const Auditor& auditor);

}  // namespace shardcheck::audit
