#include "rules/export/examples.h"

#include <algorithm>

#include "calls/miniature.h"
#include "engine/discover.h"
#include "language/listing.h"
#include "search/probe.h"

namespace shardcheck::rules {
namespace {

/// Discovery runs a call thousands of times.
constexpr int64_t kLargestInput = 1 << 14;

bool is_large(const TensorSpec* tensor) { return numel(tensor->shape) > kLargestInput; }

int64_t split_inputs(const Rule& rule) {
  return std::ranges::count_if(rule.inputs, std::not_fn(is_replicated));
}

}  // namespace

Example judge_example(const Operator& op, const Call& call, int ranks, const Settings& settings) {
  const auto settled = [&](const Call& open) -> std::optional<Call> {
    Expected<Call> result = settle(op, open, kMaxElements);
    return result ? std::optional(std::move(*result)) : std::nullopt;
  };
  Example example{.observed = {.instance = {call, Mesh{ranks}}},
                  .scaled = std::ranges::any_of(call.tensors(), is_large)};
  auto& [instance, findings] = example.observed;
  try {
    if (example.scaled) instance = miniature(op.schema(), instance, settled);
    findings = discover(op, instance.call, instance.mesh, settings);
  } catch (const InputError& error) {
    findings.error = error.what();
    return example;
  }
  // An example need not give the range of its indices.
  if (const auto narrowed = findings.error.empty() ? std::nullopt : settled(instance.call)) {
    instance.call = *narrowed;
    findings = discover(op, instance.call, instance.mesh, settings);
  }
  std::erase_if(findings.rules,
                [](const Judgement& rule) { return rule.verdict != Verdict::Holds; });
  return example;
}

std::vector<Rule> lacking_rules(const Schema& schema, const Example& example,
                                std::span<const GeneralRule> general, const Call& seen,
                                const std::function<bool(const Rule&)>& usable) {
  std::vector<Rule> holding;
  for (const Judgement& judgement : example.observed.findings.rules) {
    // With every input R there is no communication to save.
    if (split_inputs(judgement.rule) > 0) holding.push_back(judgement.rule);
  }
  if (holding.empty()) return {};
  std::ranges::stable_sort(holding, {}, split_inputs);
  const size_t outputs = holding[0].outputs.size();
  const Site site(schema, seen, example.observed.instance.mesh, static_cast<int>(outputs));
  RuleTable table(holding[0].inputs.size(), outputs);
  for (const Rule& rule : list_rules(general, site).rules) {
    if (usable(rule)) table.add(rule);
  }
  std::vector<Rule> lacking;
  for (const Rule& rule : holding) {
    if (table.implies(rule)) continue;
    lacking.push_back(rule);
    table.add(rule);
    table.combine();
  }
  return lacking;
}

}  // namespace shardcheck::rules
