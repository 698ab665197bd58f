#include "base/error.h"
#include "cli/commands/commands.h"
#include "cli/invocation.h"
#include "cli/publish.h"
#include "parallel/check.h"

namespace shardcheck {
namespace {

constexpr int kMostModelRanks = 64;
constexpr int kMostPasses = 64;

int run_models(Invocation& invocation) {
  if (invocation.has("--all") != invocation.operands.empty()) {
    throw InputError(
        "name architectures or config.json files, or give --all; see shardcheck models --help");
  }
  invocation.assume("--kernels", "torch");
  invocation.assume("--trials", std::to_string(parallel::kDefaultModelTrials));
  const Mesh mesh{invocation.integer("--world-size", 2, kMostModelRanks).value_or(2)};
  Notes options = {
      {"accumulate",
       std::to_string(invocation.integer("--accumulate", 0, kMostPasses).value_or(2))}};
  if (invocation.has("--confirm")) options["confirm"] = "yes";
  const Settings settings = invocation.settings();
  invocation.registry();
  std::vector<Job> jobs;
  for (std::string& source : invocation.host.models(invocation.operands)) {
    jobs.push_back({.kind = "models",
                    .op = std::move(source),
                    .mesh = mesh,
                    .options = options,
                    .settings = settings});
  }
  return run_and_publish(invocation, jobs);
}

}  // namespace

Command models_command() {
  const Flags own = {
      {"--all", "", "Every architecture that ships a tensor- or expert-parallel plan"},
      {"--confirm", "", "Run each finding on gloo processes too, over loopback"},
      {"--world-size", "N", "The ranks that share the model (default: 2)"},
      {"--accumulate", "N", "Backward passes before gradients are compared (default: 2)"},
      {"--seed", "N", "The same seed gives the same report (default: 0)"},
      {"--trials", "N",
       "Informative trials before a plan holds (default: " +
           std::to_string(parallel::kDefaultModelTrials) + ")"},
  };
  return {.name = "models",
          .summary = "Check the parallel plans that Hugging Face architectures ship",
          .operand = "[MODEL...]",
          .operand_help = "MODEL is a model type such as llama, a glob of them, or a config.json.",
          .flags = {own, schedule_flags(), report_flags()},
          .examples = {"models llama qwen3", "models config.json --world-size 4 --confirm",
                       "models --all --html models.html"},
          .run = run_models};
}

}  // namespace shardcheck
