#include "language/listing.h"

#include <algorithm>

namespace shardcheck::rules {
namespace {

bool is_replica(const Placement& placement, const TensorSpec& tensor) {
  if (placement.is_shard()) return tensor.shape[placement.dim] == 0;
  return numel(tensor.shape) == 0;
}

void add_other_forms(Listing& listing, size_t input, const TensorSpec& tensor) {
  std::vector<Rule>& rules = listing.rules;
  for (const Placement& placement : placements_for(tensor)) {
    if (placement.is_replicate() || !is_replica(placement, tensor)) continue;
    for (size_t i = 0, count = rules.size(); i < count; ++i) {
      if (!is_replicated(rules[i].inputs[input])) continue;
      // Many empty inputs would multiply the forms without end.
      if (std::ssize(rules) >= kMostInstances) {
        ++listing.skipped;
        continue;
      }
      rules.push_back(rules[i]);
      rules.back().inputs[input] = {placement};
    }
  }
}

/// Where the tensors of a long list have too many ways to choose, they all take the first.
/// Returns how many rules are left out.
int64_t add_instances(const GeneralRule& rule, const Site& site, RuleTable& table) {
  const int64_t count = count_instances(rule, site);
  if (count > kMostInstances) {
    GeneralRule narrow = rule;
    for (Item& item : narrow.inputs) item.choices.resize(1);
    const int64_t fewer = count_instances(narrow, site);
    return fewer > kMostInstances ? count : count - fewer + add_instances(narrow, site, table);
  }
  std::vector<Rule> rules = instantiate(rule, site);
  const std::vector<bool> read = values_read(rule.guard, site.scope);
  for (Rule& concrete : rules) table.add(plain_form(std::move(concrete), site), read);
  return 0;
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

Listing list_rules(std::span<const GeneralRule> general, const Site& site) {
  if (site.axes != 1) return {};
  const Rule replicated = replicated_rule(site);
  RuleTable table(replicated.inputs.size(), replicated.outputs.size());
  int64_t skipped = 0;
  for (const GeneralRule& rule : general) skipped += add_instances(rule, site, table);
  skipped += table.combine();
  Listing listing = table.list();
  listing.skipped += skipped;
  for (size_t input = 0; const TensorSpec* tensor : site.scope.tensors())
    add_other_forms(listing, input++, *tensor);
  std::erase(listing.rules, replicated);
  sort_unique(listing.rules);
  return listing;
}

}  // namespace shardcheck::rules
