#pragma once

#include <bitset>

#include "base/expected.h"
#include "tensor/tensor.h"

namespace shardcheck::kernels {

/// "dim 3 is out of range for 2 dimensions".
Rejection bad_dim(int64_t dim, int ndim);
/// "index 7 is out of range for size 4".
Rejection bad_index(int64_t index, int64_t size);

/// As `wrap_dim`, for an operator that takes no 0-d tensor.
inline std::optional<int> existing_dim(int64_t dim, int ndim) {
  return ndim == 0 ? std::nullopt : wrap_dim(dim, ndim);
}

constexpr bool is_index_type(DType dtype) { return dtype == DType::Int32 || dtype == DType::Int64; }

/// Rejects an index tensor of another dtype, or with an element outside [0, size).
Status check_positions(const Tensor& index, int64_t size);

using DimSet = std::bitset<kMaxDims>;

/// `dims` counted from the front. One that is out of range or repeated is rejected.
Expected<DimSet> dim_set(Ints dims, int ndim);

/// Sizes that a caller gave. Negative ones, and those past the limits, are rejected.
Expected<Shape> checked_shape(Ints sizes);

/// The size of a dimension; a 0-d tensor has one of size 1.
inline int64_t size_along(const Shape& shape, int dim) { return shape.empty() ? 1 : shape[dim]; }

/// `shape` with another size at `dim`. A 0-d shape stays as it is.
inline Shape resized(Shape shape, int dim, int64_t size) {
  if (!shape.empty()) shape[dim] = size;
  return shape;
}

/// A dense tensor seen as [outer, size, inner] around one dimension.
struct Lines {
  Lines(const Shape& shape, int dim)
      : outer(numel(shape, 0, dim)),
        size(size_along(shape, dim)),
        inner(numel(shape, dim + 1, shape.size())) {}

  /// Calls `visit(start, other_start)` for each line along the dimension, whose elements lie
  /// `inner` apart. The second is its start in a tensor that has `other_size` there.
  template <class Visit>
  void for_each(int64_t other_size, Visit visit) const {
    for (int64_t block = 0; block < outer; ++block) {
      for (int64_t i = 0; i < inner; ++i) {
        visit(block * size * inner + i, block * other_size * inner + i);
      }
    }
  }

  int64_t outer;
  int64_t size;
  int64_t inner;
};

}  // namespace shardcheck::kernels
