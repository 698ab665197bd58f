#include "engine/groups.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "search/explain.h"

namespace shardcheck {
namespace {

constexpr TraitTable::Detail kDetail = {.most_traits = 4};

/// Small, but without the sizes 0 and 1 that make a call a special case.
auto oddness(const Case& example) {
  int64_t odd_sizes = 0;
  int64_t elements = 0;
  for (const TensorSpec* tensor : example.call.tensors()) {
    odd_sizes += std::ranges::count_if(tensor->shape, [](int64_t size) { return size <= 1; });
    elements += numel(tensor->shape);
  }
  return std::tuple(odd_sizes, example.mesh.ranks(), elements);
}

void describe(const Operator& op, std::span<const Observation> observations,
              std::span<Group> groups) {
  const Vocabulary vocabulary(op, values_in(op.schema(), observations), kGuards | kCauses);
  TraitTable table(vocabulary);
  for (const Observation& observation : observations) {
    table.add_row(vocabulary.traits_of(observation.instance));
  }
  for (Group& group : groups) {
    Bits members;
    Bits others;
    for (size_t call = 0; call < observations.size(); ++call) {
      const bool is_member = std::ranges::count(group.members, call) > 0;
      members.push_back(is_member);
      others.push_back(!is_member);
    }
    for (const size_t trait : table.explain(members, others, table.shared_by(members), kDetail)) {
      group.traits.push_back(vocabulary[trait].text);
    }
  }
}

}  // namespace

std::vector<Group> group_by_rules(const Operator& op, std::span<const Observation> observations) {
  std::vector<Group> groups;
  std::map<std::string, size_t> by_rules;
  for (size_t call = 0; call < observations.size(); ++call) {
    const std::string key = join(observations[call].findings.rules, ";",
                                 [](const Judgement& rule) { return to_string(rule.rule); });
    const auto [entry, is_new] = by_rules.emplace(key, groups.size());
    if (is_new) groups.emplace_back();
    groups[entry->second].members.push_back(call);
  }
  for (Group& group : groups) {
    std::ranges::stable_sort(group.members, {},
                             [&](size_t call) { return oddness(observations[call].instance); });
  }
  if (groups.size() > 1) describe(op, observations, groups);
  std::ranges::stable_sort(groups, std::greater(),
                           [](const Group& group) { return group.members.size(); });
  return groups;
}

}  // namespace shardcheck
