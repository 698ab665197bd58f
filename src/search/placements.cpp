#include "search/placements.h"

#include <algorithm>
#include <array>
#include <bitset>
#include <functional>
#include <utility>

#include "base/unique.h"
#include "mesh/shards.h"
#include "search/roles.h"

namespace shardcheck {
namespace {

constexpr std::array kReductions = {Reduction::Sum, Reduction::Avg, Reduction::Max, Reduction::Min,
                                    Reduction::Product};

/// Gives `placement` to each tensor that is `wanted` and has room for it. A dimension counts from
/// the end, as in broadcasting, if `ndim` is given for it.
template <class Wanted>
Inputs placed_where(const Call& call, const Placement& placement, std::optional<int> ndim,
                    Wanted wanted) {
  Inputs inputs;
  for (const TensorSpec* tensor : call.tensors()) {
    Placement own = placement;
    if (own.is_shard() && ndim) own = Placement::shard(own.dim + tensor->shape.size() - *ndim);
    const bool placed = wanted(inputs.size()) && can_take(*tensor, own) &&
                        !(own.is_shard() && tensor->shape[own.dim] == 1 && ndim);
    inputs.push_back({placed ? own : Placement::replicate()});
  }
  return inputs;
}

Layout concatenated(Layout outer, const Layout& inner) {
  for (const Placement& placement : inner) outer.push_back(placement);
  return outer;
}

void stride(Layout& layout, int split_factor) {
  if (layout[0].is_shard()) layout[0].split_factor = split_factor;
}

}  // namespace

unsigned Cuts::of(const Shape& shape, const Layout& layout, const Mesh& mesh) {
  const Shape last = local_shape(shape, layout, mesh, mesh.ranks() - 1);
  unsigned kinds = numel(last) == 0 ? kEmpty : 0;
  if (last != local_shape(shape, layout, mesh, 0)) kinds |= kUneven;
  std::bitset<kMaxDims> sharded;
  for (const Placement& placement : layout) {
    if (!placement.is_shard()) continue;
    if (placement.split_factor > 1) kinds |= kStrided;
    if (sharded[placement.dim]) kinds |= kNested;
    sharded.set(placement.dim);
  }
  return kinds;
}

bool has_empty_shard(const Case& example) {
  const auto is_filled = [&](const TensorSpec* tensor, const Layout& layout) {
    return (Cuts::of(tensor->shape, layout, example.mesh) & Cuts::kEmpty) == 0;
  };
  return !std::ranges::equal(example.call.tensors(), example.inputs, is_filled);
}

Cuts::Cuts(const Call& call, const Mesh& mesh, const Inputs& inputs) {
  const int axes = mesh.axes();
  if (axes > 1) kinds |= kSeveralAxes;
  const auto tensors = call.tensors();
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (has_shard(inputs[i])) kinds |= of(tensors[i]->shape, inputs[i], mesh);
    has_shares |= has_partial(inputs[i]);
  }
  for (int axis = 0; axis < axes; ++axis) {
    std::optional<int64_t> first_size;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Placement& placement = inputs[i][axis];
      if (!placement.is_shard()) continue;
      const int64_t size = tensors[i]->shape[placement.dim];
      if (!first_size) dims |= 1U << placement.dim;
      first_size = first_size.value_or(size);
      if (size != first_size) kinds |= kSizesDiffer;
    }
  }
}

Placements placements_for(const TensorSpec& tensor) {
  return placements_among(tensor.shape.size(), tensor.dtype, kReductions);
}

Inputs all_replicated(const Call& call, const Mesh& mesh) {
  return {call.tensors().size(), replicated(mesh)};
}

std::vector<Inputs> plain_inputs(const Call& call) {
  std::vector<Inputs> all;
  const auto tensors = call.tensors();
  const auto owners = owners_of(call);
  for (size_t i = 0; i < tensors.size(); ++i) {
    for (const Placement& placement : placements_for(*tensors[i])) {
      const auto any = [](size_t) { return true; };
      const auto with_it = [&](size_t other) { return owners[other] == owners[i]; };
      const int ndim = tensors[i]->shape.size();
      add_new(all, placed_where(call, placement, std::nullopt, any));
      add_new(all, placed_where(call, placement, ndim, any));
      add_new(all, placed_where(call, placement, ndim, with_it));
      add_new(all, placed_where(call, placement, ndim, std::not_fn(with_it)));
    }
  }
  return all;
}

std::vector<Inputs> every_input(const Call& call, size_t limit) {
  std::vector<Inputs> all = {{}};
  for (const TensorSpec* tensor : call.tensors()) {
    std::vector<Inputs> longer;
    for (const Placement& placement : placements_for(*tensor)) {
      for (const Inputs& inputs : all) longer.emplace_back(inputs).push_back({placement});
    }
    if (longer.size() > limit) return {};
    all = std::move(longer);
  }
  return all;
}

Rule nest(const Rule& outer, const Rule& inner) {
  Rule rule;
  for (size_t i = 0; i < outer.inputs.size(); ++i) {
    rule.inputs.push_back(concatenated(outer.inputs[i], inner.inputs[i]));
  }
  for (size_t i = 0; i < std::min(outer.outputs.size(), inner.outputs.size()); ++i) {
    const auto& first = outer.outputs[i];
    const auto& second = inner.outputs[i];
    rule.outputs.push_back(first && second ? std::optional(concatenated(*first, *second))
                                           : std::nullopt);
  }
  return rule;
}

std::vector<Rule> nested(const std::vector<Rule>& rows, const Mesh& mesh) {
  std::vector<Rule> rules = rows;
  for (int axis = 1; axis < mesh.axes(); ++axis) {
    for (const Rule& outer : std::exchange(rules, {})) {
      for (const Rule& inner : rows) rules.push_back(nest(outer, inner));
    }
  }
  return rules;
}

Rule spread(const Rule& rule, std::span<const Rule> others, const Mesh& mesh, Random& random) {
  Rule whole = rule;
  for (int axis = 1; axis < mesh.axes(); ++axis) {
    // What is new on several axes is mostly that they cut or reduce one tensor twice.
    const Rule added = random.one_in(2) ? rule : random.pick(others);
    const bool outermost = !random.one_in(2);
    whole = nest(outermost ? added : whole, outermost ? whole : added);
  }
  return whole;
}

std::optional<Rule> with_strided_shards(const Call& call, const Mesh& mesh, Rule rule,
                                        Random& random) {
  if (mesh.axes() > 1 || std::ranges::none_of(rule.inputs, has_shard)) return std::nullopt;
  const auto tensors = call.tensors();
  std::vector<int> factors = {2, 3, 4, 6};
  std::erase_if(factors, [&](int64_t factor) {
    const auto divides = [&](const TensorSpec* tensor, const Layout& layout) {
      if (!layout[0].is_shard()) return true;
      const int64_t size = tensor->shape[layout[0].dim];
      return size > 0 && size % (factor * mesh.ranks()) == 0;
    };
    return !std::ranges::equal(tensors, rule.inputs, divides);
  });
  if (factors.empty()) return std::nullopt;
  const int split_factor = random.pick(factors);
  for (Layout& layout : rule.inputs) stride(layout, split_factor);
  for (auto& layout : rule.outputs) {
    if (layout) stride(*layout, split_factor);
  }
  return rule;
}

Inputs with_sums(Inputs inputs) {
  for (Layout& layout : inputs) {
    for (Placement& placement : layout) {
      if (placement.is_partial()) placement = Placement::partial(Reduction::Sum);
    }
  }
  return inputs;
}

}  // namespace shardcheck
