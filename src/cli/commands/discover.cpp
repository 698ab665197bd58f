#include "cli/commands/commands.h"
#include "cli/plan.h"
#include "cli/publish.h"

namespace shardcheck {

Command discover_command() {
  return {
      .name = "discover",
      .summary = "Find the sharding rules that hold",
      .operand = "[OP...]",
      .operand_help = "OP is aten.sum.dim_IntList, or sum for every overload, or a glob.",
      .flags = {selection_flags(), kernel_flags(), trial_flags(), search_flags(), schedule_flags(),
                report_flags()},
      .examples = {"discover mm", "discover add,mul --mesh 2x2 --dtype float32 --samples 8",
                   "discover --calls calls.json --json report.json"},
      .run = [](Invocation& call) { return run_and_publish(call, plan_jobs(call, "discover")); },
  };
}

}  // namespace shardcheck
