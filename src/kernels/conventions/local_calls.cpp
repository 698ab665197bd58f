#include <algorithm>

#include "kernels/conventional.h"
#include "mesh/shards.h"

namespace shardcheck::kernels {
namespace {

/// Whether `sizes` are those of `shape` from dimension `first` on; -1 stands for any size.
bool spells(const Value::List& sizes, const Shape& shape, int first) {
  if (first + std::ssize(sizes) > shape.size()) return false;
  return std::ranges::all_of(sizes, [&, dim = first](const Value& size) mutable {
    return size == Value(shape[dim++]) || size == Value(-1);
  });
}

struct ShapeArgument {
  size_t position;
  /// The result's dimension that the first size stands for.
  int first;
};

/// Where a result is at hand, the argument must really spell its shape.
std::optional<ShapeArgument> find_shape_argument(const Schema& schema, const Call& call,
                                                 TensorList results) {
  for (size_t i = 0; i < call.args.size(); ++i) {
    if (schema.parameters[i].role != Role::Shape || !call.args[i].value.is<Value::List>()) continue;
    const auto& sizes = call.args[i].value.as<Value::List>();
    // `unflatten` gives only the sizes that take the place of `dim`.
    const Value* dim = call.args[i].name == "sizes" ? call.find("dim") : nullptr;
    const bool unflattens = dim != nullptr && dim->is<int64_t>() && !call.tensors().empty();
    const int first =
        unflattens ? wrap_dim(dim->as<int64_t>(), call.tensors()[0]->shape.size()).value_or(0) : 0;
    if (results.empty() || ((unflattens || std::ssize(sizes) == results[0].ndim()) &&
                            spells(sizes, results[0].shape(), first))) {
      return ShapeArgument{i, first};
    }
  }
  return std::nullopt;
}

std::optional<Call> with_local_shape(const Schema& schema, const Distribution& distribution,
                                     int rank) {
  const auto& [full, mesh, rule, results, kernel] = distribution;
  const auto found = find_shape_argument(schema, full, results);
  if (!found || rule.outputs.empty() || !rule.outputs[0] || !has_shard(*rule.outputs[0]))
    return std::nullopt;
  Call call = full;
  auto& sizes = call.args[found->position].value.as<Value::List>();
  if (found->first + std::ssize(sizes) > kMaxDims) return std::nullopt;
  Shape shape = results.empty() ? Shape::filled(kMaxDims, 0) : results[0].shape();
  for (size_t i = 0; results.empty() && i < sizes.size(); ++i) {
    shape[found->first + i] = std::max<int64_t>(sizes[i].as<int64_t>(), 0);
  }
  if (!fits(*rule.outputs[0], shape.size())) return std::nullopt;
  const Shape local = local_shape(shape, *rule.outputs[0], mesh, rank);
  for (int dim = found->first; Value & size : sizes) {
    // Only a result tells what -1 stands for.
    if (!results.empty() || size != Value(-1)) size = local[dim];
    ++dim;
  }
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

}  // namespace

bool ConventionalOperator::has_output_sizes(const Call& call, TensorList results) const {
  return !results.empty() && find_shape_argument(schema(), call, results);
}

std::optional<Call> ConventionalOperator::localize(const Distribution& distribution,
                                                   int rank) const {
  if (auto call = with_local_shape(schema(), distribution, rank)) return call;
  if (auto call = with_local_groups(distribution, rank)) return call;
  return with_local_planes(distribution, rank);
}

}  // namespace shardcheck::kernels
