#pragma once

#include "base/expected.h"
#include "tensor/tensor.h"

namespace shardcheck::kernels {

/// Some of a dense tensor's elements, in some order. Operators that only move data describe what
/// they move as views, and share the loop that copies them.
struct View {
  /// All of a tensor of that shape.
  explicit View(const Shape& dense) : shape(dense), strides(strides_of(dense)) {}

  /// Keeps `length` positions of `dim`, from `start` on and `step` apart.
  View& narrow(int dim, int64_t start, int64_t length, int64_t step = 1) {
    offset += start * strides[dim];
    shape[dim] = length;
    strides[dim] *= step;
    return *this;
  }

  /// Keeps one position of `dim`, and drops the dimension.
  View& select(int dim, int64_t index) {
    offset += index * strides[dim];
    shape.erase(dim);
    strides.erase(dim);
    return *this;
  }

  View& transpose(int dim0, int dim1) {
    std::swap(shape[dim0], shape[dim1]);
    std::swap(strides[dim0], strides[dim1]);
    return *this;
  }

  Shape shape;
  Shape strides;
  int64_t offset = 0;
};

/// Copies between views of one shape, in tensors of one dtype.
void copy_view(const Tensor& source, const View& from, Tensor& target, const View& to);

/// What `view` shows of `tensor`, as a dense tensor.
Tensor read_view(const Tensor& tensor, const View& view);

}  // namespace shardcheck::kernels
