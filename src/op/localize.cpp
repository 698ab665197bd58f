#include "op/localize.h"

#include <algorithm>
#include <array>

#include "mesh/shards.h"

namespace shardcheck {
namespace {

constexpr std::array<std::string_view, 8> kSizeNames = {"size",       "sizes",       "shape",
                                                        "input_size", "input_sizes", "input_shape",
                                                        "self_size",  "self_sizes"};

/// Whether `sizes` are those of `shape` from dimension `first` on; -1 stands for any size.
bool spells(const Value::List& sizes, const Shape& shape, int first) {
  if (first + std::ssize(sizes) > shape.size()) return false;
  return std::ranges::all_of(sizes, [&, dim = first](const Value& size) mutable {
    return size == Value(shape[dim++]) || size == Value(-1);
  });
}

bool has_sizes(const Argument& argument) {
  return argument.value.is<Value::List>() && std::ranges::count(kSizeNames, argument.name) != 0;
}

/// `unflatten` gives only the sizes that take the place of `dim`.
std::optional<int64_t> unflattened_dim(const Call& call, const Argument& sizes) {
  const Value* dim = call.find("dim");
  if (sizes.name != "sizes" || dim == nullptr || !dim->is<int64_t>()) return std::nullopt;
  return dim->as<int64_t>();
}

struct SizeArgument {
  size_t position;
  /// The result's dimension that the first size stands for.
  int first;
};

std::optional<SizeArgument> find_output_sizes(const Call& call, TensorList results) {
  if (results.empty()) return std::nullopt;
  const Shape& shape = results[0].shape();
  for (size_t i = 0; i < call.args.size(); ++i) {
    if (!has_sizes(call.args[i])) continue;
    const auto& sizes = call.args[i].value.as<Value::List>();
    if (std::ssize(sizes) == shape.size() && spells(sizes, shape, 0)) return SizeArgument{i, 0};
    const auto dim = unflattened_dim(call, call.args[i]);
    const auto first =
        dim ? wrap_dim(*dim, shape.size() + 1 - static_cast<int>(sizes.size())) : std::nullopt;
    if (first && spells(sizes, shape, *first)) return SizeArgument{i, *first};
  }
  return std::nullopt;
}

std::optional<Call> with_local_output(const Distribution& distribution, int rank) {
  const auto& outputs = distribution.rule.outputs;
  const auto found = find_output_sizes(distribution.call, distribution.results);
  if (!found || outputs.empty()) return std::nullopt;
  const Shape& shape = distribution.results[0].shape();
  const std::optional<Layout>& layout = outputs[0];
  if (!layout || !has_shard(*layout) || !fits(*layout, shape.size())) return std::nullopt;

  const Shape local = local_shape(shape, *layout, distribution.mesh, rank);
  Call call = distribution.call;
  int dim = found->first;
  for (Value& size : call.args[found->position].value.as<Value::List>()) size = local[dim++];
  return call;
}

/// Group norm and its backward repeat their input's sizes as N, C and HxW.
std::optional<Call> with_local_input(const Distribution& distribution, int rank) {
  const Call& full = distribution.call;
  if (full.find("HxW") == nullptr || full.find("N") == nullptr || full.find("C") == nullptr) {
    return std::nullopt;
  }
  const auto tensors = full.tensors();
  if (tensors.empty() || tensors[0]->shape.size() < 2 || !has_shard(distribution.rule.inputs[0]))
    return std::nullopt;
  const Shape local =
      local_shape(tensors[0]->shape, distribution.rule.inputs[0], distribution.mesh, rank);
  Call call = full;
  *call.find("N") = local[0];
  *call.find("C") = local[1];
  *call.find("HxW") = numel(local, 2, local.size());
  return call;
}

}  // namespace

bool has_output_sizes(const Call& call, TensorList results) {
  return find_output_sizes(call, results).has_value();
}

std::optional<Call> localize(const Distribution& distribution, int rank) {
  if (auto call = with_local_output(distribution, rank)) return call;
  return with_local_input(distribution, rank);
}

Call with_local_sizes(const Call& call, const Rule& rule, const Mesh& mesh, int rank) {
  Call local = with_local_input({call, mesh, rule}, rank).value_or(call);
  const auto sizes = std::ranges::find_if(local.args, has_sizes);
  if (sizes == local.args.end() || rule.outputs.empty()) return local;
  auto& items = sizes->value.as<Value::List>();
  int first = 0;
  if (const auto dim = unflattened_dim(call, *sizes))
    first = wrap_dim(*dim, call.tensors()[0]->shape.size()).value_or(0);
  for (int axis = 0; axis < mesh.axes(); ++axis) {
    const Placement& placement = rule.outputs[0].value()[axis];
    const int item = placement.dim - first;
    if (!placement.is_shard() || item < 0 || item >= std::ssize(items) || items[item] == Value(-1))
      continue;
    items[item] =
        chunk(items[item].as<int64_t>(), mesh.size(axis), mesh.coordinate(rank, axis)).length;
  }
  return local;
}

}  // namespace shardcheck
