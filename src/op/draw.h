#pragma once

#include <span>
#include <vector>

#include "base/random.h"
#include "op/value.h"

namespace shardcheck {

/// The choices that a call generator makes. Each leans toward what hides sharding faults: sizes 0
/// and 1, uneven sizes, negative dims, broadcasting, and scalars of each sign.
class Draw : public Random {
 public:
  static constexpr int kFullScale = 100;

  /// Shapes grow as `scale` goes from 0 to `kFullScale`. `wanted` restricts the dtypes, if not
  /// empty, and must outlive the draw.
  explicit Draw(uint64_t seed, int scale = kFullScale, std::span<const DType> wanted = {})
      : Random(seed), scale_(scale), wanted_(wanted) {}

  int scale() const { return scale_; }
  bool flag() { return one_in(2); }

  /// A dimension's size of at least `least`. It is seldom 0.
  int64_t size(int64_t least = 0);
  /// Mostly distinct sizes, so that unrelated dimensions cannot pass for each other.
  Shape shape(int min_ndim = 0, int max_ndim = 4, int64_t least = 0);
  /// A shape that broadcasts to `shape`: often the same, else with 1s or fewer dimensions.
  Shape broadcastable(const Shape& shape);

  /// One of `ndim` dimensions, counted from either end.
  int64_t dim(int ndim);
  /// Distinct dimensions in any order, possibly none.
  std::vector<int64_t> dims(int ndim);
  std::vector<int64_t> permutation(int count);

  /// One of `allowed`, most often float32 or else int64.
  DType dtype(std::span<const DType> allowed = kRealTypes);
  /// The dtype of a second operand: usually `first`.
  DType dtype_beside(DType first, std::span<const DType> allowed = kRealTypes);

  /// A Scalar argument that suits a tensor of `dtype`. It may repeat an earlier one, or be
  /// infinite.
  Value scalar(DType dtype);
  /// A finite float of either sign, often 0 or 1.
  double real();

  /// `value`, or else None.
  Value maybe(Value value) { return one_in(3) ? Value() : std::move(value); }

 private:
  int scale_;
  std::span<const DType> wanted_;
  Value last_scalar_;
};

inline TensorSpec tensor(const Shape& shape, DType dtype) { return {shape, dtype}; }

inline TensorSpec tensor(const Shape& shape, DType dtype, double low, double high) {
  return {shape, dtype, Range{low, high}};
}

/// Positions in a dimension of `size`.
inline TensorSpec index_tensor(const Shape& shape, int64_t size, DType dtype = DType::Int64) {
  return tensor(shape, dtype, 0, static_cast<double>(size > 0 ? size - 1 : 0));
}

}  // namespace shardcheck
