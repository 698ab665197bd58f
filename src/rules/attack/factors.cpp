#include "rules/attack/factors.h"

#include <algorithm>
#include <ranges>

#include "base/unique.h"
#include "search/probe.h"

namespace shardcheck::rules {
namespace {

using Mapping = FactorRule::Mapping;
using FactorSizes = std::map<std::string, int64_t>;

bool is_among(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::find(names, name) != names.end();
}

/// The factors of each dimension of the inputs, and then of the outputs.
Mapping all_dims(const FactorRule& rule) {
  Mapping dims;
  std::ranges::copy(std::views::join(rule.inputs), std::back_inserter(dims));
  std::ranges::copy(std::views::join(rule.outputs), std::back_inserter(dims));
  return dims;
}

/// The mappings with their runs spelt out, as "...1/0", "...1/1" and so on. Nothing if they do not
/// fit the shapes' dimensions.
std::optional<std::vector<Mapping>> spelt_out(std::vector<Mapping> mappings,
                                              const std::vector<Shape>& shapes, FactorSizes& runs) {
  if (mappings.size() != shapes.size()) return std::nullopt;
  for (size_t i = 0; i < mappings.size(); ++i) {
    Mapping& mapping = mappings[i];
    if (!mapping.empty() && mapping[0][0].starts_with("...")) {
      const std::string run = mapping[0][0];
      mapping.erase(mapping.begin());
      const int64_t length =
          runs.emplace(run, shapes[i].size() - std::ssize(mapping)).first->second;
      for (int64_t dim = 0; dim < length; ++dim)
        mapping.insert(mapping.begin() + dim, {run + "/" + std::to_string(dim)});
    }
    if (std::ssize(mapping) != shapes[i].size()) return std::nullopt;
  }
  return mappings;
}

/// Adds the sizes that the shapes settle. False if a dimension is not the product of its factors.
bool solve_sizes(const std::vector<Mapping>& mappings, const std::vector<Shape>& shapes,
                 FactorSizes& sizes) {
  bool consistent = true;
  for (size_t i = 0; i < mappings.size(); ++i) {
    for (int dim = 0; dim < shapes[i].size(); ++dim) {
      int64_t product = 1;
      std::vector<std::string> unknown;
      for (const std::string& factor : mappings[i][dim]) {
        sizes.contains(factor) ? void(product *= sizes[factor]) : unknown.push_back(factor);
      }
      const int64_t size = shapes[i][dim];
      if (unknown.size() == 1 && product > 0 && size % product == 0) {
        sizes[unknown[0]] = size / product;
      } else if (unknown.size() <= 1) {
        consistent = consistent && unknown.empty() && product == size;
      }
    }
  }
  return consistent;
}

std::vector<Shape> input_shapes(const Call& call) {
  std::vector<Shape> shapes;
  for (const TensorSpec* tensor : call.tensors()) shapes.push_back(tensor->shape);
  return shapes;
}

std::vector<Shape> shapes_of(TensorList tensors) {
  std::vector<Shape> shapes;
  for (const Tensor& tensor : tensors) shapes.push_back(tensor.shape());
  return shapes;
}

Layout layout_of(const Mapping& mapping, const std::string& factor, Placement otherwise) {
  const auto dim =
      std::ranges::find(mapping, factor, [](const auto& factors) { return factors[0]; });
  return {dim == mapping.end() ? otherwise
                               : Placement::shard(static_cast<int>(dim - mapping.begin()))};
}

std::vector<Rule> rules_for(const FactorRule& rule, const std::string& factor, const Case& instance,
                            TensorList results) {
  const std::vector<Shape> given = input_shapes(instance.call);
  const std::vector<Shape> made = shapes_of(results);
  FactorSizes runs;
  const auto inputs = spelt_out(rule.inputs, given, runs);
  const auto outputs = spelt_out(rule.outputs, made, runs);
  if (!inputs || !outputs) return {};

  // The sizes written in the rule count only for factors that never stand alone, so that a rule
  // copied from one call is judged on others too.
  FactorSizes sizes = rule.sizes;
  for (const auto& dim : all_dims(rule)) {
    if (dim.size() == 1) sizes.erase(dim[0]);
  }
  // An output's size may disagree: that is a fault of the rule, for the trials to show.
  solve_sizes(*inputs, given, sizes);
  solve_sizes(*outputs, made, sizes);
  if (!solve_sizes(*inputs, given, sizes)) return {};

  auto kept = rule.outputs | std::views::join | std::views::join;
  const bool sums =
      rule.is_einsum ? std::ranges::count(kept, factor) == 0 : is_among(rule.reduction, factor);
  const Placement without = sums ? Placement::partial(Reduction::Sum) : Placement::replicate();
  std::vector<Rule> rules;
  for (const auto& [name, size] : sizes) {
    if (name != factor && !name.starts_with(factor + "/")) continue;
    if (size == 0 || size % instance.mesh.ranks() != 0) continue;
    Rule& claim = rules.emplace_back();
    for (const Mapping& mapping : *inputs) claim.inputs.push_back(layout_of(mapping, name, {}));
    for (const Mapping& mapping : *outputs)
      claim.outputs.emplace_back(layout_of(mapping, name, without));
  }
  return rules;
}

}  // namespace

std::vector<std::string> shardable_factors(const FactorRule& rule) {
  std::vector<std::string> barred = rule.need_replication;
  barred.insert(barred.end(), rule.permutation.begin(), rule.permutation.end());
  for (const auto& dim : all_dims(rule)) barred.insert(barred.end(), dim.begin() + 1, dim.end());
  std::vector<std::string> factors;
  for (const auto& dim : std::views::join(rule.inputs)) add_new(factors, dim[0]);
  std::erase_if(factors, [&](const std::string& factor) { return is_among(barred, factor); });
  return factors;
}

RuleFamily family_of(const FactorRule& rule, const std::string& factor, const Operator& op) {
  // Only a result tells the size of `h` in `(h d) -> h d`, so this distance runs the kernel.
  return {
      [&rule, factor, &op](const Case& instance) {
        FactorSizes runs;
        if (instance.mesh.axes() > 1 || !spelt_out(rule.inputs, input_shapes(instance.call), runs))
          return 3;
        const auto results = results_of(op, instance.call);
        if (!results || !spelt_out(rule.outputs, shapes_of(*results), runs)) return 2;
        return rules_for(rule, factor, instance, *results).empty() ? 1 : 0;
      },
      [&rule, factor](const Case& instance, TensorList results) {
        return rules_for(rule, factor, instance, results);
      }};
}

}  // namespace shardcheck::rules
