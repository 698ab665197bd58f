#pragma once

#include <initializer_list>

#include "base/expected.h"
#include "kernels/arguments.h"
#include "tensor/promotion.h"

namespace shardcheck::kernels {

/// `torch.can_cast`: whether a result may be stored in a tensor of dtype `to`.
constexpr bool can_cast(DType from, DType to) { return kind_of(from) <= kind_of(to); }

/// What `sin` or true division gives: bool and integers become the default float.
constexpr DType at_least_float(DType dtype) { return is_inexact(dtype) ? dtype : DType::Float32; }

/// What `sum` gives: bool and integers become int64.
constexpr DType at_least_int64(DType dtype) { return is_inexact(dtype) ? dtype : DType::Int64; }

/// The dtype that ATen computes in: float32 for the half types.
constexpr DType math_type(DType dtype) { return is_half(dtype) ? DType::Float32 : dtype; }

/// What a tensor and a plain number give: the number counts only if it is of a higher kind.
constexpr DType promote_by_number(DType dtype, DType number) {
  if (kind_of(number) <= kind_of(dtype)) return dtype;
  return is_float(number) ? DType::Float32 : number;
}

inline DType result_type(std::initializer_list<Operand> operands) {
  Promotion promotion;
  for (const auto& [tensor, is_number] : operands) {
    is_number ? promotion.add_number(tensor.dtype())
              : promotion.add_tensor(tensor.dtype(), tensor.ndim());
  }
  return promotion.result();
}

/// `scalar` cast to an element of `dtype`.
Cell cell_of(const Scalar& scalar, DType dtype);
/// The same, but as in ATen a value that does not fit is rejected.
Expected<Cell> checked_cell(const Scalar& scalar, DType dtype);

/// `tensor.item()`.
Scalar first_element(const Tensor& tensor);

/// The member of `cell` that has type T.
template <class T>
T value_of(Cell cell) {
  if constexpr (std::is_floating_point_v<T>) return cell.real;
  return cell.integer;
}

/// "not implemented for bool".
Rejection unsupported(DType dtype);
/// "expected float32, not int64".
Rejection wrong_dtype(DType expected, DType actual);

}  // namespace shardcheck::kernels
