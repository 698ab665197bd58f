#include "cli/host.h"

#include <cstdio>
#include <functional>

#include "base/error.h"
#include "cli/files.h"
#include "cli/jobs/kinds.h"
#include "kernels/builtin.h"
#include "report/json.h"
#include "support/catch.h"

namespace shardcheck {
namespace {

/// Stands in for the Python package: it runs each job from its text, last first.
class TextHost final : public Host {
 public:
  /// May answer for a job, and says whether it did.
  std::function<bool(size_t, JobSink&)> mishap = [](size_t, JobSink&) { return false; };

  const Registry& torch_registry(const std::vector<std::string>& /*imports*/) override {
    return kernels::builtin_registry();
  }
  Notes versions() override { return {{"torch", "none"}}; }
  void run_jobs(const Batch& batch, JobSink& sink) override {
    sink.started();
    for (size_t job = batch.jobs.size(); job-- > 0 && !sink.stopped();) {
      if (mishap(job, sink)) continue;
      sink.finished(job,
                    run_job_text(batch.jobs[job], kernels::builtin_registry(), kernel_job_kinds()));
    }
  }
};

struct Outcome {
  int status = 0;
  std::vector<Result> results;
};

/// Three jobs, of which the second one's rule holds.
Outcome run(const std::string& kernels, Host& host) {
  std::vector<std::string> args = {"check", "--op", "abs,neg,relu", "--rule", "P(sum) -> P(sum)"};
  args.insert(args.end(), {"--dtype", "float32,int64", "--seed", "5", "--kernels", kernels});
  const std::string path = temporary_path("host-test.json");
  args.insert(args.end(), {"--json", path, "--jobs", "4"});
  Outcome outcome{run_cli(args, host)};
  if (is_file(path)) outcome.results = parse_report(read_text(path), path).results;
  std::remove(path.c_str());
  return outcome;
}

TEST_CASE("threads and workers give the same results") {
  TextHost host;
  const Outcome threads = run("builtin", host);
  const Outcome workers = run("torch", host);
  CHECK(threads.status == 1);
  CHECK(workers.status == 1);
  CHECK(workers.results.size() == 3);
  CHECK(to_json(workers.results) == to_json(threads.results));
}

TEST_CASE("a worker that crashes or talks nonsense costs only its own job") {
  TextHost host;
  host.mishap = [](size_t job, JobSink& sink) {
    if (job == 0) sink.failed(job, "the worker was killed");
    if (job == 2) sink.finished(job, "[{");
    return job != 1;
  };
  const Outcome outcome = run("torch", host);
  CHECK(outcome.status == 3);
  REQUIRE(outcome.results.size() == 3);
  CHECK(outcome.results[0].error == "the worker was killed");
  CHECK(outcome.results[1].rules.at(0).judgement.verdict == Verdict::Holds);
  CHECK_THAT(outcome.results[2].error, ContainsSubstring("not valid JSON"));
}

TEST_CASE("a job that a worker refuses ends the run as bad input") {
  TextHost host;
  int jobs = 0;
  host.mishap = [&](size_t job, JobSink& sink) {
    ++jobs;
    sink.refused(job, "the rule fits no call");
    return true;
  };
  const Outcome outcome = run("torch", host);
  CHECK(outcome.status == 2);
  CHECK(outcome.results.empty());
  CHECK(jobs == 1);
}

TEST_CASE("a job that throws has an error as its result, unless its input is at fault") {
  const JobKinds kinds = {
      {"crash", [](auto&, auto&) -> std::vector<Result> { throw std::runtime_error("broken"); }},
      {"idle", [](auto&, auto&) { return std::vector<Result>(); }}};
  const auto error_of = [&](const std::string& kind) {
    return run_job({.kind = kind, .op = "aten.mm.default"}, kernels::builtin_registry(), kinds)
        .at(0)
        .error;
  };
  CHECK(error_of("crash") == "broken");
  CHECK(error_of("idle") == "there was nothing to judge");
  CHECK_THROWS_AS(error_of("unknown"), InputError);
}

}  // namespace
}  // namespace shardcheck
