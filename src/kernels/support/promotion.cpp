#include "kernels/support/promotion.h"

#include <cmath>
#include <string>

namespace shardcheck::kernels {
namespace {

/// The opposite of c10's `overflows`.
bool fits(const Scalar& scalar, DType dtype) {
  if (dtype == DType::Bool || dtype == scalar.dtype) return true;
  if (!std::isfinite(scalar.real)) return is_inexact(dtype);
  if (dtype == DType::Int64) return std::abs(scalar.real) <= 0x1p63;
  // A negative integer wraps around in an unsigned dtype.
  const bool wraps = dtype == DType::UInt8 && scalar.dtype == DType::Int64;
  return scalar.real >= (wraps ? -highest(dtype) : lowest(dtype)) && scalar.real <= highest(dtype);
}

std::string name_of(DType dtype) { return std::string(to_string(dtype)); }

}  // namespace

Cell cell_of(const Scalar& scalar, DType dtype) {
  if (is_inexact(dtype)) return {.real = narrow(scalar.real, dtype)};
  if (dtype == DType::Bool) return {.integer = scalar.real != 0 ? 1 : 0};
  return {.integer = narrow(scalar.integer, dtype)};
}

Expected<Cell> checked_cell(const Scalar& scalar, DType dtype) {
  if (!fits(scalar, dtype)) return reject("a scalar does not fit " + name_of(dtype));
  return cell_of(scalar, dtype);
}

Scalar first_element(const Tensor& tensor) {
  const double real = tensor.at(0);
  if (is_integer(tensor.dtype())) return {DType::Int64, real, tensor.data<int64_t>()[0]};
  return {is_float(tensor.dtype()) ? DType::Float64 : DType::Bool, real, truncate_to_integer(real)};
}

Rejection unsupported(DType dtype) { return reject("not implemented for " + name_of(dtype)); }

Rejection wrong_dtype(DType expected, DType actual) {
  return reject("expected " + name_of(expected) + ", not " + name_of(actual));
}

}  // namespace shardcheck::kernels
