#include "rules/language/listing.h"

#include <algorithm>

namespace shardcheck::rules {
namespace {

/// Many empty inputs would multiply the forms without end.
constexpr size_t kMostListed = 20'000;

bool is_replica(const Placement& placement, const TensorSpec& tensor) {
  if (placement.is_shard()) return tensor.shape[placement.dim] == 0;
  return numel(tensor.shape) == 0;
}

void add_other_forms(std::vector<Rule>& rules, size_t input, const TensorSpec& tensor) {
  for (const Placement& placement : placements_for(tensor)) {
    if (placement.is_replicate() || !is_replica(placement, tensor)) continue;
    for (size_t i = 0, count = rules.size(); i < count && rules.size() < kMostListed; ++i) {
      if (!is_replicated(rules[i].inputs[input])) continue;
      rules.push_back(rules[i]);
      rules.back().inputs[input] = {placement};
    }
  }
}

/// Whether `rules` also has the rule with R in the place of one of its output Partials.
bool is_implied(const Rule& rule, const std::vector<Rule>& rules) {
  for (size_t output = 0; output < rule.outputs.size(); ++output) {
    const auto& layout = rule.outputs[output];
    if (!layout || !is_implied_by_replicas((*layout)[0])) continue;
    Rule stronger = rule;
    stronger.outputs[output] = {Placement::replicate()};
    if (std::ranges::binary_search(rules, stronger, listed_before)) return true;
  }
  return false;
}

}  // namespace

Rule plain_form(Rule rule, const Site& site) {
  const auto& tensors = site.scope.tensors();
  for (size_t i = 0; i < tensors.size() && rule.rewrite.empty(); ++i) {
    if (is_replica(rule.inputs[i][0], *tensors[i])) rule.inputs[i] = {Placement::replicate()};
  }
  return rule;
}

Rule replicated_rule(const Site& site) {
  const Layout whole = {Placement::replicate()};
  Rule rule{.inputs = std::vector(site.scope.tensors().size(), whole)};
  for (const Slot& slot : site.outputs) rule.outputs.insert(rule.outputs.end(), slot.count, whole);
  return rule;
}

std::vector<Rule> list_rules(std::span<const GeneralRule> general, const Site& site) {
  if (site.axes != 1) return {};
  const Rule replicated = replicated_rule(site);
  std::vector<Rule> all = {replicated};
  for (const GeneralRule& rule : general) {
    for (Rule& concrete : instantiate(rule, site))
      all.push_back(plain_form(std::move(concrete), site));
  }
  sort_unique(all);
  std::vector<Rule> listed;
  std::ranges::copy_if(all, std::back_inserter(listed),
                       [&](const Rule& rule) { return !is_implied(rule, all); });
  for (size_t input = 0; const TensorSpec* tensor : site.scope.tensors())
    add_other_forms(listed, input++, *tensor);
  std::erase(listed, replicated);
  sort_unique(listed);
  return listed;
}

}  // namespace shardcheck::rules
