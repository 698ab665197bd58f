#include <algorithm>
#include <iterator>

#include "base/error.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/files.h"
#include "cli/plan.h"
#include "cli/publish.h"
#include "report/json.h"
#include "report/listing.h"
#include "rules/check.h"
#include "rules/library.h"

namespace shardcheck {
namespace {

std::vector<Job> claims_in(std::string_view text, const std::string& path) {
  std::vector<Job> entries = parse_calls(text, path);
  if (std::ranges::none_of(entries, &Job::has_rules)) {
    throw InputError(path + ": it holds no claims, which are calls with a 'rule'");
  }
  if (const auto bare = std::ranges::find_if_not(entries, &Job::has_rules); bare != entries.end()) {
    throw InputError(bare->origin + ": 'rule' is missing");
  }
  return entries;
}

/// One entry for each operator that has general rules, then one for each call that has rules.
std::vector<Job> rules_in(std::string_view text, const std::string& path,
                          const Registry& registry) {
  RuleListing listing = parse_listing(text, path);
  rules::Library library;
  library.add(listing.general, path, registry);
  std::vector<Job> entries;
  for (const std::string& op : library.operators()) {
    Job entry{.op = op, .origin = path};
    for (const auto& rule : library.find(op)->rules) entry.general_rules.push_back(to_string(rule));
    if (!entry.general_rules.empty()) entries.push_back(std::move(entry));
  }
  std::ranges::move(listing.pinned, std::back_inserter(entries));
  if (entries.empty()) throw InputError(path + ": it holds no rules");
  return entries;
}

/// By the file's extension or, as for stdin, by how it starts.
bool is_json(std::string_view text, const std::string& path) {
  const std::string name = lowercase(path);
  if (name.ends_with(".rules")) return false;
  return name.ends_with(".json") || name.ends_with(".jsonl") || trim(text).empty() ||
         json::opens_container(text);
}

std::vector<Job> claims_in_flags(const Invocation& invocation) {
  const std::vector<std::string> ops = invocation.items("--op");
  if (ops.empty() && !invocation.has("--rule") && !invocation.has("--args")) return {};
  if (ops.empty() || !invocation.has("--rule")) throw InputError("give both --op and --rule");
  Job entry;
  if (const auto args = invocation.value("--args")) entry.call = parse_args(*args, "--args");
  for (const std::string& text : invocation.values("--rule")) {
    if (rules::is_concrete(text)) {
      entry.claims.push_back({parse_rule(text)});
    } else {
      entry.general_rules.emplace_back(trim(text));
    }
  }
  std::vector<Job> entries(ops.size(), entry);
  for (size_t i = 0; i < ops.size(); ++i) entries[i].op = ops[i];
  return entries;
}

int run_check(Invocation& invocation) {
  std::vector<Job> entries = claims_in_flags(invocation);
  for (const std::string& path : invocation.operands) {
    const std::string text = read_text(path);
    std::ranges::move(
        is_json(text, path) ? claims_in(text, path) : rules_in(text, path, invocation.registry()),
        std::back_inserter(entries));
  }
  if (entries.empty()) throw InputError("name a file of claims, or give --op and --rule");
  return run_and_publish(invocation, plan_entries(invocation, "check", std::move(entries)));
}

}  // namespace

Command check_command() {
  const Flags claim_flags = {
      {"--op", "OP", "The operator of --rule", true},
      {"--rule", "TEXT", "A rule to judge: concrete, general or in factor notation", true},
      {"--args", "JSON", "Pin the call; without it, shapes, dtypes and scalars vary"},
  };
  return {
      .name = "check",
      .summary = "Judge claimed rules",
      .operand = "[FILE...]",
      .operand_help =
          "FILE has claims in JSON, or rules, such as those that discover and export print.",
      .flags = {claim_flags, kernel_flags(), trial_flags(), schedule_flags(), report_flags()},
      .examples =
          {"check --op mm --rule 'S(1), S(0) -> P(sum)'",
           "check --op mean.default --rule 'S(0) -> P(avg)'",
           "check --op mul.Scalar --rule 'P(max) -> P(max) if other >= 0 and self is float'",
           "check --op mm --rule 'm k, k n -> m n'",
           "check claims.json --baseline known.json --junit results.xml"},
      .run = run_check,
  };
}

}  // namespace shardcheck
