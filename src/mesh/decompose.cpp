#include "mesh/decompose.h"

#include "mesh/shards.h"

namespace shardcheck {

Layout without(Placement::Kind kind, Layout layout) {
  for (Placement& placement : layout) {
    if (placement.kind == kind) placement = Placement::replicate();
  }
  return layout;
}

int share_count(const Layout& layout, const Mesh& mesh) {
  return share_of(mesh.ranks() - 1, layout, mesh) + 1;
}

int share_of(int rank, const Layout& layout, const Mesh& mesh) {
  int share = 0;
  for (int axis = 0; axis < mesh.axes(); ++axis) {
    if (layout[axis].is_partial()) share = share * mesh.size(axis) + mesh.coordinate(rank, axis);
  }
  return share;
}

void decompose(const Tensor& whole, const Layout& layout, const Mesh& mesh,
               const ShareLimits& limits, Random& random, Tensors& shares) {
  shares.resize(share_count(layout, mesh));
  shares[0] = whole;
  int count = 1;
  for (int axis = 0; axis < mesh.axes(); ++axis) {
    if (!layout[axis].is_partial()) continue;
    const size_t ranks = mesh.size(axis);
    // From the back, so that no share is overwritten before it has been split.
    for (int outer = count - 1; outer >= 0; --outer) {
      const Tensor share = std::move(shares[outer]);
      draw_shares(share, layout[axis], limits, random,
                  std::span(shares).subspan(outer * ranks, ranks));
    }
    count *= mesh.size(axis);
  }
}

Tensor local_of(TensorList shares, const Layout& layout, const Mesh& mesh, int rank) {
  Tensor local = shares[share_of(rank, layout, mesh)];
  for (int axis = 0; axis < mesh.axes(); ++axis) {
    if (layout[axis].is_shard()) {
      local = cut(local, layout[axis], mesh.size(axis), mesh.coordinate(rank, axis));
    }
  }
  return local;
}

}  // namespace shardcheck
