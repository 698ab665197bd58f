#include "cli/commands/commands.h"
#include "cli/plan.h"
#include "cli/publish.h"

namespace shardcheck {

Command lookup_command() {
  const Flags mesh_flags = {
      {"--mesh", "2,3,2x2", "Meshes for calls that have none of their own", true}};
  return {
      .name = "lookup",
      .summary = "Say what the rule library gives, without running a kernel",
      .operand = "[OP...]",
      .operand_help = "An OP gives its general rules, and a pinned call its concrete ones.",
      .flags = {selection_flags(), mesh_flags, schedule_flags(), report_flags()},
      .examples = {"lookup mean.dim", "lookup --calls calls.json --json -"},
      .run = [](Invocation& call) { return run_and_publish(call, plan_jobs(call, "lookup")); },
  };
}

}  // namespace shardcheck
