#include "kernels/support/dims.h"

#include <fmt/core.h>

namespace shardcheck::kernels {

Rejection bad_dim(int64_t dim, int ndim) {
  return reject(fmt::format("dim {} is out of range for {} dimensions", dim, ndim));
}

Rejection bad_index(int64_t index, int64_t size) {
  return reject(fmt::format("index {} is out of range for size {}", index, size));
}

Status check_positions(const Tensor& index, int64_t size) {
  if (!is_index_type(index.dtype())) return reject("an index must be int32 or int64");
  for (const int64_t position : index.data<int64_t>()) {
    if (position < 0 || position >= size) return bad_index(position, size);
  }
  return kOk;
}

Expected<DimSet> dim_set(Ints dims, int ndim) {
  DimSet set;
  for (const int64_t dim : dims) {
    const auto axis = wrap_dim(dim, ndim);
    if (!axis) return bad_dim(dim, ndim);
    if (set[*axis]) return reject(fmt::format("dim {} is given twice", *axis));
    set[*axis] = true;
  }
  return set;
}

Expected<Shape> checked_shape(Ints sizes) {
  if (!is_valid_shape(sizes)) return reject("a size is negative, or the shape is past the limits");
  return Shape(sizes);
}

}  // namespace shardcheck::kernels
