#pragma once

#include <vector>

#include "cli/jobs/run.h"

namespace shardcheck {

std::vector<Result> run_discover(const Job& job, const Registry& registry);
std::vector<Result> run_check(const Job& job, const Registry& registry);
std::vector<Result> run_lookup(const Job& job, const Registry& registry);
std::vector<Result> run_replay(const Job& job, const Registry& registry);

/// Replays a job's trial on `op`, which may be a mesh operator that wraps the job's own.
Result replay_on(const Operator& op, const Job& job);

/// The job kinds that need nothing but kernels.
inline JobKinds kernel_job_kinds() {
  return {
      {"discover", run_discover},
      {"check", run_check},
      {"lookup", run_lookup},
      {"replay", run_replay},
  };
}

}  // namespace shardcheck
