#include "tensor/dtype.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/text.h"

namespace shardcheck {
namespace {

struct Facts {
  std::string_view name;
  std::string_view alias;
  int bytes;
  double epsilon;
  double lowest;
  double highest;
};

constexpr double kBFloat16Max = 0x1.fep127;
/// The largest double that fits an int64.
constexpr double kInt64Max = 0x1.fffffffffffffp62;

constexpr std::array<Facts, 12> kFacts = {{
    {"bool", "bool", 1, 0, 0, 1},
    {"uint8", "uint8", 1, 0, 0, UINT8_MAX},
    {"int8", "int8", 1, 0, INT8_MIN, INT8_MAX},
    {"int16", "short", 2, 0, INT16_MIN, INT16_MAX},
    {"int32", "int", 4, 0, INT32_MIN, INT32_MAX},
    {"int64", "long", 8, 0, -0x1p63, kInt64Max},
    {"float16", "half", 2, 0x1p-10, -65504, 65504},
    {"bfloat16", "bfloat16", 2, 0x1p-7, -kBFloat16Max, kBFloat16Max},
    {"float32", "float", 4, FLT_EPSILON, -FLT_MAX, FLT_MAX},
    {"float64", "double", 8, DBL_EPSILON, -DBL_MAX, DBL_MAX},
    {"complex64", "cfloat", 8, FLT_EPSILON, -FLT_MAX, FLT_MAX},
    {"complex128", "cdouble", 16, DBL_EPSILON, -DBL_MAX, DBL_MAX},
}};

const Facts& facts(DType dtype) { return kFacts[static_cast<size_t>(dtype)]; }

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
  constexpr std::string_view kPrefix = "torch.";
  std::string plain = lowercase(trim(name));
  if (plain.starts_with(kPrefix)) plain.erase(0, kPrefix.size());
  for (size_t i = 0; i < kFacts.size(); ++i) {
    if (plain == kFacts[i].name || plain == kFacts[i].alias) return static_cast<DType>(i);
  }
  return std::nullopt;
}

DType parse_dtype(std::string_view name) {
  if (const auto dtype = find_dtype(name)) return *dtype;
  throw InputError(fmt::format("unknown dtype '{}'; the dtypes are {}", name,
                               join(kFacts, ", ", [](const Facts& row) { return row.name; })));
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
