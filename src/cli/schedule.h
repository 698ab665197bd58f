#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "cli/host.h"
#include "cli/terminal.h"
#include "report/job.h"

namespace shardcheck {

/// Those of a run's `jobs` that belong to `part`.
std::vector<size_t> positions_in(Part part, size_t jobs);

inline constexpr int kMaxWorkers = 1024;

/// One part of a run's jobs, and their results as they come in.
class Schedule final : private JobSink {
 public:
  /// `jobs` must outlive it.
  Schedule(const std::vector<Job>& jobs, Part part);
  /// Waits for the jobs that threads are still running.
  ~Schedule() override;

  /// Both return when all is done, when a job is refused, or after an interrupt.
  void run_on_threads(const Registry& registry, int workers);
  /// `batch` has no jobs yet.
  void run_in_workers(Host& host, Batch batch);

  /// Fills in `results`, `seconds` and `interrupted`. Throws a refused job's InputError.
  void collect(Report& report);

 private:
  void started() override { start_ = std::chrono::steady_clock::now(); }
  void finished(size_t job, std::string_view results) override;
  void failed(size_t job, std::string_view why) override;
  void refused(size_t job, std::string_view why) override;
  bool stopped() override;

  void work(const Registry& registry);
  void store(size_t job, std::vector<Result> results);
  const Job& job_at(size_t job) const { return jobs_[positions_.at(job)]; }

  const std::vector<Job>& jobs_;
  /// Where this part's jobs are in `jobs_`.
  std::vector<size_t> positions_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  ProgressLine progress_;
  std::atomic<size_t> next_ = 0;
  std::vector<std::thread> threads_;

  std::mutex mutex_;
  std::condition_variable done_;
  std::vector<std::vector<Result>> results_;
  std::chrono::duration<double> elapsed_{};
  size_t finished_ = 0;
  size_t findings_ = 0;
  std::optional<std::string> refusal_;
};

}  // namespace shardcheck
