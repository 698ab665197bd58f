#include <fmt/format.h>

#include <algorithm>

#include "cli/commands/commands.h"
#include "cli/files.h"
#include "cli/plan.h"
#include "cli/publisher.h"
#include "cli/status.h"
#include "report/escape.h"
#include "report/json.h"

namespace shardcheck {
namespace {

std::string as_table(const std::vector<const Schema*>& schemas) {
  constexpr size_t kWidestAligned = 36;
  size_t width = 0;
  for (const Schema* schema : schemas) width = std::max(width, schema->name.size());
  std::string text;
  for (const Schema* schema : schemas) {
    text += fmt::format("{:{}}  {}\n", escape_terminal(schema->name),
                        std::min(width, kWidestAligned), escape_terminal(schema->text));
  }
  return text;
}

int run_list(Invocation& invocation) {
  const std::string given = invocation.value("--json").value_or("");
  const std::string path = given.empty() ? "-" : given;
  const Registry& registry = invocation.registry();
  require_output(invocation, "--json", path);
  std::vector<std::shared_ptr<const Operator>> operators;
  std::vector<const Schema*> schemas;
  for (const std::string& name :
       invocation.operands.empty() ? registry.names() : named_operators(invocation)) {
    operators.push_back(registry.get(name));
    schemas.push_back(&operators.back()->schema());
  }
  write_text(path, invocation.has("--json") ? listing_to_json(schemas) : as_table(schemas));
  return kExitFine;
}

}  // namespace

Command list_command() {
  return {
      .name = "list",
      .summary = "List operators with their schemas",
      .operand = "[GLOB...]",
      .operand_help = "GLOB is an operator's name or a pattern; without one, all are listed.",
      .flags = {kernel_flags(), {{"--json", "[FILE|-]", "Write the list as JSON"}}},
      .examples = {"list '*softmax*'", "list --json -"},
      .run = run_list,
  };
}

}  // namespace shardcheck
