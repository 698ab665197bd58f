#include "cli/jobs/run.h"

#include "base/error.h"
#include "base/random.h"
#include "cli/jobs/kinds.h"
#include "report/json.h"

namespace shardcheck {
namespace {

/// Ids, the order of keys and the job's position all leave it as it is.
uint64_t seed_of(const Job& job) {
  return derive_seed(job.settings.seed, subject_of(result_for(job)));
}

JobRunner runner_for(const std::string& kind, const JobKinds& host_kinds) {
  static const JobKinds kKernelKinds = kernel_job_kinds();
  for (const JobKinds* kinds : {&host_kinds, &kKernelKinds}) {
    if (const auto found = kinds->find(kind); found != kinds->end()) return found->second;
  }
  throw InputError("unknown kind of job '" + kind + "'");
}

}  // namespace

std::vector<Result> run_job(const Job& job, const Registry& registry, const JobKinds& host_kinds) {
  Job seeded = job;
  seeded.settings.seed = seed_of(job);
  try {
    std::vector<Result> results = runner_for(job.kind, host_kinds)(seeded, registry);
    if (results.empty()) results.push_back(failure_of(job, "there was nothing to judge"));
    return results;
  } catch (const InputError&) {
    throw;
  } catch (const std::exception& error) {
    return {failure_of(job, error.what())};
  }
}

std::string run_job_text(std::string_view job, const Registry& registry,
                         const JobKinds& host_kinds) {
  return to_json(run_job(validated(parse_job(job, ""), registry), registry, host_kinds));
}

}  // namespace shardcheck
