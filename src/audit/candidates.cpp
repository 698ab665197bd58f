#include "audit/candidates.h"

#include <algorithm>
#include <array>
#include <functional>

#include "mesh/shards.h"

namespace shardcheck::audit {
namespace {

constexpr std::array kReductions = {Reduction::Sum, Reduction::Avg, Reduction::Max, Reduction::Min,
                                    Reduction::Product};

bool can_take(const TensorSpec& tensor, const Placement& placement) {
  if (placement.is_shard()) return placement.dim >= 0 && placement.dim < tensor.shape.size();
  return placement.is_replicate() || can_reduce(placement.reduction, tensor.dtype);
}

std::vector<Placement> placements_for(const TensorSpec& tensor) {
  std::vector<Placement> placements = {Placement::replicate()};
  for (int dim = 0; dim < tensor.shape.size(); ++dim) placements.push_back(Placement::shard(dim));
  for (const Reduction reduction : kReductions) {
    if (can_reduce(reduction, tensor.dtype)) placements.push_back(Placement::partial(reduction));
  }
  return placements;
}

/// For each tensor input, the position of the argument that holds it.
std::vector<size_t> owners_of(const Call& call) {
  std::vector<size_t> owners;
  for (size_t arg = 0; arg < call.args.size(); ++arg) {
    for_each_leaf(call.args[arg].value, [&](const Value& leaf) {
      if (leaf.is<TensorSpec>()) owners.push_back(arg);
    });
  }
  return owners;
}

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

bool suits(const Call& call, const Inputs& inputs) {
  return std::ranges::equal(call.tensors(), inputs, [](const auto* tensor, const Layout& layout) {
    return std::ranges::all_of(layout, [&](const Placement& p) { return can_take(*tensor, p); });
  });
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

double likelihood_of(const Call& call, const Inputs& inputs) {
  const auto is_cut = [](const TensorSpec* tensor, const Layout& layout) {
    if (!layout[0].is_shard()) return numel(tensor->shape) == 1;
    return layout[0].split_factor == 1 && tensor->shape[layout[0].dim] > 1;
  };
  return std::ranges::equal(call.tensors(), inputs, is_cut) ? 4 : 1;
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

Rule spread(const Rule& rule, std::span<const Rule> others, const Mesh& mesh, Random& random) {
  Rule nested = rule;
  for (int axis = 1; axis < mesh.axes(); ++axis) {
    // What is new on several axes is mostly that they cut or reduce one tensor twice.
    const Rule added = random.one_in(2) ? rule : random.pick(others);
    const bool outermost = !random.one_in(2);
    nested = nest(outermost ? added : nested, outermost ? nested : added);
  }
  return nested;
}

std::optional<Rule> with_strides(const Call& call, const Mesh& mesh, Rule rule) {
  if (mesh.axes() > 1 || std::ranges::none_of(rule.inputs, has_shard)) return std::nullopt;
  const auto tensors = call.tensors();
  for (const int split_factor : {2, 3}) {
    const auto divides = [&](const TensorSpec* tensor, const Layout& layout) {
      if (!layout[0].is_shard()) return true;
      const int64_t size = tensor->shape[layout[0].dim];
      return size > 0 && size % (int64_t{split_factor} * mesh.ranks()) == 0;
    };
    if (!std::ranges::equal(tensors, rule.inputs, divides)) continue;
    for (Layout& layout : rule.inputs) stride(layout, split_factor);
    for (auto& layout : rule.outputs) {
      if (layout) stride(*layout, split_factor);
    }
    return rule;
  }
  return std::nullopt;
}

Inputs with_sums(Inputs inputs) {
  for (Layout& layout : inputs) {
    for (Placement& placement : layout) {
      if (placement.is_partial()) placement = Placement::partial(Reduction::Sum);
    }
  }
  return inputs;
}

Inputs disturb(const Call& call, Inputs inputs, Random& random) {
  const auto tensors = call.tensors();
  const auto owners = owners_of(call);
  const int64_t chosen = random.below(inputs.size());
  const auto axis = static_cast<int>(random.below(inputs[chosen].size()));
  // A replicated tensor can become anything without communication, so it is moved most readily.
  const bool replicate = !inputs[chosen][axis].is_replicate() && random.one_in(2);
  const Placement placement =
      replicate ? Placement::replicate() : random.pick(placements_for(*tensors[chosen]));
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (owners[i] == owners[chosen] && can_take(*tensors[i], placement))
      inputs[i][axis] = placement;
  }
  return inputs;
}

std::vector<Value> alternatives(const Parameter& parameter, const Value& value,
                                const Value& donor) {
  std::vector<Value> values = {donor};
  if (value.is<bool>()) values.emplace_back(!value.as<bool>());
  if (value.is<int64_t>()) {
    values.emplace_back(value.as<int64_t>() + (value.as<int64_t>() > 0 ? -1 : 1));
    // Equal as cache keys, but they promote differently.
    if (parameter.type.base != Type::Base::Int) values.emplace_back(value.number());
  }
  if (parameter.type.base == Type::Base::DType) values.emplace_back(DType::Float64);
  std::erase_if(values, [&](const Value& other) {
    bool has_tensor = false;
    const auto look = [&](const Value& leaf) { has_tensor |= leaf.is<TensorSpec>(); };
    for_each_leaf(value, look);
    for_each_leaf(other, look);
    return has_tensor || other == value;
  });
  return values;
}

}  // namespace shardcheck::audit
