#include "cli/job_log.h"

#include <fmt/format.h>

#include <chrono>

#include "base/log.h"
#include "base/text.h"

namespace shardcheck {
namespace {

std::vector<Result> run_logged(const JobRunner& runner, const Job& job, const Registry& registry) {
  using Clock = std::chrono::steady_clock;
  const std::string label = label_of(job);
  const auto start = Clock::now();
  const auto seconds = [&] { return std::chrono::duration<double>(Clock::now() - start).count(); };
  log_debug("{}: started with seed {}", label, job.settings.seed);
  try {
    std::vector<Result> results = runner(job, registry);
    log_debug("{}: ended after {:.3f} s with {}", label, seconds(),
              count_of(results.size(), "result"));
    return results;
  } catch (const std::exception& error) {
    log_debug("{}: failed after {:.3f} s: {}", label, seconds(), error.what());
    throw;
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

JobKinds logged(JobKinds kinds) {
  if (!logs_debug()) return kinds;
  for (auto& [name, runner] : kinds) {
    runner = [inner = std::move(runner)](const Job& job, const Registry& registry) {
      return run_logged(inner, job, registry);
    };
  }
  return kinds;
}

}  // namespace shardcheck
