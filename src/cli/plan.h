#pragma once

#include <string>
#include <vector>

#include "cli/invocation.h"
#include "report/job.h"

namespace shardcheck {

/// Whether there is an operand, `--ops-file` or `--calls`.
bool selects_jobs(const Invocation& invocation);

/// The full names that the operands and `--ops-file` stand for, each once, in the order given.
std::vector<std::string> named_operators(Invocation& invocation);

/// The entries of a calls or claims file as validated jobs of `kind`. A pinned call without a mesh
/// gives one job for each of `--mesh`.
std::vector<Job> plan_entries(Invocation& invocation, const std::string& kind,
                              std::vector<Job> entries);

/// An open job for each named operator, then the jobs of `--calls`. An entry's `rule` is kept as
/// its job's claim only if `with_claims`. Throws an InputError if there is no job at all.
std::vector<Job> plan_jobs(Invocation& invocation, const std::string& kind,
                           bool with_claims = false);

}  // namespace shardcheck
