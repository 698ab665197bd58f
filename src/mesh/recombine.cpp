#include "mesh/recombine.h"

#include <array>
#include <cmath>

#include "mesh/decompose.h"
#include "mesh/shards.h"

namespace shardcheck {
namespace {

template <class T, class Combine>
void fold(const Tensor& left, const Tensor& right, Tensor& result, Combine combine) {
  const T* a = left.data<T>().data();
  const T* b = right.data<T>().data();
  T* out = result.data<T>().data();
  for (int64_t i = 0, cells = result.cell_count(); i < cells; ++i) out[i] = combine(a[i], b[i]);
}

/// One step of a reduction. `result` may be `left`.
template <class T>
void reduce_pair(const Tensor& left, const Tensor& right, const Placement& partial,
                 Tensor& result) {
  const auto with = [&](auto combine) { fold<T>(left, right, result, combine); };
  const Reduction reduction = effective(partial.reduction, left.dtype());
  if (left.dtype() == DType::Bool && reduction == Reduction::Min) {
    return with([](T a, T b) { return a != 0 && b != 0; });
  }
  switch (reduction) {
    case Reduction::Sum:
    case Reduction::Avg:
      return with([](T a, T b) { return a + b; });
    case Reduction::Product:
      return with([](T a, T b) { return a * b; });
    case Reduction::Min:
      return with([](T a, T b) { return a < b || std::isnan(a) ? a : b; });
    case Reduction::Max:
      return with([](T a, T b) { return a > b || std::isnan(a) ? a : b; });
    case Reduction::Norm:
      return with([order = partial.order](T a, T b) {
        return static_cast<T>(std::pow(std::pow(a, order) + std::pow(b, order), 1 / order));
      });
  }
}

/// Whether replicas lie inside a Partial, so that each share may come from a different replica.
bool has_replicated_shares(const Layout& layout) {
  bool partial = false;
  for (const Placement& placement : layout) {
    if (partial && placement.is_replicate()) return true;
    partial = partial || placement.is_partial();
  }
  return false;
}

class Recombination {
 public:
  Recombination(Locals locals, const Layout& layout, const Mesh& mesh, int view)
      : locals_(locals), layout_(layout), mesh_(mesh) {
    for (int axis = 0; axis < mesh.axes(); ++axis) {
      if (!layout[axis].is_replicate()) continue;
      replica_[axis] = view % mesh.size(axis);
      view /= mesh.size(axis);
    }
    twist_ = view;
  }

  /// The part of `shape` that the ranks from `rank` on hold along `axis` and the axes inside it.
  /// It is a local itself, or else is made in `made`. `shift` moves the choice of replicas.
  const Tensor& join(int axis, int rank, const Shape& shape, int shift, Tensor& made) const {
    if (axis == mesh_.axes()) return *locals_[rank];
    const Placement& placement = layout_[axis];
    const int ranks = mesh_.size(axis);
    const int stride = mesh_.stride(axis);
    if (placement.is_replicate() || ranks == 1) {
      return join(axis + 1, rank + (replica_[axis] + shift) % ranks * stride, shape, shift, made);
    }
    made = Tensor(locals_[rank]->dtype(), shape);
    Tensor part;
    if (placement.is_shard()) {
      for (int i = 0; i < ranks; ++i) {
        const Shape piece = piece_shape(shape, placement, ranks, i);
        paste(join(axis + 1, rank + i * stride, piece, shift, part), placement, ranks, i, made);
      }
      return made;
    }
    Tensor first_part;
    const Tensor& first = join(axis + 1, rank, shape, shift, first_part);
    with_storage(made.dtype(), [&]<class T>(T) {
      for (int i = 1; i < ranks; ++i) {
        const Tensor& next = join(axis + 1, rank + i * stride, shape, shift + i * twist_, part);
        reduce_pair<T>(i == 1 ? first : made, next, placement, made);
      }
      if (effective(placement.reduction, made.dtype()) == Reduction::Avg) {
        for (T& value : made.data<T>()) value /= ranks;
      }
    });
    if (!is_inexact(made.dtype())) made.narrow();
    return made;
  }

 private:
  Locals locals_;
  const Layout& layout_;
  const Mesh& mesh_;
  std::array<int, kMaxMeshDims> replica_{};
  int twist_ = 0;
};

}  // namespace

std::vector<const Tensor*> addresses_of(TensorList tensors) {
  std::vector<const Tensor*> addresses;
  addresses.reserve(tensors.size());
  for (const Tensor& tensor : tensors) addresses.push_back(&tensor);
  return addresses;
}

bool has_local_shapes(Locals locals, const Layout& layout, const Mesh& mesh, const Tensor& like) {
  const bool sharded = has_shard(layout);
  for (int rank = 0; rank < mesh.ranks(); ++rank) {
    const Tensor& local = *locals[rank];
    if (local.dtype() != like.dtype()) return false;
    if (sharded ? local.shape() != local_shape(like.shape(), layout, mesh, rank)
                : local.shape() != like.shape()) {
      return false;
    }
  }
  return true;
}

int view_count(const Layout& layout, const Mesh& mesh) {
  int count = has_replicated_shares(layout) ? 2 : 1;
  for (int axis = 0; axis < mesh.axes(); ++axis) {
    if (layout[axis].is_replicate()) count *= mesh.size(axis);
  }
  return count;
}

Tensor recombine(Locals locals, const Layout& layout, const Mesh& mesh, const Shape& shape,
                 int view) {
  Tensor made;
  const Tensor& whole = Recombination(locals, layout, mesh, view).join(0, 0, shape, 0, made);
  if (&whole != &made) made = whole;
  return made;
}

Tensors shares_of(Locals locals, const Layout& layout, const Mesh& mesh, const Shape& shape) {
  const Layout cuts = without(Placement::Kind::Partial, layout);
  Tensors shares;
  for (int rank = 0; rank < mesh.ranks(); ++rank) {
    // A share's first rank has coordinate 0 on the other axes, so view 0 from there is that share.
    if (share_of(rank, layout, mesh) == std::ssize(shares)) {
      shares.push_back(recombine(locals.subspan(rank), cuts, mesh, shape));
    }
  }
  return shares;
}

}  // namespace shardcheck
