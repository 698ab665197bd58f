#pragma once

#include <span>
#include <vector>

#include "audit/subject.h"
#include "engine/settings.h"
#include "report/report.h"

namespace shardcheck::audit {

struct Request {
  /// An open operator's whole search grows in proportion to `settings.calls`.
  Settings settings;
  /// Whether findings run on real processes too.
  bool confirm = false;
};

/// Searches generated calls for faults. `result` gets the rules that the subject claimed and that
/// held, and one refuted rule for each cause of failure.
void audit_open(const Operator& op, Subject& subject, const Request& request, Result& result);

/// Judges all that the subject claims for one call, and tries its dispatcher on some placements
/// that it does not claim. If any inputs are `given`, judges what it does with just those.
void audit_pinned(const Operator& op, Subject& subject, const Call& call, const Mesh& mesh,
                  std::span<const Inputs> given, const Request& request, Result& result);

/// The rules that hold for a call although the subject would move or refuse their inputs.
std::vector<JudgedRule> missing_rules(const Operator& op, Subject& subject, const Call& call,
                                      const Mesh& mesh, const Settings& settings);

/// The same for generated calls: a result for each call that shows a new form of missing rule.
std::vector<Result> missing_open(const Operator& op, Subject& subject, const Settings& settings);

}  // namespace shardcheck::audit
