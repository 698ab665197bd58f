#pragma once

#include "tensor/dtype.h"

namespace shardcheck {

/// `torch.promote_types`.
constexpr DType promote_types(DType a, DType b) {
  const DType low = a < b ? a : b;
  const DType high = a < b ? b : a;
  if (low == DType::UInt8 && high == DType::Int8) return DType::Int16;
  if (low == DType::Float16 && high == DType::BFloat16) return DType::Float32;
  return high;
}

constexpr bool is_half(DType dtype) { return dtype == DType::Float16 || dtype == DType::BFloat16; }

/// Bool, integer, float or complex, as 0 to 3.
constexpr int kind_of(DType dtype) {
  if (is_inexact(dtype)) return is_float(dtype) ? 2 : 3;
  return is_integer(dtype) ? 1 : 0;
}

/// `torch.result_type`. A 0-d tensor yields to a larger one of its kind or a higher one, and a
/// plain number yields likewise to both.
class Promotion {
 public:
  constexpr void add_tensor(DType dtype, int ndim) {
    DType& joined = ndim == 0 ? zero_d_ : larger_;
    joined = promote_types(joined, dtype);
  }
  constexpr void add_number(DType dtype) {
    number_ = promote_types(number_, is_float(dtype) ? DType::Float32 : dtype);
  }

  constexpr DType result() const {
    const DType lesser = kind_of(number_) > kind_of(zero_d_) ? number_ : zero_d_;
    return kind_of(lesser) > kind_of(larger_) ? lesser : larger_;
  }

 private:
  DType larger_ = DType::Bool;
  DType zero_d_ = DType::Bool;
  DType number_ = DType::Bool;
};

}  // namespace shardcheck
