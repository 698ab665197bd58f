#pragma once

#include <cmath>
#include <optional>

#include "tensor/tensor.h"

namespace shardcheck::kernels {

/// A tensor's cells as values of `dtype`, with bools as 0 or 1. They are copied only if they
/// change, and a single one is kept in place.
class Elements {
 public:
  Elements(const Tensor& tensor, DType dtype) : cells_(tensor.data<Cell>().data()) {
    if (tensor.dtype() != dtype || dtype == DType::Bool) convert(tensor, dtype);
  }
  Elements(const Elements&) = delete;
  Elements& operator=(const Elements&) = delete;

  /// As `double`, `int64_t` or `Cell`.
  template <class T>
  const T* data() const {
    return reinterpret_cast<const T*>(cells_);
  }

 private:
  void convert(const Tensor& tensor, DType dtype);

  const Cell* cells_;
  Cell single_;
  std::optional<Tensor> copy_;
};

template <class T>
bool is_nan(T value) {
  if constexpr (std::is_floating_point_v<T>) return std::isnan(value);
  return false;
}

/// As ATen's `maximum` and `minimum`: NaN wins.
inline constexpr auto kLarger = [](auto a, auto b) { return a > b || is_nan(a) ? a : b; };
inline constexpr auto kSmaller = [](auto a, auto b) { return a < b || is_nan(a) ? a : b; };

/// The quotient rounded down. `b` is not 0.
inline int64_t floor_divide(int64_t a, int64_t b) {
  // INT64_MIN / -1 would trap.
  if (b == -1) return -a;
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

}  // namespace shardcheck::kernels
