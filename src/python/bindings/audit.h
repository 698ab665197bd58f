#pragma once

#include "cli/jobs/run.h"

namespace shardcheck {

/// The jobs that audit DTensor. They need the GIL, and import DTensor when they first run.
JobKinds dtensor_job_kinds();

}  // namespace shardcheck
