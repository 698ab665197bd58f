#include "cli/publish.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "base/log.h"
#include "base/random.h"
#include "base/split.h"
#include "base/within.h"
#include "cli/interrupt.h"
#include "cli/publisher.h"
#include "cli/schedule.h"
#include "cli/status.h"
#include "report/json.h"

namespace shardcheck {
namespace {

Part parse_part(std::string_view text) {
  constexpr int kMaxParts = 1'000'000;
  const auto numbers = split(text, '/');
  if (numbers.size() != 2)
    throw InputError(fmt::format("expected I/N, such as 1/4, not '{}'", text));
  const auto count = static_cast<int>(parse_integer(numbers[1], 1, kMaxParts));
  return {static_cast<int>(parse_integer(numbers[0], 1, count)), count};
}

std::string digest_of(const std::vector<Job>& jobs) {
  uint64_t digest = 0;
  for (const Job& job : jobs) digest = derive_seed(digest, to_json(job));
  return fmt::format("{:016x}", digest);
}

Batch batch_for(const Invocation& invocation) {
  constexpr int kLongestTimeLimit = 7 * 24 * 3600;
  const int64_t cores = std::clamp<int64_t>(std::thread::hardware_concurrency(), 1, kMaxWorkers);
  return {.imports = invocation.values("--import"),
          .workers = static_cast<int>(invocation.integer("--jobs", 1, kMaxWorkers).value_or(cores)),
          .time_limit = invocation.integer("--time-limit", 1, kLongestTimeLimit)};
}

/// Without results.
Report report_for(Invocation& invocation, const std::vector<Job>& jobs) {
  // The counterexamples of the kind "audit-replay", too, can be replayed only on DTensor.
  Report report{.command = jobs.empty() ? invocation.command : jobs[0].kind,
                .kernels = invocation.uses_torch() ? "torch" : "builtin",
                .seed = invocation.settings().seed,
                .run = digest_of(jobs),
                .jobs = std::ssize(jobs)};
  if (invocation.uses_torch()) {
    invocation.registry();
    report.versions = invocation.host.versions();
    for (const auto& [name, version] : report.versions)
      log_debug("{} is at version {}", name, version);
  }
  report.versions["shardcheck"] = SHARDCHECK_VERSION;
  report.part =
      within("--shard", [&] { return parse_part(invocation.value("--shard").value_or("1/1")); });
  return report;
}

}  // namespace

int run_and_publish(Invocation& invocation, const std::vector<Job>& jobs) {
  const Publisher publisher(invocation);
  const Batch batch = batch_for(invocation);
  Report report = report_for(invocation, jobs);
  if (Plan* plan = invocation.host.plan()) {
    *plan = {report, {}, batch.imports, batch.time_limit, publisher.baseline_alone()};
    for (const size_t job : positions_in(report.part, jobs.size())) {
      plan->jobs[static_cast<int64_t>(job)] = to_json(jobs[job]);
    }
    return kExitFine;
  }

  const InterruptWatch watch;
  Schedule schedule(jobs, report.part);
  if (invocation.uses_torch()) {
    schedule.run_in_workers(invocation.host, batch);
  } else {
    schedule.run_on_threads(invocation.registry(), batch.workers);
  }
  schedule.collect(report);
  const int status = publisher.publish(report);
  // A thread cannot be stopped in the middle of a job, so the process ends without waiting.
  if (report.interrupted && InterruptWatch::signal() != 0)
    std::_Exit(128 + InterruptWatch::signal());
  return status;
}

}  // namespace shardcheck
