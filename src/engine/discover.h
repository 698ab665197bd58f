#pragma once

#include "engine/settings.h"
#include "engine/verdict.h"
#include "op/operator.h"

namespace shardcheck {

/// The rules that hold for a pinned call, in listing order, but for the all-R rule and the
/// Partials that an R output implies. A rule that survived too few trials is inconclusive.
Findings discover(const Operator& op, const Call& call, const Mesh& mesh, const Settings& settings);

}  // namespace shardcheck
