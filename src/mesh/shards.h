#pragma once

#include <algorithm>
#include <cstdint>

#include "mesh/mesh.h"
#include "mesh/placement.h"
#include "tensor/tensor.h"

namespace shardcheck {

struct Extent {
  int64_t start = 0;
  int64_t length = 0;
};

/// Piece `index` of `size` positions as `torch.chunk` cuts them: the last are short or empty.
inline Extent chunk(int64_t size, int64_t pieces, int64_t index) {
  const int64_t step = (size + pieces - 1) / pieces;
  const int64_t start = std::min(index * step, size);
  return {start, std::min(step, size - start)};
}

/// Calls `visit` with each run of positions that rank `index` of `ranks` holds under `shard`.
/// A strided shard cuts the dimension into `split_factor` blocks, and each block across the ranks.
template <class Visit>
void for_each_run(int64_t size, const Placement& shard, int ranks, int index, Visit visit) {
  const int64_t step = (size + shard.split_factor - 1) / shard.split_factor;
  for (int64_t block = 0; block < size; block += step) {
    const Extent run = chunk(std::min(step, size - block), ranks, index);
    visit(Extent{block + run.start, run.length});
  }
}

/// Whether every dimension that `layout` shards is one of `ndim`.
bool fits(const Layout& layout, int ndim);

/// The shape that rank `index` of `ranks` holds under one placement.
Shape piece_shape(const Shape& shape, const Placement& placement, int ranks, int index);
Shape local_shape(const Shape& shape, const Layout& layout, const Mesh& mesh, int rank);

/// What rank `index` of `ranks` holds of `tensor` under `shard`.
Tensor cut(const Tensor& tensor, const Placement& shard, int ranks, int index);
/// The reverse of `cut`: writes `piece` into its place in `whole`.
void paste(const Tensor& piece, const Placement& shard, int ranks, int index, Tensor& whole);

}  // namespace shardcheck
