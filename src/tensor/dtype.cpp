#include "tensor/dtype.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/split.h"
#include "base/text.h"

namespace shardcheck {
namespace {

struct DTypeInfo {
  std::string_view name;
  int bytes;
  double epsilon;
  double lowest;
  double highest;
  /// The short names of JAX, XLA and MLIR, the C names of PyTorch and NumPy, and NumPy's type
  /// strings. Without its byte order `i8` counts bits, and `i1` or `f8` could mean either.
  std::string_view aliases;
};

constexpr double kBFloat16Max = 0x1.fep127;
/// The largest double that fits an int64.
constexpr double kInt64Max = 0x1.fffffffffffffp62;

constexpr std::array<DTypeInfo, 12> kFacts = {{
    {"bool", 1, 0, 0, 1, "bool_ boolean pred |b1"},
    {"uint8", 1, 0, 0, UINT8_MAX, "u8 ui8 ubyte |u1"},
    {"int8", 1, 0, INT8_MIN, INT8_MAX, "i8 s8 si8 |i1"},
    {"int16", 2, 0, INT16_MIN, INT16_MAX, "i16 s16 si16 short <i2"},
    {"int32", 4, 0, INT32_MIN, INT32_MAX, "i32 s32 si32 int intc <i4"},
    {"int64", 8, 0, -0x1p63, kInt64Max, "i64 s64 si64 long longlong <i8"},
    {"float16", 2, 0x1p-10, -65504, 65504, "f16 fp16 half <f2"},
    {"bfloat16", 2, 0x1p-7, -kBFloat16Max, kBFloat16Max, "bf16"},
    {"float32", 4, FLT_EPSILON, -FLT_MAX, FLT_MAX, "f32 fp32 float single <f4"},
    {"float64", 8, DBL_EPSILON, -DBL_MAX, DBL_MAX, "f64 fp64 double <f8"},
    {"complex64", 8, FLT_EPSILON, -FLT_MAX, FLT_MAX, "c64 cfloat csingle complexfloat <c8"},
    {"complex128", 16, DBL_EPSILON, -DBL_MAX, DBL_MAX, "c128 cdouble complexdouble <c16"},
}};

/// "float32" for "torch.float32", "dtype('float32')" and "<class 'jax.numpy.float32'>".
std::string bare_name(std::string_view spelling) {
  const std::string text = lowercase(trim(spelling));
  std::string_view name = text;
  if (const auto parts = split(name, '\'');
      parts.size() == 3 && parts[0].find_first_of("(<") != std::string_view::npos) {
    name = parts[1];
  }
  if (name.starts_with("dtype(") && name.ends_with(')')) name = name.substr(6, name.size() - 7);
  for (const std::string_view module : {"torch.", "tf.", "ml_dtypes."}) {
    if (name.starts_with(module)) return std::string(name.substr(module.size()));
  }
  for (const std::string_view module : {"np.", "numpy.", "jnp.", "jax.numpy."}) {
    if (!name.starts_with(module)) continue;
    const std::string_view rest = name.substr(module.size());
    // NumPy's are twice as wide as PyTorch's, so neither is assumed.
    if (rest != "float" && rest != "int" && rest != "cfloat") return std::string(rest);
  }
  return std::string(name);
}

const DTypeInfo& facts(DType dtype) { return kFacts[static_cast<size_t>(dtype)]; }

}  // namespace

std::string_view to_string(DType dtype) { return facts(dtype).name; }
int item_size(DType dtype) { return facts(dtype).bytes; }
double epsilon(DType dtype) { return facts(dtype).epsilon; }
double lowest(DType dtype) { return facts(dtype).lowest; }
double highest(DType dtype) { return facts(dtype).highest; }

double smallest_normal(DType dtype) {
  if (dtype == DType::Float16) return 0x1p-14;
  return epsilon(dtype) == DBL_EPSILON ? DBL_MIN : FLT_MIN;
}

double next_value(double value, int direction, DType dtype) {
  if (!is_inexact(dtype)) return value + direction;
  const double step = std::max(std::abs(value), smallest_normal(dtype)) * epsilon(dtype);
  // The gap is between half of `step` and all of it.
  if (const double near = narrow(value + (direction * step / 2), dtype); near != value) return near;
  return narrow(value + (direction * step), dtype);
}

std::optional<DType> find_dtype(std::string_view name) {
  const std::string bare = bare_name(name);
  for (size_t i = 0; i < kFacts.size(); ++i) {
    if (bare == kFacts[i].name || std::ranges::count(split(kFacts[i].aliases, ' '), bare) != 0) {
      return static_cast<DType>(i);
    }
  }
  return std::nullopt;
}

DType parse_dtype(std::string_view name) {
  if (const auto dtype = find_dtype(name)) return *dtype;
  throw InputError(fmt::format("unknown dtype '{}'; the dtypes are {}", name,
                               join(kFacts, ", ", [](const DTypeInfo& row) { return row.name; })));
}

double round_to_half(double value, DType dtype) {
  if (!(std::abs(value) <= FLT_MAX)) return value * INFINITY;
  constexpr uint64_t kExponentBits = 0x7ffULL << 52;
  const auto binade = std::bit_cast<double>(std::bit_cast<uint64_t>(value) & kExponentBits);
  // Adding a number whose last bit is the dtype's last bit makes the hardware round there.
  const double shift = std::max(binade, smallest_normal(dtype)) * epsilon(dtype) * 0x1.8p52;
  const double rounded = std::copysign((value + shift) - shift, value);
  return std::abs(rounded) > highest(dtype) ? rounded * INFINITY : rounded;
}

}  // namespace shardcheck
