#include <fmt/format.h>

#include "base/error.h"
#include "cli/commands/commands.h"
#include "cli/plan.h"
#include "cli/publish.h"
#include "cli/publisher.h"
#include "cli/status.h"
#include "cli/terminal.h"
#include "report/faults.h"
#include "report/json.h"

namespace shardcheck {
namespace {

struct Cases {
  std::vector<Job> jobs;
  /// Whether a refuted rule is left out, since its counterexample was too large to keep.
  bool lacks_one = false;
};

Cases cases_in(const Report& report, const std::string& path, std::optional<int64_t> only) {
  Cases cases;
  int64_t number = 0;
  for (const Result& result : report.results) {
    ++number;
    if (only && number != *only) continue;
    for (const JudgedRule& rule : result.rules) {
      const auto& example = rule.judgement.counterexample;
      if (!example && rule.judgement.verdict == Verdict::Refuted) {
        log_warning(fmt::format("{}, result {}: the counterexample to {} was too large to keep",
                                path, number, rule.text()));
        cases.lacks_one = true;
      }
      if (!example) continue;
      cases.jobs.push_back({.id = result.id,
                            .op = result.op,
                            .call = example->call,
                            .mesh = example->mesh,
                            .claims = {{example->rule}},
                            .locals = example->locals,
                            .options = replay_options(rule),
                            .origin = fmt::format("{}, result {}", path, number)});
    }
  }
  if (!cases.jobs.empty()) return cases;
  throw InputError(fmt::format("{}: {} has no counterexample to replay", path,
                               only ? fmt::format("result {}", *only) : "it"));
}

Cases cases_of(Invocation& invocation) {
  const std::vector<std::string>& paths = invocation.operands;
  const auto text = invocation.value("--case");
  if (paths.size() != (text ? 0 : 1)) throw InputError("name one report, or give --case");
  if (text) return {{parse_job(*text, "--case")}};
  const Report report = read_report(paths[0]);
  if (report.command == "models" || report.command == "check_parallel") {
    throw InputError(paths[0] + ": a model's finding has a script that repeats it; run that");
  }
  if (ran_on_dtensor(report)) invocation.assume("--dtensor", "");
  if (report.kernels == "torch") invocation.assume("--kernels", "torch");
  return cases_in(report, paths[0], invocation.integer("--result", 1, std::ssize(report.results)));
}

int run_replay(Invocation& invocation) {
  Cases cases = cases_of(invocation);
  const bool dtensor = invocation.has("--dtensor");
  if (dtensor) invocation.assume("--kernels", "torch");
  if (dtensor && !invocation.uses_torch()) {
    throw InputError("an audit's counterexamples run on DTensor, so they need --kernels torch");
  }
  const int status = run_and_publish(
      invocation,
      plan_entries(invocation, dtensor ? "audit-replay" : "replay", std::move(cases.jobs)));
  return status == kExitFine && cases.lacks_one ? kExitUnjudged : status;
}

}  // namespace

Command replay_command() {
  const Flags case_flags = {
      {"--result", "N", "Only the report's Nth result, from 1"},
      {"--case", "JSON", "One counterexample instead of a report, as the terminal prints it"},
      {"--dtensor", "", "Run on DTensor itself; an audit's report implies it"},
  };
  return {
      .name = "replay",
      .summary = "Run a report's counterexamples again",
      .operand = "[REPORT]",
      .operand_help = "REPORT is from --json. Its own kernels run, unless --kernels names others.",
      .flags = {case_flags, kernel_flags(), schedule_flags(), report_flags()},
      .examples = {"replay report.json", "replay report.json --result 1 --kernels torch"},
      .run = run_replay,
  };
}

}  // namespace shardcheck
