#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "base/inline_vector.h"

namespace shardcheck {

inline constexpr int kMaxDims = 10;
/// The most elements that one tensor may have.
inline constexpr int64_t kMaxElements = int64_t{1} << 24;

using Shape = InlineVector<int64_t, kMaxDims>;
using Ints = std::span<const int64_t>;

/// The product of the sizes of dimensions [first, last).
inline int64_t numel(const Shape& shape, int64_t first, int64_t last) {
  int64_t count = 1;
  for (int64_t dim = first; dim < last; ++dim) count *= shape[dim];
  return count;
}

inline int64_t numel(const Shape& shape) { return numel(shape, 0, shape.size()); }

/// Whether a tensor may have these sizes: none negative, and within both limits.
bool is_valid_shape(Ints sizes);

/// Row-major strides, in elements.
inline Shape strides_of(const Shape& shape) {
  Shape strides = shape;
  int64_t stride = 1;
  for (int dim = shape.size() - 1; dim >= 0; --dim) {
    strides[dim] = stride;
    stride *= shape[dim];
  }
  return strides;
}

/// The coordinates of the element at a row-major position.
Shape coordinates_of(int64_t position, const Shape& shape);

/// `dim` counted from the front. As in ATen, a 0-d tensor takes 0 and -1.
inline std::optional<int> wrap_dim(int64_t dim, int ndim) {
  const int count = ndim == 0 ? 1 : ndim;
  if (dim < -count || dim >= count) return std::nullopt;
  return static_cast<int>(dim < 0 ? dim + count : dim);
}

/// "[4, 6]".
std::string to_string(const Shape& shape);

}  // namespace shardcheck
