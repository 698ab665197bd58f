#pragma once

#include <vector>

#include "cli/invocation.h"
#include "report/job.h"

namespace shardcheck {

/// Runs this part of the jobs, on threads or in the host's workers, and publishes their report.
/// The report's paths and the baseline are checked before any job starts.
int run_and_publish(Invocation& invocation, const std::vector<Job>& jobs);

}  // namespace shardcheck
