#pragma once

#include <functional>
#include <memory>
#include <string>

#include "audit/system.h"
#include "cli/jobs/run.h"

namespace shardcheck {

/// The audited system's side of the operator with this full name.
using SystemFactory = std::function<std::unique_ptr<audit::System>(const std::string&)>;

/// The job kinds "audit" and "audit-replay", for a host that has a system to audit.
JobKinds audit_job_kinds(const SystemFactory& system_for);

}  // namespace shardcheck
