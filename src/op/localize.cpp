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

/// The position among the call's tensors of the one with this name.
std::optional<size_t> input_named(const Call& call, std::string_view name) {
  const Value* value = call.find(name);
  if (value == nullptr || !value->is<TensorSpec>()) return std::nullopt;
  const auto tensors = call.tensors();
  return std::ranges::find(tensors, &value->as<TensorSpec>()) - tensors.begin();
}

/// Whether cutting the channels and the filters gives each of `parts` the same whole groups.
bool keeps_groups_whole(int64_t groups, int64_t channels, int64_t filters, int parts) {
  if (channels == 0 || filters == 0) return false;
  for (int part = 0; part < parts; ++part) {
    const int64_t own = chunk(groups, parts, part).length;
    if (own == 0 || chunk(channels, parts, part).length * groups != own * channels ||
        chunk(filters, parts, part).length * groups != own * filters) {
      return false;
    }
  }
  return true;
}

/// A convolution's `groups` counts the groups of channels in its input and its weight. A mesh axis
/// that deals out whole groups leaves each rank fewer.
std::optional<Call> with_local_groups(const Distribution& distribution, int rank) {
  const Call& full = distribution.call;
  const Value* given = full.find("groups");
  if (given == nullptr || !given->is<int64_t>()) return std::nullopt;
  const auto input = input_named(full, "input");
  const auto weight = input_named(full, "weight");
  if (!input || !weight) return std::nullopt;
  Shape image = full.tensors()[*input]->shape;
  Shape filters = full.tensors()[*weight]->shape;
  if (image.size() < 3 || image.size() != filters.size()) return std::nullopt;

  int64_t groups = given->as<int64_t>();
  const Mesh& mesh = distribution.mesh;
  for (int axis = 0; axis < mesh.axes(); ++axis) {
    const bool cuts_image = distribution.rule.inputs[*input][axis] == Placement::shard(1);
    const bool cuts_filters = distribution.rule.inputs[*weight][axis] == Placement::shard(0);
    const auto cut = [&](int64_t& size) {
      size = chunk(size, mesh.size(axis), mesh.coordinate(rank, axis)).length;
    };
    if (cuts_image && cuts_filters && groups > 1 &&
        keeps_groups_whole(groups, image[1], filters[0], mesh.size(axis))) {
      cut(groups);
    }
    if (cuts_image) cut(image[1]);
    if (cuts_filters) cut(filters[0]);
  }
  if (groups == given->as<int64_t>()) return std::nullopt;
  Call call = full;
  *call.find("groups") = groups;
  return call;
}

/// Group norm and its backward repeat their input's sizes as N, C and HxW.
std::optional<Call> with_local_planes(const Distribution& distribution, int rank) {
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

std::optional<Call> with_local_input(const Distribution& distribution, int rank) {
  if (auto call = with_local_groups(distribution, rank)) return call;
  return with_local_planes(distribution, rank);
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
