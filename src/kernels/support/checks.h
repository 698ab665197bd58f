#pragma once

#include <algorithm>
#include <initializer_list>

#include "kernels/support/broadcast.h"
#include "kernels/support/dims.h"
#include "kernels/support/promotion.h"

namespace shardcheck::kernels {

inline constexpr std::array kIndexTypes = {DType::Int32, DType::Int64};
inline constexpr std::array kWideFloatTypes = {DType::Float32, DType::Float64};

/// The first of `checks` that fails, if any does.
inline Status first_failure(std::initializer_list<Status> checks) {
  const Status* failure = std::ranges::find(checks, false, &Status::has_value);
  return failure == checks.end() ? Status(kOk) : *failure;
}

/// Each tensor that is present has `dtype`.
inline Status check_dtypes(DType dtype, std::initializer_list<const Tensor*> tensors) {
  for (const Tensor* tensor : tensors) {
    if (tensor != nullptr && tensor->dtype() != dtype) return wrong_dtype(dtype, tensor->dtype());
  }
  return kOk;
}

/// Each tensor that is present has `shape` and `dtype`.
inline Status check_like(const Shape& shape, DType dtype,
                         std::initializer_list<const Tensor*> tensors) {
  for (const Tensor* tensor : tensors) {
    if (tensor != nullptr && tensor->shape() != shape) return mismatch(shape, tensor->shape());
  }
  return check_dtypes(dtype, tensors);
}

/// An element of an optional float tensor.
inline double element_or(const Tensor* tensor, int64_t position, double absent) {
  return tensor == nullptr ? absent : tensor->data<double>()[position];
}

/// The last step of a kernel that computed in the wide storage type.
inline Tensor narrowed(Tensor tensor) {
  tensor.narrow();
  return tensor;
}

}  // namespace shardcheck::kernels
