#pragma once

#include <cstdint>

#include "tensor/shape.h"

namespace shardcheck::kernels {

/// FBGEMM's `SparseType`, with its codes. BF16 is for outputs only.
enum class SparseType : uint8_t { FP32, FP16, INT8, INT4, INT2, BF16, FP8 };

/// How a table's row is packed into bytes. An integer row starts with a float16 scale and bias.
struct RowFormat {
  SparseType type;
  /// For FP8, which has a sign bit, subnormals, and no infinity or NaN.
  int64_t exponent_bits = 0;
  int64_t exponent_bias = 0;

  int bits() const;
  bool is_quantized() const { return type >= SparseType::INT8 && type <= SparseType::INT2; }
  int64_t header_bytes() const { return is_quantized() ? 4 : 0; }
  /// The fewest columns that fill whole bytes.
  int64_t columns_in_unit() const { return bits() < 8 ? 8 / bits() : 1; }
  /// Where a column starts in a row. For the row's width, its size without padding.
  int64_t byte_of(int64_t column) const { return header_bytes() + column * bits() / 8; }
  /// From one row to the next.
  int64_t stride(int64_t width, int64_t alignment) const {
    return (byte_of(width) + alignment - 1) / alignment * alignment;
  }

  /// Adds `weight` times each element of the packed `row` to `sums`.
  void accumulate(Ints row, double weight, std::span<double> sums) const;
};

}  // namespace shardcheck::kernels
