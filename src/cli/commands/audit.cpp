#include <algorithm>

#include "base/error.h"
#include "cli/commands/commands.h"
#include "cli/invocation.h"
#include "cli/plan.h"
#include "cli/publish.h"

namespace shardcheck {
namespace {

/// The calls of each operator, which set the depth of its search. A few get a deeper one, and
/// so do those among many that stand for a function of the system.
constexpr int kCallsOfEachOfMany = 128;
constexpr int kCallsOfEachOfFew = 1000;
constexpr size_t kFewOperators = 200;

std::vector<Job> plan_everything(Invocation& invocation) {
  if (selects_jobs(invocation)) {
    throw InputError(
        "--all stands for every operator, so it takes no names, --ops-file or --calls");
  }
  invocation.registry();
  std::vector<Job> jobs;
  for (std::string& name : invocation.host.audited_operators()) {
    jobs.push_back({.kind = "audit", .op = std::move(name), .settings = invocation.settings()});
  }
  return jobs;
}

int run(Invocation& invocation) {
  invocation.assume("--kernels", "torch");
  if (!invocation.uses_torch()) throw InputError("audit always runs PyTorch's kernels");
  if (const auto ranks = invocation.integer("--world-size", 2, kMaxRanks)) {
    if (invocation.has("--mesh")) throw InputError("give --world-size or --mesh, not both");
    invocation.assume("--mesh", std::to_string(*ranks));
  }
  std::vector<Job> jobs = invocation.has("--all")
                              ? plan_everything(invocation)
                              : plan_jobs(invocation, "audit", /*with_claims=*/true);
  const size_t open = std::ranges::count_if(jobs, [](const Job& job) { return !job.call; });
  const std::vector<std::string> leading =
      open > kFewOperators ? invocation.host.leading_operators() : std::vector<std::string>();
  for (Job& job : jobs) {
    if (!invocation.has("--samples")) {
      const bool is_deep = open <= kFewOperators || std::ranges::count(leading, job.op) > 0;
      job.settings.calls = is_deep ? kCallsOfEachOfFew : kCallsOfEachOfMany;
    }
    if (invocation.has("--confirm")) job.options["confirm"] = "yes";
    if (invocation.has("--missing")) job.options["missing"] = "yes";
  }
  return run_and_publish(invocation, jobs);
}

}  // namespace

Command audit_command() {
  const Flags own = {
      {"--all", "", "Every operator that has a rule, or gets one from a decomposition"},
      {"--confirm", "", "Run each finding on gloo processes too, over loopback"},
      {"--missing", "", "Also list the rules that hold but that DTensor lacks"},
      {"--world-size", "N", "The same as --mesh N"},
  };
  return {.name = "audit",
          .summary = "Judge what PyTorch DTensor claims",
          .operand = "OP",
          .operand_help = "Operators, by ATen's or OpInfo's names, or globs of them",
          .flags = {own, selection_flags(), kernel_flags(), trial_flags(), schedule_flags(),
                    report_flags()},
          .examples = {"audit mse_loss_backward --confirm", "audit --all --markdown audit.md",
                       "audit --import my_ops.py 'mylib.*'"},
          .run = run};
}

}  // namespace shardcheck
