#pragma once

#include <string>

#include "cli/jobs/run.h"

namespace shardcheck {

/// "check aten.neg.default(self=float32[4]) on mesh 2", and the job's id if it has one.
std::string label_of(const Job& job);

/// `kinds`, each of which says in the debug log when a job starts and how it ends.
JobKinds logged(JobKinds kinds);

}  // namespace shardcheck
