#include "kernels/nn/embedding_mask.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "mesh/shards.h"

namespace shardcheck::kernels {
namespace {

/// The numbers, in rising order, of the table's rows that `rank` holds.
Tensor held_rows(const Distribution& distribution, int rank) {
  Tensor rows(DType::Int64, {distribution.call.tensors()[0]->shape[0]});
  std::iota(rows.data<int64_t>().begin(), rows.data<int64_t>().end(), 0);
  const Mesh& mesh = distribution.mesh;
  for (int axis = 0; axis < mesh.axes(); ++axis) {
    const Placement& placement = distribution.rule.inputs[0][axis];
    if (!placement.is_shard() || placement.dim != 0) continue;
    rows = cut(rows, placement, mesh.size(axis), mesh.coordinate(rank, axis));
  }
  return rows;
}

/// One rank's lookup. Its table gains a row of zeros, to which the other ranks' indices go.
std::shared_ptr<Kernel> masked(std::shared_ptr<Kernel> lookup, Tensor own_rows) {
  return make_kernel([lookup = std::move(lookup), own_rows = std::move(own_rows)](
                         TensorList inputs, Tensors& outputs) {
    const Tensor& weight = inputs[0];
    Tensor table = Tensor::zeros(weight.dtype(), {weight.size(0) + 1, weight.size(1)});
    std::ranges::copy(weight.data<Cell>(), table.data<Cell>().begin());
    const auto rows = own_rows.data<int64_t>();
    Tensor indices = inputs[1].clone();
    for (int64_t& index : indices.data<int64_t>()) {
      const auto held = std::ranges::equal_range(rows, index);
      index = held.empty() ? weight.size(0) : held.begin() - rows.begin();
    }
    return lookup->run(std::array{std::move(table), std::move(indices)}, outputs);
  });
}

std::vector<std::vector<Placement>> mask_schemes(const Call& call) {
  if (call.tensors().size() != 2) return {};
  return {{Placement::shard(0), Placement::replicate()}};
}

MeshKernel distribute_masked(const Operator& op, const Distribution& distribution) {
  // A plain number in the place of the indices is no input, and cannot be rewritten.
  if (mask_schemes(distribution.call).empty()) return op.Operator::distribute(distribution);
  std::vector<std::shared_ptr<Kernel>> kernels;
  kernels.reserve(distribution.mesh.ranks());
  for (int rank = 0; rank < distribution.mesh.ranks(); ++rank) {
    kernels.push_back(masked(distribution.kernel, held_rows(distribution, rank)));
  }
  return run_separately(std::move(kernels));
}

}  // namespace

std::span<const Rewrite> embedding_rewrites() {
  static constexpr std::array kRewrites = {Rewrite{"mask", mask_schemes, distribute_masked}};
  return kRewrites;
}

}  // namespace shardcheck::kernels
