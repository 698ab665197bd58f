#pragma once

#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <type_traits>
#include <vector>

#include "tensor/dtype.h"
#include "tensor/shape.h"

namespace shardcheck {

/// One stored number. Code that only moves elements copies cells and serves every dtype.
union Cell {
  double real;
  int64_t integer;
};

/// A dense row-major tensor.
///
/// Elements are stored wide: inexact dtypes as `double` (a complex element is two), the others as
/// `int64_t`. Arithmetic is thus written for two types, not twelve, and ends with `narrow()`. A
/// bool keeps its byte, 0 to 255, and is read as `!= 0`.
///
/// Copies share their elements, so write only to a tensor that you have just made or cloned.
class Tensor {
 public:
  /// An empty float32 vector.
  Tensor() = default;
  /// The elements are uninitialised. Throws `std::length_error` past `kMaxElements`.
  Tensor(DType dtype, const Shape& shape);

  static Tensor filled(DType dtype, const Shape& shape, Cell cell);
  static Tensor zeros(DType dtype, const Shape& shape) { return filled(dtype, shape, {}); }
  /// From row-major values, each converted as by `set`.
  static Tensor of(DType dtype, const Shape& shape, const std::vector<double>& values);

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  int ndim() const { return shape_.size(); }
  int64_t size(int64_t dim) const { return shape_[dim]; }
  int64_t numel() const { return numel_; }
  /// Cells for each element.
  int lanes() const { return is_complex(dtype_) ? 2 : 1; }
  int64_t cell_count() const { return numel_ * lanes(); }

  /// The cells as `double`, `int64_t` or `Cell`. The first two must match the dtype.
  template <class T>
  std::span<T> data() {
    return {reinterpret_cast<T*>(cells_.get()), static_cast<size_t>(cell_count())};
  }
  template <class T>
  std::span<const T> data() const {
    return {reinterpret_cast<const T*>(cells_.get()), static_cast<size_t>(cell_count())};
  }

  /// One cell of any dtype; a bool gives 0 or 1.
  double at(int64_t cell) const {
    if (is_inexact(dtype_)) return cells_[cell].real;
    const int64_t value = cells_[cell].integer;
    return static_cast<double>(dtype_ == DType::Bool ? shardcheck::narrow(value, dtype_) : value);
  }
  /// Stores `value` as a cast to the dtype would.
  void set(int64_t cell, double value);

  /// Rounds or wraps every cell to what the dtype can hold.
  void narrow();

  Tensor clone() const;
  /// The same cells under a shape with as many elements.
  Tensor reshaped(const Shape& shape) const;
  /// Cast as in PyTorch. Shares the cells if the dtype is the same. Complex casts only to complex.
  Tensor to(DType dtype) const;

  /// The same dtype, shape and values. NaN equals NaN, and bools compare by truth.
  friend bool operator==(const Tensor& a, const Tensor& b);

 private:
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): one allocation holds the count and the cells.
  std::shared_ptr<Cell[]> cells_;
  int64_t numel_ = 0;
  Shape shape_{0};
  DType dtype_ = DType::Float32;
};

using Tensors = std::vector<Tensor>;
using TensorList = std::span<const Tensor>;

/// Calls `body` with a zero of the type that stores `dtype`: `[&]<class T>(T) { ... }`.
template <class Body>
decltype(auto) with_storage(DType dtype, Body&& body) {
  return is_inexact(dtype) ? body(double{}) : body(int64_t{});
}

/// Truncates. What does not fit gives INT64_MIN, as x86 does; in C++ it would be undefined.
inline int64_t truncate_to_integer(double value) {
  return value >= -0x1p63 && value < 0x1p63 ? static_cast<int64_t>(value) : INT64_MIN;
}

/// Equality in which NaN equals NaN.
inline bool is_same_value(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

bool is_finite(const Tensor& tensor);
/// The largest finite absolute value, or 0.
double largest_magnitude(const Tensor& tensor);
/// Positions [start, start + length) of dimension `dim`.
Tensor slice(const Tensor& tensor, int dim, int64_t start, int64_t length);

/// Makes new tensors start as a conspicuous value, so that a test sees an unwritten element.
void poison_new_tensors(bool enabled);

}  // namespace shardcheck
