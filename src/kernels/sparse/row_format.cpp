#include "kernels/sparse/row_format.h"

#include <array>
#include <bit>
#include <cmath>

namespace shardcheck::kernels {
namespace {

uint32_t little_endian(Ints bytes) {
  uint32_t word = 0;
  for (size_t i = 0; i < bytes.size(); ++i) word |= static_cast<uint32_t>(bytes[i]) << (8 * i);
  return word;
}

/// A finite float of `bits` bits: sign, exponent and mantissa.
double small_float(uint32_t code, int bits, int exponent_bits, int bias) {
  const int mantissa_bits = bits - 1 - exponent_bits;
  const uint32_t one = 1U << mantissa_bits;
  const auto exponent = static_cast<int>((code >> mantissa_bits) & ((1U << exponent_bits) - 1));
  const uint32_t mantissa = code & (one - 1);
  const double magnitude = exponent == 0
                               ? std::ldexp(mantissa, 1 - bias - mantissa_bits)
                               : std::ldexp(one + mantissa, exponent - bias - mantissa_bits);
  return (code >> (bits - 1)) != 0 ? -magnitude : magnitude;
}

double float16(Ints bytes) {
  constexpr uint32_t kInfinity = 0x7c00;
  const uint32_t code = little_endian(bytes.first(2));
  const double value = small_float(code, 16, 5, 15);
  if ((code & kInfinity) != kInfinity) return value;
  return (code & 0x7fff) == kInfinity ? value * HUGE_VAL : NAN;
}

}  // namespace

int RowFormat::bits() const {
  constexpr std::array kBits = {32, 16, 8, 4, 2, 16, 8};
  return kBits[static_cast<size_t>(type)];
}

void RowFormat::accumulate(Ints row, double weight, std::span<double> sums) const {
  const double scale = is_quantized() ? float16(row) : 1;
  const double bias = is_quantized() ? float16(row.subspan(2)) : 0;
  const auto element = [&](int64_t column) -> double {
    const Ints bytes = row.subspan(byte_of(column));
    switch (type) {
      case SparseType::FP32:
        return std::bit_cast<float>(little_endian(bytes.first(4)));
      case SparseType::FP16:
        return float16(bytes);
      case SparseType::FP8:
        return small_float(bytes[0], 8, static_cast<int>(exponent_bits),
                           static_cast<int>(exponent_bias));
      default:
        return static_cast<double>((bytes[0] >> (column * bits() % 8)) & ((1 << bits()) - 1));
    }
  };
  for (int64_t column = 0; column < std::ssize(sums); ++column) {
    sums[column] += weight * (scale * element(column) + bias);
  }
}

}  // namespace shardcheck::kernels
