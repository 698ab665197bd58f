#pragma once

#include "base/expected.h"
#include "tensor/tensor.h"

namespace shardcheck::kernels {

/// Widens `shape` to the one that it and `other` broadcast to. False if there is none.
inline bool broadcast_with(Shape& shape, const Shape& other) {
  while (shape.size() < other.size()) shape.insert(0, 1);
  int dim = shape.size() - other.size();
  for (const int64_t size : other) {
    int64_t& own = shape[dim++];
    if (own == 1) own = size;
    if (size != own && size != 1) return false;
  }
  return true;
}

bool broadcasts_to(const Shape& from, const Shape& to);

/// `tensor` at a shape that it broadcasts to. Shares the cells if the shape is the same.
Tensor expanded(const Tensor& tensor, const Shape& shape);

/// "shapes [4, 6] and [2, 6] do not match".
Rejection mismatch(const Shape& a, const Shape& b);

}  // namespace shardcheck::kernels
