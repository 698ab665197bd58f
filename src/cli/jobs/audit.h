#pragma once

#include <functional>
#include <memory>
#include <string>

#include "audit/subject.h"
#include "cli/jobs/run.h"

namespace shardcheck {

/// The audited system's side of the operator with this full name.
using SubjectFactory = std::function<std::unique_ptr<audit::Subject>(const std::string&)>;

/// The job kinds "audit" and "audit-replay", for a host that has a system to audit.
JobKinds audit_job_kinds(const SubjectFactory& subject_for);

}  // namespace shardcheck
