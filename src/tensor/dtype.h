#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace shardcheck {

enum class DType : uint8_t {
  Bool,
  UInt8,
  Int8,
  Int16,
  Int32,
  Int64,
  Float16,
  BFloat16,
  Float32,
  Float64,
  Complex64,
  Complex128,
};

inline constexpr std::array kIntegerTypes = {DType::UInt8, DType::Int8, DType::Int16, DType::Int32,
                                             DType::Int64};
inline constexpr std::array kFloatTypes = {DType::Float16, DType::BFloat16, DType::Float32,
                                           DType::Float64};
/// Integers and floats.
inline constexpr std::array kNumberTypes = {DType::UInt8,    DType::Int8,    DType::Int16,
                                            DType::Int32,    DType::Int64,   DType::Float16,
                                            DType::BFloat16, DType::Float32, DType::Float64};
/// Every dtype but the complex ones.
inline constexpr std::array kRealTypes = {
    DType::Bool,  DType::UInt8,   DType::Int8,     DType::Int16,   DType::Int32,
    DType::Int64, DType::Float16, DType::BFloat16, DType::Float32, DType::Float64};

/// Bool is not an integer here.
constexpr bool is_integer(DType dtype) { return dtype >= DType::UInt8 && dtype <= DType::Int64; }
constexpr bool is_float(DType dtype) { return dtype >= DType::Float16 && dtype <= DType::Float64; }
constexpr bool is_complex(DType dtype) { return dtype >= DType::Complex64; }
/// Float or complex: stored as doubles, and subject to rounding.
constexpr bool is_inexact(DType dtype) { return dtype >= DType::Float16; }

/// PyTorch's name: "float32".
std::string_view to_string(DType dtype);
/// Also takes "torch.float32", "jnp.float32", aliases such as "half" and "bf16", and any letter
/// case.
std::optional<DType> find_dtype(std::string_view name);
/// As `find_dtype`, but throws an InputError.
DType parse_dtype(std::string_view name);

/// Bytes an element takes in PyTorch.
int item_size(DType dtype);
/// The gap between 1 and the next value; 0 for bool and integers.
double epsilon(DType dtype);
/// The one with the larger rounding errors, or `a` if they are alike.
inline DType coarser(DType a, DType b) { return epsilon(b) > epsilon(a) ? b : a; }
/// Below it an inexact dtype loses digits.
double smallest_normal(DType dtype);
/// The finite extremes.
double lowest(DType dtype);
double highest(DType dtype);

/// How large values get unless a call says more: int32 holds token ids, and int64 offsets past
/// 2^32. Their sums do not wrap around, though their products may.
inline double reach_of(DType dtype) {
  if (dtype == DType::Int64) return 0x1p34;
  return dtype == DType::Int32 ? 0x1p18 : highest(dtype);
}

/// `value` rounded to the nearest float16 or bfloat16, ties to even.
double round_to_half(double value, DType dtype);

/// `value` as an inexact `dtype` holds it.
inline double narrow(double value, DType dtype) {
  switch (dtype) {
    case DType::Float32:
    case DType::Complex64:
      return static_cast<float>(value);
    case DType::Float16:
    case DType::BFloat16:
      return round_to_half(value, dtype);
    default:
      return value;
  }
}

/// The neighbour of `value` in `dtype`: the next above if `direction` is 1, below if it is -1.
double next_value(double value, int direction, DType dtype);

/// `value` as bool or an integer `dtype` holds it: integers wrap around.
inline int64_t narrow(int64_t value, DType dtype) {
  switch (dtype) {
    case DType::Bool:
      return value != 0 ? 1 : 0;
    case DType::UInt8:
      return static_cast<uint8_t>(value);
    case DType::Int8:
      return static_cast<int8_t>(value);
    case DType::Int16:
      return static_cast<int16_t>(value);
    case DType::Int32:
      return static_cast<int32_t>(value);
    default:
      return value;
  }
}

}  // namespace shardcheck
