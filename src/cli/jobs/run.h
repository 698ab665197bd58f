#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "op/registry.h"
#include "report/job.h"

namespace shardcheck {

/// Does one kind of job. The job's seed is already its own, and its operator has its full name.
using JobRunner = std::function<std::vector<Result>(const Job&, const Registry&)>;
using JobKinds = std::map<std::string, JobRunner>;

/// Whether `rule` has an item for each tensor input that the schema requires, and no more inputs or
/// outputs than it allows.
bool suits(const Schema& schema, const Rule& rule);

/// `job` with its operator's full name and, if it is pinned, a mesh. Throws an InputError if its
/// arguments, rules or locals do not suit the operator. Runs no kernel.
Job validated(Job job, const Registry& registry);

/// "check aten.neg.default(self=float32[4]) on mesh 2", and the job's id if it has one.
std::string label_of(const Job& job);

/// At least one result. A job that throws has one with the `error`, but an InputError is passed on.
std::vector<Result> run_job(const Job& job, const Registry& registry, const JobKinds& kinds);

/// The same from a job's JSON, validated first, to its results' JSON: all that a worker does.
std::string run_job_text(std::string_view job, const Registry& registry, const JobKinds& kinds);

}  // namespace shardcheck
