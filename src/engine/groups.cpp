#include "engine/groups.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"

namespace shardcheck {
namespace {

constexpr size_t kMostTraits = 4;

/// Broadest first, since the first of equally telling traits is the one shown.
using Traits = std::vector<Trait>;

std::string family_of(DType dtype) {
  if (is_inexact(dtype)) return is_complex(dtype) ? "complex" : "float";
  return dtype == DType::Bool ? "bool" : "integer";
}

std::string split_of(int64_t size, const Mesh& mesh) {
  if (size <= 1) return std::to_string(size);
  if (size < mesh.ranks()) return "below the rank count";
  return size % mesh.ranks() == 0 ? "evenly split" : "unevenly split";
}

std::string sign_of(double number) {
  if (number == 0) return "0";
  return number > 0 ? "positive" : "negative";
}

void add_argument(const Argument& arg, int ndim, Traits& broad, Traits& narrow) {
  const auto& [name, value] = arg;
  bool has_tensor = false;
  for_each_leaf(value,
                [&](const Value& leaf) { has_tensor = has_tensor || leaf.is<TensorSpec>(); });
  if (has_tensor) {
    if (value.is<Value::List>()) {
      broad.push_back({"len(" + name + ")", std::to_string(value.as<Value::List>().size())});
    }
    return;
  }
  if (name.starts_with("dim") && ndim > 0) {
    Value dims = value;
    for_each_leaf(dims, [&](Value& dim) {
      if (dim.is<int64_t>() && dim.as<int64_t>() < 0) dim = dim.as<int64_t>() + ndim;
    });
    return broad.push_back({name, to_string(dims)});
  }
  const bool is_scalar = value.is<double>() || value.is<int64_t>();
  if (is_scalar) broad.push_back({name, sign_of(value.number())});
  (is_scalar || value.is<Value::List>() ? narrow : broad).push_back({name, to_string(value)});
}

Traits traits_of(const Instance& instance) {
  const auto tensors = instance.call.tensors();
  const auto names = instance.call.tensor_names();
  Traits broad;
  Traits narrow;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const TensorSpec& tensor = *tensors[i];
    broad.push_back({names[i] + ".ndim", std::to_string(tensor.shape.size())});
    broad.push_back({names[i] + ".dtype", family_of(tensor.dtype)});
    for (int dim = 0; dim < tensor.shape.size(); ++dim) {
      const std::string size = fmt::format("{}.size({})", names[i], dim);
      if (tensor.shape[dim] > 1) narrow.push_back({size, "above 1"});
      narrow.push_back({size, split_of(tensor.shape[dim], instance.mesh)});
    }
    narrow.push_back({names[i] + ".dtype", std::string(to_string(tensor.dtype))});
  }
  const int ndim = tensors.empty() ? 0 : tensors[0]->shape.size();
  for (const Argument& arg : instance.call.args) add_argument(arg, ndim, broad, narrow);
  narrow.push_back({"mesh", to_string(instance.mesh)});
  broad.insert(broad.end(), narrow.begin(), narrow.end());
  return broad;
}

/// Picks, one at a time, the shared trait that the most remaining outsiders lack.
Traits telling_traits(const Group& group, const std::vector<Traits>& traits) {
  const auto has = [&](size_t call, const Trait& trait) {
    return std::ranges::count(traits[call], trait) > 0;
  };
  Traits shared = traits[group.members[0]];
  std::erase_if(shared, [&](const Trait& trait) {
    return !std::ranges::all_of(group.members, [&](size_t call) { return has(call, trait); });
  });
  std::set<size_t> outsiders;
  for (size_t call = 0; call < traits.size(); ++call) outsiders.insert(call);
  for (const size_t member : group.members) outsiders.erase(member);

  Traits telling;
  const auto excluded_by = [&](const Trait& trait) {
    return std::ranges::count_if(outsiders, [&](size_t call) { return !has(call, trait); });
  };
  while (telling.size() < kMostTraits && !shared.empty()) {
    const Trait best = *std::ranges::max_element(shared, {}, excluded_by);
    if (std::erase_if(outsiders, [&](size_t call) { return !has(call, best); }) == 0) break;
    telling.push_back(best);
  }
  return telling;
}

/// Small, but without the sizes 0 and 1 that make a call a special case.
auto oddness(const Instance& instance) {
  int64_t odd_sizes = 0;
  int64_t elements = 0;
  for (const TensorSpec* tensor : instance.call.tensors()) {
    odd_sizes += std::ranges::count_if(tensor->shape, [](int64_t size) { return size <= 1; });
    elements += numel(tensor->shape);
  }
  return std::tuple(odd_sizes, instance.mesh.ranks(), elements);
}

}  // namespace

std::vector<Group> group_by_rules(std::span<const Observation> observations) {
  std::vector<Group> groups;
  std::map<std::string, size_t> by_rules;
  std::vector<Traits> traits;
  for (const auto& [instance, findings] : observations) {
    const std::string key =
        join(findings.rules, ";", [](const Judgement& rule) { return to_string(rule.rule); });
    const auto [entry, is_new] = by_rules.emplace(key, groups.size());
    if (is_new) groups.emplace_back();
    groups[entry->second].members.push_back(traits.size());
    traits.push_back(traits_of(instance));
  }
  for (Group& group : groups) {
    std::ranges::stable_sort(group.members, {},
                             [&](size_t call) { return oddness(observations[call].instance); });
    group.traits = telling_traits(group, traits);
  }
  std::ranges::stable_sort(groups, std::greater(),
                           [](const Group& group) { return group.members.size(); });
  return groups;
}

}  // namespace shardcheck
