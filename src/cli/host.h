#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "op/registry.h"
#include "report/report.h"

namespace shardcheck {

/// Jobs for worker processes, each of which calls `run_job_text`.
struct Batch {
  std::vector<std::string> jobs;
  /// The modules and files of `--import`, which each worker loads first.
  std::vector<std::string> imports;
  int workers = 1;
  /// Seconds that one job may take. Without it, a job is ended only when it stalls.
  std::optional<int64_t> time_limit;
};

/// Takes a batch's results in any order, on the thread that called `run_jobs`.
class JobSink {
 public:
  virtual ~JobSink() = default;

  /// The first worker is ready. The report's `seconds` count from here.
  virtual void started() = 0;
  virtual void finished(size_t job, std::string_view results) = 0;
  /// The job's worker crashed or ran out of time, and `why` becomes its result's error.
  virtual void failed(size_t job, std::string_view why) = 0;
  /// The job threw an InputError, which ends the run with exit status 2.
  virtual void refused(size_t job, std::string_view why) = 0;
  /// Whether to end the workers and return, as after Ctrl-C. Ask several times a second: the CLI
  /// handles signals itself while jobs run.
  virtual bool stopped() = 0;
};

/// A command's work, for a caller that runs the jobs itself.
struct Plan {
  /// Without results.
  Report report;
  /// This part's jobs as JSON, by their position in the whole run.
  std::map<int64_t, std::string> jobs;
  std::vector<std::string> imports;
  std::optional<int64_t> time_limit;
  std::optional<Report> baseline;
};

/// What the Python package adds to the CLI. This class itself is the native binary's host, and
/// answers with an InputError that says what to install.
class Host {
 public:
  virtual ~Host() = default;

  /// PyTorch's operators, after loading `imports`. Called once, before any other method.
  virtual const Registry& torch_registry(const std::vector<std::string>& imports);
  /// The same, with what only an audit has, such as `redistribute`. It is called in its place.
  virtual const Registry& audited_registry(const std::vector<std::string>& imports) {
    return torch_registry(imports);
  }
  /// The libraries behind that registry: "torch" and its version.
  virtual Notes versions();
  /// The files of the Python modules that have been loaded.
  virtual std::vector<std::string> module_files();
  /// The calls of an operator that `shardcheck.example` has been given.
  virtual std::vector<Call> examples(const std::string& op);
  /// The operators for which DTensor has a rule: what `audit --all` judges.
  virtual std::vector<std::string> audited_operators();
  /// Those of them that it searches as deeply as if they had been named.
  virtual std::vector<std::string> leading_operators();
  /// The Hugging Face model types and config files that `patterns` stand for; all types if there is
  /// none.
  virtual std::vector<std::string> models(const std::vector<std::string>& patterns);
  virtual void run_jobs(const Batch& batch, JobSink& sink);
  /// If not null, a command that has jobs describes them here, and neither runs nor prints.
  virtual Plan* plan() { return nullptr; }
};

/// Runs the command line `args`, without the program's name, and returns the exit status. Writes
/// to the process's stdout and stderr. An interrupted run saves its results and ends the process.
int run_cli(const std::vector<std::string>& args, Host& host);
/// The same, but bad input is thrown as an InputError.
int run_command_line(const std::vector<std::string>& args, Host& host);

}  // namespace shardcheck
