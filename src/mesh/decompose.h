#pragma once

#include "mesh/mesh.h"
#include "mesh/shares.h"

namespace shardcheck {

/// `layout` without its shards, or without its Partials: those axes are replicated instead.
Layout without(Placement::Kind kind, Layout layout);

/// How many distinct shares a layout has: the product of its Partial axes' sizes.
int share_count(const Layout& layout, const Mesh& mesh);
/// Which of them `rank` holds a piece of, counting in row-major order.
int share_of(int rank, const Layout& layout, const Mesh& mesh);

/// Sets `shares` to random uncut shares of `whole`, outermost Partial first. Without a Partial the
/// one share is `whole`.
void decompose(const Tensor& whole, const Layout& layout, const Mesh& mesh,
               const ShareLimits& limits, Random& random, Tensors& shares);

/// What `rank` holds: its share, cut by each shard in turn.
Tensor local_of(TensorList shares, const Layout& layout, const Mesh& mesh, int rank);

}  // namespace shardcheck
