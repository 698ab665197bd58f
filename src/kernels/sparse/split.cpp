#include "kernels/sparse/split.h"

#include <algorithm>

#include "base/text.h"

namespace shardcheck::kernels {
namespace {

/// The mesh axes on which the rule shards as `pattern` does. Nothing if it shards one of the
/// pattern's inputs in another way, or only some of them.
std::optional<std::vector<int>> cutting_axes(const Rule& rule, int axes,
                                             const std::vector<Placement>& pattern) {
  std::vector<int> cutting;
  for (int axis = 0; axis < axes; ++axis) {
    bool sharded = false;
    bool matches = true;
    for (size_t input = 0; input < pattern.size(); ++input) {
      if (!pattern[input].is_shard()) continue;
      sharded = sharded || rule.inputs[input][axis].is_shard();
      matches = matches && rule.inputs[input][axis] == pattern[input];
    }
    if (sharded && !matches) return std::nullopt;
    if (sharded) cutting.push_back(axis);
  }
  return cutting;
}

/// Copies a piece to its place in `whole`. False if it does not fit there.
bool put_back(const Piece& piece, Tensor& whole) {
  const auto& [dim, positions] = *piece.origin;
  const Tensor& part = piece.output;
  const auto inside = [&, size = whole.size(dim)](int64_t at) { return at >= 0 && at < size; };
  if (part.size(1 - dim) != whole.size(1 - dim) || !std::ranges::all_of(positions, inside))
    return false;
  const Cell* from = part.data<Cell>().data();
  for (int64_t row = 0; row < part.size(0); ++row) {
    const int64_t start = (dim == 0 ? positions[row] : row) * whole.size(1);
    for (int64_t column = 0; column < part.size(1); ++column) {
      whole.data<Cell>()[start + (dim == 1 ? positions[column] : column)] = *from++;
    }
  }
  return true;
}

class SplitKernel {
 public:
  SplitKernel(const Distribution& distribution, const std::vector<int>& axes, Solver solver)
      : solver_(std::move(solver)),
        shape_(distribution.results[0].shape()),
        shares_(distribution.mesh.ranks()) {
    const Mesh& mesh = distribution.mesh;
    for (int rank = 0; rank < mesh.ranks(); ++rank) {
      int leader = rank;
      for (const int axis : axes) {
        shares_[rank].push_back({mesh.size(axis), mesh.coordinate(rank, axis)});
        leader -= mesh.coordinate(rank, axis) * mesh.stride(axis);
      }
      leaders_.push_back(leader);
    }
  }

  void operator()(TensorList /*full*/, MeshRun& run) const {
    const int ranks = static_cast<int>(shares_.size());
    Tensors wholes(ranks);
    std::optional<int> restored_dim;
    for (int rank = 0; rank < ranks; ++rank) {
      const Expected<Piece> piece = solver_(run.inputs[rank], shares_[rank]);
      if (!piece) return run.raise(rank, piece.error());
      run.outputs[rank].push_back(piece->output);
      if (!piece->origin) continue;
      restored_dim = piece->origin->dim;
      if (leaders_[rank] == rank) wholes[rank] = Tensor::zeros(piece->output.dtype(), shape_);
      if (!put_back(*piece, wholes[leaders_[rank]])) {
        return run.raise(rank, "its output does not fit into the full one");
      }
    }
    for (int rank = 0; restored_dim && rank < ranks; ++rank) {
      Tensor& output = run.outputs[rank][0] = wholes[leaders_[rank]];
      for (const Share& share : shares_[rank]) {
        output = cut(output, Placement::shard(*restored_dim), share.ranks, share.index);
      }
    }
  }

 private:
  Solver solver_;
  Shape shape_;
  std::vector<std::vector<Share>> shares_;
  /// For each rank, the first of the ranks that cut one problem with it.
  std::vector<int> leaders_;
};

}  // namespace

MeshKernel distribute_split(const Distribution& distribution, const std::vector<Placement>& pattern,
                            Solver solver) {
  if (const auto axes = cutting_axes(distribution.rule, distribution.mesh.axes(), pattern)) {
    return SplitKernel(distribution, *axes, std::move(solver));
  }
  const std::string why =
      "'" + distribution.rule.rewrite + "' is for the inputs " +
      join(pattern, ", ", [](const Placement& placement) { return to_string(placement); });
  return [why](TensorList /*full*/, MeshRun& run) { run.decline(why); };
}

std::vector<Placement> sharding(const Call& call, std::initializer_list<std::string_view> names,
                                int dim) {
  std::vector<Placement> pattern;
  for (const auto& [name, value] : call.args) {
    if (!value.is<TensorSpec>()) continue;
    const bool sharded =
        std::ranges::count(names, name) > 0 && numel(value.as<TensorSpec>().shape) > 0;
    pattern.push_back(sharded ? Placement::shard(dim) : Placement::replicate());
  }
  return pattern;
}

}  // namespace shardcheck::kernels
