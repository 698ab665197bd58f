#pragma once

#include <vector>

#include "cli/invocation.h"
#include "report/job.h"

namespace shardcheck {

/// Runs this part of the jobs, on threads or in the host's workers, and publishes their report.
/// The report's paths and the baseline are checked before any job starts.
int run_and_publish(Invocation& invocation, const std::vector<Job>& jobs);

/// An empty report with the invocation's command, kernels, versions and seed.
Report report_for(Invocation& invocation);

/// Prints the report, writes the files that the flags ask for, and returns the exit status.
int publish(const Invocation& invocation, const Report& report);

}  // namespace shardcheck
