#include "cli/schedule.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/interrupt.h"
#include "cli/jobs/kinds.h"
#include "cli/jobs/run.h"
#include "report/json.h"

namespace shardcheck {

std::vector<size_t> positions_in(Part part, size_t jobs) {
  std::vector<size_t> positions;
  for (size_t job = part.index - 1; job < jobs; job += part.count) positions.push_back(job);
  return positions;
}

Schedule::Schedule(const std::vector<Job>& jobs, Part part)
    : jobs_(jobs),
      positions_(positions_in(part, jobs.size())),
      progress_(positions_.size()),
      results_(positions_.size()) {}

Schedule::~Schedule() {
  next_ = positions_.size();
  for (std::thread& thread : threads_) thread.join();
}

void Schedule::run_on_threads(const Registry& registry, int workers) {
  constexpr std::chrono::milliseconds kPatience(50);
  const size_t count = std::min<size_t>(workers, positions_.size());
  log_debug("running {} on {}", count_of(positions_.size(), "job"), count_of(count, "thread"));
  while (threads_.size() < count) {
    threads_.emplace_back([this, &registry] { work(registry); });
  }
  while (!stopped()) {
    std::unique_lock lock(mutex_);
    if (done_.wait_for(lock, kPatience, [&] { return finished_ == positions_.size(); })) return;
  }
}

void Schedule::work(const Registry& registry) {
  const JobKinds kinds = kernel_job_kinds();
  for (size_t job = next_++; job < positions_.size(); job = next_++) {
    try {
      store(job, run_job(job_at(job), registry, kinds));
    } catch (const InputError& error) {
      refused(job, error.what());
    }
  }
}

void Schedule::run_in_workers(Host& host, Batch batch) {
  if (positions_.empty()) return;
  for (const size_t position : positions_) batch.jobs.push_back(to_json(jobs_[position]));
  batch.workers = static_cast<int>(std::min<size_t>(batch.workers, positions_.size()));
  log_debug("running {} in {}", count_of(positions_.size(), "job"),
            count_of(batch.workers, "worker"));
  host.run_jobs(batch, *this);
}

void Schedule::store(size_t job, std::vector<Result> results) {
  const std::scoped_lock lock(mutex_);
  findings_ += counted_findings(results).size();
  results_.at(job) = std::move(results);
  elapsed_ = std::chrono::steady_clock::now() - start_;
  if (++finished_ == positions_.size()) done_.notify_one();
}

void Schedule::finished(size_t job, std::string_view results) {
  try {
    store(job, parse_results(results, "the worker's results"));
  } catch (const InputError& error) {
    failed(job, error.what());
  }
}

void Schedule::failed(size_t job, std::string_view why) {
  log_debug("{}: given up: {}", label_of(job_at(job)), why);
  store(job, {failure_of(job_at(job), std::string(why))});
}

void Schedule::refused(size_t job, std::string_view why) {
  next_ = positions_.size();
  const Job& bad = job_at(job);
  const std::scoped_lock lock(mutex_);
  if (!refusal_) refusal_ = fmt::format("{}: {}", bad.origin.empty() ? bad.op : bad.origin, why);
}

bool Schedule::stopped() {
  const std::scoped_lock lock(mutex_);
  progress_.show(finished_, findings_);
  return refusal_ || InterruptWatch::signal() != 0;
}

void Schedule::collect(Report& report) {
  next_ = positions_.size();
  const std::scoped_lock lock(mutex_);
  progress_.erase();
  if (refusal_) throw InputError(*refusal_);
  report.seconds = elapsed_.count();
  for (size_t job = 0; job < positions_.size(); ++job) {
    if (results_[job].empty()) {
      report.interrupted = true;
      results_[job].push_back(failure_of(job_at(job), std::string(kNotRun)));
    }
    for (Result& result : results_[job]) {
      result.job = static_cast<int64_t>(positions_[job]);
      report.results.push_back(std::move(result));
    }
  }
}

}  // namespace shardcheck
