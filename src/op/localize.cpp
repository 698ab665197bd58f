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

struct SizeArgument {
  size_t position;
  /// The result's dimension that the first size stands for.
  int first;
};

std::optional<SizeArgument> find_output_sizes(const Call& call, TensorList results) {
  if (results.empty()) return std::nullopt;
  const Shape& shape = results[0].shape();
  for (size_t i = 0; i < call.args.size(); ++i) {
    const auto& [name, value] = call.args[i];
    if (!value.is<Value::List>() || std::ranges::count(kSizeNames, name) == 0) continue;
    const auto& sizes = value.as<Value::List>();
    if (std::ssize(sizes) == shape.size() && spells(sizes, shape, 0)) return SizeArgument{i, 0};

    // `unflatten` gives only the sizes that take the place of `dim`.
    const Value* dim = call.find("dim");
    if (name != "sizes" || dim == nullptr || !dim->is<int64_t>()) continue;
    const auto first =
        wrap_dim(dim->as<int64_t>(), shape.size() + 1 - static_cast<int>(sizes.size()));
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
  if (tensors.empty() || tensors[0]->shape.size() < 2) return std::nullopt;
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

}  // namespace shardcheck
