#include "tensor/tensor.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <stdexcept>

namespace shardcheck {
namespace {

std::atomic<bool> poisoned = false;

/// About 1.4e306 as a double, and far outside every narrower dtype as an integer.
constexpr Cell kPoison{.integer = 0x7f7f7f7f7f7f7f7f};

}  // namespace

void poison_new_tensors(bool enabled) { poisoned = enabled; }

Tensor::Tensor(DType dtype, const Shape& shape) : numel_(1), shape_(shape), dtype_(dtype) {
  // As in `is_valid_shape`, a size of 0 excuses no other: kernels still loop over those.
  int64_t extent = 1;
  for (const int64_t size : shape) {
    numel_ *= size;
    extent *= std::clamp<int64_t>(size, 1, kMaxElements + 1);
    if (size < 0 || extent > kMaxElements) {
      throw std::length_error("a tensor of shape " + to_string(shape) + " is past the size limit");
    }
  }
  // NOLINTNEXTLINE(modernize-avoid-c-arrays)
  cells_ = std::make_shared_for_overwrite<Cell[]>(cell_count());
  if (poisoned.load(std::memory_order_relaxed)) std::ranges::fill(data<Cell>(), kPoison);
}

Tensor Tensor::filled(DType dtype, const Shape& shape, Cell cell) {
  Tensor result(dtype, shape);
  std::ranges::fill(result.data<Cell>(), cell);
  return result;
}

Tensor Tensor::of(DType dtype, const Shape& shape, const std::vector<double>& values) {
  Tensor result(dtype, shape);
  if (std::ssize(values) != result.cell_count()) {
    throw std::invalid_argument("the values do not fit the shape " + to_string(shape));
  }
  for (int64_t i = 0; i < result.cell_count(); ++i) result.set(i, values[i]);
  return result;
}

void Tensor::set(int64_t cell, double value) {
  if (is_inexact(dtype_)) {
    cells_[cell].real = shardcheck::narrow(value, dtype_);
  } else if (dtype_ == DType::Bool) {
    cells_[cell].integer = value != 0 ? 1 : 0;
  } else {
    cells_[cell].integer = shardcheck::narrow(truncate_to_integer(value), dtype_);
  }
}

void Tensor::narrow() {
  const DType dtype = dtype_;
  if (dtype == DType::Int64 || dtype == DType::Float64) return;
  // The commonest dtype, whose loop the compiler can then vectorise.
  if (dtype == DType::Float32) {
    for (double& value : data<double>()) value = static_cast<float>(value);
    return;
  }
  with_storage(dtype, [&]<class T>(T) {
    for (T& value : data<T>()) value = shardcheck::narrow(value, dtype);
  });
}

Tensor Tensor::clone() const {
  Tensor result(dtype_, shape_);
  std::ranges::copy(data<Cell>(), result.data<Cell>().begin());
  return result;
}

Tensor Tensor::reshaped(const Shape& shape) const {
  Tensor result = *this;
  result.shape_ = shape;
  return result;
}

Tensor Tensor::to(DType dtype) const {
  if (dtype == dtype_) return *this;
  if (is_complex(dtype) != is_complex(dtype_)) throw std::invalid_argument("a complex cast");
  Tensor result(dtype, shape_);
  if (is_inexact(dtype) == is_inexact(dtype_) && dtype_ != DType::Bool) {
    std::ranges::copy(data<Cell>(), result.data<Cell>().begin());
    result.narrow();
  } else {
    for (int64_t i = 0; i < cell_count(); ++i) result.set(i, at(i));
  }
  return result;
}

bool operator==(const Tensor& a, const Tensor& b) {
  if (a.dtype_ != b.dtype_ || a.shape_ != b.shape_) return false;
  if (is_integer(a.dtype_)) return std::ranges::equal(a.data<int64_t>(), b.data<int64_t>());
  for (int64_t i = 0; i < a.cell_count(); ++i) {
    if (!is_same_value(a.at(i), b.at(i))) return false;
  }
  return true;
}

bool is_finite(const Tensor& tensor) {
  return !is_inexact(tensor.dtype()) ||
         std::ranges::all_of(tensor.data<double>(), [](double x) { return std::isfinite(x); });
}

double largest_magnitude(const Tensor& tensor) {
  double largest = 0;
  for (int64_t i = 0; i < tensor.cell_count(); ++i) {
    const double magnitude = std::abs(tensor.at(i));
    if (magnitude > largest && magnitude != INFINITY) largest = magnitude;
  }
  return largest;
}

Tensor slice(const Tensor& tensor, int dim, int64_t start, int64_t length) {
  Shape shape = tensor.shape();
  shape[dim] = length;
  Tensor result(tensor.dtype(), shape);
  const int64_t inner = numel(shape, dim + 1, shape.size()) * tensor.lanes();
  Cell* out = result.data<Cell>().data();
  for (int64_t row = 0, rows = numel(shape, 0, dim); row < rows; ++row) {
    const Cell* in = tensor.data<Cell>().data() + (row * tensor.size(dim) + start) * inner;
    out = std::copy_n(in, length * inner, out);
  }
  return result;
}

}  // namespace shardcheck
