#pragma once

#include <optional>

#include "kernels/support/dims.h"
#include "kernels/support/walk.h"

namespace shardcheck::kernels {

using OptionalDims = std::optional<Ints>;

/// The dimensions that a reduction's `dim` names: all of them if it is absent or empty.
Expected<DimSet> reduced_dims(OptionalDims dims, int ndim);

/// How the elements of an input fall into those of its reduction.
class Reduction {
 public:
  Reduction(const Shape& input, DimSet dims, bool keepdim);

  const Shape& shape() const { return shape_; }
  /// How many elements make each one of the result.
  int64_t count() const { return count_; }

  /// Calls `visit(from, to)` with the position of each element and that of its result, in order.
  template <class Visit>
  void for_each(Visit visit) const {
    walk_.for_each([&](auto at) { visit(at[0], at[1]); });
  }

  /// The loop of all reductions: `total = step(total, element)`. The result is not yet narrowed.
  template <class T, class Step>
  Tensor fold(DType dtype, const T* in, T initial, Step step) const {
    Tensor result(dtype, shape_);
    std::ranges::fill(result.data<T>(), initial);
    T* out = result.data<T>().data();
    for_each([&](int64_t from, int64_t to) { out[to] = step(out[to], in[from]); });
    return result;
  }

 private:
  Shape shape_;
  int64_t count_ = 1;
  Walk<2> walk_;
};

}  // namespace shardcheck::kernels
