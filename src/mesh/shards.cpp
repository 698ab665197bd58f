#include "mesh/shards.h"

namespace shardcheck {
namespace {

/// Calls `copy(position in the whole, position in the piece, cells)` for each contiguous block.
template <class Copy>
void for_each_block(const Tensor& whole, const Tensor& piece, const Placement& shard, int ranks,
                    int index, Copy copy) {
  const int64_t rows = numel(whole.shape(), 0, shard.dim);
  const int64_t inner = numel(whole.shape(), shard.dim + 1, whole.ndim()) * whole.lanes();
  const int64_t size = whole.size(shard.dim);
  const int64_t piece_size = piece.size(shard.dim);
  int64_t done = 0;
  for_each_run(size, shard, ranks, index, [&](Extent run) {
    for (int64_t row = 0; row < rows; ++row) {
      copy((row * size + run.start) * inner, (row * piece_size + done) * inner, run.length * inner);
    }
    done += run.length;
  });
}

}  // namespace

bool fits(const Layout& layout, int ndim) {
  return std::ranges::all_of(layout, [&](const Placement& placement) {
    return !placement.is_shard() || (placement.dim >= 0 && placement.dim < ndim);
  });
}

Shape piece_shape(const Shape& shape, const Placement& placement, int ranks, int index) {
  Shape piece = shape;
  if (placement.is_shard()) {
    piece[placement.dim] = 0;
    for_each_run(shape[placement.dim], placement, ranks, index,
                 [&](Extent run) { piece[placement.dim] += run.length; });
  }
  return piece;
}

Shape local_shape(const Shape& shape, const Layout& layout, const Mesh& mesh, int rank) {
  Shape local = shape;
  for (int axis = 0; axis < mesh.axes(); ++axis) {
    if (layout[axis].is_shard()) {
      local = piece_shape(local, layout[axis], mesh.size(axis), mesh.coordinate(rank, axis));
    }
  }
  return local;
}

Tensor cut(const Tensor& tensor, const Placement& shard, int ranks, int index) {
  Tensor piece(tensor.dtype(), piece_shape(tensor.shape(), shard, ranks, index));
  const Cell* in = tensor.data<Cell>().data();
  Cell* out = piece.data<Cell>().data();
  for_each_block(tensor, piece, shard, ranks, index, [&](int64_t from, int64_t to, int64_t cells) {
    std::copy_n(in + from, cells, out + to);
  });
  return piece;
}

void paste(const Tensor& piece, const Placement& shard, int ranks, int index, Tensor& whole) {
  const Cell* in = piece.data<Cell>().data();
  Cell* out = whole.data<Cell>().data();
  for_each_block(whole, piece, shard, ranks, index, [&](int64_t to, int64_t from, int64_t cells) {
    std::copy_n(in + from, cells, out + to);
  });
}

}  // namespace shardcheck
