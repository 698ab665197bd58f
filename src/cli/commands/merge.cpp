#include "report/merge.h"

#include "cli/commands/commands.h"
#include "cli/publisher.h"

namespace shardcheck {
namespace {

int run_merge(Invocation& invocation) {
  const Publisher publisher(invocation);
  std::vector<NamedReport> parts;
  parts.reserve(invocation.operands.size());
  for (const std::string& path : invocation.operands) parts.push_back({path, read_report(path)});
  return publisher.publish(merge(std::move(parts)));
}

}  // namespace

Command merge_command() {
  return {
      .name = "merge",
      .summary = "Join the parts of a run made with --shard, or render a saved report",
      .operand = "REPORT...",
      .operand_help = "Each part of one run, once, in any order.",
      .flags = {report_flags()},
      .examples = {"merge part-1.json part-2.json --json report.json",
                   "merge report.json --html report.html"},
      .run = run_merge,
  };
}

}  // namespace shardcheck
