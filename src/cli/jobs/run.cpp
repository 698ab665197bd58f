#include "cli/jobs/run.h"

#include <chrono>

#include "base/error.h"
#include "base/log.h"
#include "base/random.h"
#include "base/text.h"
#include "report/json.h"

namespace shardcheck {
namespace {

/// Ids, the order of keys and the job's position all leave it as it is.
uint64_t seed_of(const Job& job) {
  return derive_seed(job.settings.seed, subject_of(result_for(job)));
}

/// The kernel took a full call and crashed on its shards, which is as bad as a rank that raises.
/// Which of the job's rules placed those shards is not known, so none of them may hold.
void doubt_claims(Result& result, const std::string& crash) {
  for (JudgedRule& rule : result.rules) {
    if (rule.judgement.verdict != Verdict::Holds) continue;
    rule.judgement.verdict = Verdict::Inconclusive;
    rule.judgement.message = "on a rank's shards, " + crash;
  }
}

}  // namespace

std::string label_of(const Job& job) {
  std::string label = job.kind + " " + job.op;
  if (job.call) label += "(" + to_string(*job.call) + ")";
  if (job.mesh) label += " on mesh " + to_string(*job.mesh);
  if (!job.id.empty() && job.id != job.op) label += " [" + job.id + "]";
  return label;
}

std::vector<Result> run_job(const Job& job, const Registry& registry, const JobKinds& kinds) {
  if (!kinds.contains(job.kind)) throw InputError("unknown kind of job '" + job.kind + "'");
  Job seeded = job;
  seeded.settings.seed = seed_of(job);
  using Clock = std::chrono::steady_clock;
  const std::string label = logs_debug() ? label_of(job) : "";
  const auto seconds = [start = Clock::now()] {
    return std::chrono::duration<double>(Clock::now() - start).count();
  };
  log_debug("{}: started with seed {}", label, seeded.settings.seed);
  try {
    std::vector<Result> results = kinds.at(job.kind)(seeded, registry);
    log_debug("{}: ended after {:.3f} s with {}", label, seconds(),
              count_of(results.size(), "result"));
    if (results.empty()) results.push_back(failure_of(job, "there was nothing to judge"));
    if (const auto crash = job.options.find("crashed on ranks"); crash != job.options.end()) {
      for (Result& result : results) doubt_claims(result, crash->second);
    }
    return results;
  } catch (const std::exception& error) {
    log_debug("{}: failed after {:.3f} s: {}", label, seconds(), error.what());
    if (dynamic_cast<const InputError*>(&error) != nullptr) throw;
    return {failure_of(job, error.what())};
  }
}

std::string run_job_text(std::string_view job, const Registry& registry, const JobKinds& kinds) {
  return to_json(run_job(validated(parse_job(job, ""), registry), registry, kinds));
}

}  // namespace shardcheck
