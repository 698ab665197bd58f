#include "base/error.h"
#include "cli/commands/commands.h"
#include "cli/files.h"
#include "cli/publisher.h"
#include "cli/status.h"
#include "cli/terminal.h"
#include "report/json.h"

namespace shardcheck {
namespace {

int run_diff(Invocation& invocation) {
  const std::vector<std::string>& paths = invocation.operands;
  if (paths.size() != 2) throw InputError("name two reports: the old one, then the new one");
  const auto json = invocation.value("--json");
  if (json) require_output(invocation, "--json", *json);
  const Report before = read_report(paths[0]);
  const Report after = read_report(paths[1]);
  const Comparison comparison = compare(before, after);
  if (json) write_text(*json, to_json(comparison));
  if (!json || !is_stdout(*json)) {
    const View view{.color = stdout_takes_color(), .verbose = invocation.has("--verbose")};
    write_text("-", to_text(comparison, view));
  }
  return exit_status(worst_of(comparison.added));
}

}  // namespace

Command diff_command() {
  return {
      .name = "diff",
      .summary = "Compare two reports; fail if the new one has findings that the old one lacks",
      .operand = "OLD NEW",
      .operand_help = "Both are from --json.",
      .flags = {{{"--json", "FILE|-", "Write the comparison as JSON"},
                 {"--verbose", "", "Also list the findings that both have"}}},
      .examples = {"diff known.json report.json"},
      .run = run_diff,
  };
}

}  // namespace shardcheck
