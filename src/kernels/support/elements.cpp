#include "kernels/support/elements.h"

#include <algorithm>

namespace shardcheck::kernels {
namespace {

Cell cast_cell(const Tensor& tensor, DType dtype) {
  const double real = tensor.at(0);
  if (is_inexact(dtype)) return {.real = narrow(real, dtype)};
  if (dtype == DType::Bool) return {.integer = real != 0 ? 1 : 0};
  const bool exact = is_integer(tensor.dtype());
  return {.integer = narrow(exact ? tensor.data<int64_t>()[0] : truncate_to_integer(real), dtype)};
}

}  // namespace

void Elements::convert(const Tensor& tensor, DType dtype) {
  if (tensor.numel() == 1) {
    single_ = cast_cell(tensor, dtype);
    cells_ = &single_;
  } else if (tensor.dtype() != dtype) {
    cells_ = copy_.emplace(tensor.to(dtype)).data<Cell>().data();
  } else if (std::ranges::any_of(tensor.data<int64_t>(), [](int64_t byte) { return byte > 1; })) {
    copy_.emplace(tensor.clone()).narrow();
    cells_ = copy_->data<Cell>().data();
  }
}

Tensor filled(DType dtype, const Shape& shape, Cell cell) {
  Tensor result(dtype, shape);
  std::ranges::fill(result.data<Cell>(), cell);
  return result;
}

}  // namespace shardcheck::kernels
