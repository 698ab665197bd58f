#include "python/bridge/dlpack.h"

#include <fmt/format.h>

#include <bit>

#include "base/error.h"

namespace shardcheck {
namespace {

namespace dlpack = nanobind::dlpack;

/// The upper half of a float.
class BFloat16 {
 public:
  /// `value` has been narrowed, so nothing is rounded here.
  explicit BFloat16(double value)
      : bits_(static_cast<uint16_t>(std::bit_cast<uint32_t>(static_cast<float>(value)) >> 16)) {}
  explicit operator double() const { return std::bit_cast<float>(uint32_t{bits_} << 16); }

 private:
  uint16_t bits_;
};

/// Calls `body<Narrow, Wide>()` with the types that hold one cell in an array and in a tensor.
template <class Body>
void with_cell_types(DType dtype, Body body) {
  switch (dtype) {
    case DType::Bool:
    case DType::UInt8:
      return body.template operator()<uint8_t, int64_t>();
    case DType::Int8:
      return body.template operator()<int8_t, int64_t>();
    case DType::Int16:
      return body.template operator()<int16_t, int64_t>();
    case DType::Int32:
      return body.template operator()<int32_t, int64_t>();
    case DType::Int64:
      return body.template operator()<int64_t, int64_t>();
    case DType::Float16:
      return body.template operator()<_Float16, double>();
    case DType::BFloat16:
      return body.template operator()<BFloat16, double>();
    case DType::Float32:
    case DType::Complex64:
      return body.template operator()<float, double>();
    case DType::Float64:
    case DType::Complex128:
      return body.template operator()<double, double>();
  }
}

dlpack::dtype_code code_of(DType dtype) {
  using enum dlpack::dtype_code;
  if (dtype == DType::Bool) return Bool;
  if (dtype == DType::UInt8) return UInt;
  if (dtype == DType::BFloat16) return Bfloat;
  if (is_complex(dtype)) return Complex;
  return is_float(dtype) ? Float : Int;
}

constexpr size_t kDTypeCount = static_cast<size_t>(DType::Complex128) + 1;

std::array<dlpack::dtype, kDTypeCount> list_dlpack_types() noexcept {
  std::array<dlpack::dtype, kDTypeCount> types;
  for (size_t i = 0; i < kDTypeCount; ++i) {
    const auto dtype = static_cast<DType>(i);
    types[i] = {.code = static_cast<uint8_t>(code_of(dtype)),
                .bits = static_cast<uint8_t>(8 * item_size(dtype)),
                .lanes = 1};
  }
  return types;
}

const auto kDLPackTypes = list_dlpack_types();

DType from_dlpack(dlpack::dtype dtype) {
  const auto* found = std::ranges::find(kDLPackTypes, dtype);
  if (found != kDLPackTypes.end()) return static_cast<DType>(found - kDLPackTypes.begin());
  throw InputError(
      fmt::format("unsupported dtype: {} bits of DLPack's kind {}", dtype.bits, dtype.code));
}

bool is_row_major(const ArrayView& array) {
  if (array.strides == nullptr) return true;
  int64_t stride = 1;
  for (int dim = array.ndim - 1; dim >= 0; --dim) {
    if (array.shape[dim] != 1 && array.strides[dim] != stride) return false;
    stride *= array.shape[dim];
  }
  return true;
}

// NOLINTBEGIN(bugprone-signed-char-misuse): an int8 is a number, and keeps its sign.

/// Copies dimensions `dim` and later, and returns the end of what it wrote.
template <class Narrow, class Wide>
Wide* gather(const ArrayView& array, int dim, int lanes, const Narrow* from, Wide* to) {
  const int64_t step = array.strides[dim] * lanes;
  for (int64_t i = 0; i < array.shape[dim]; ++i, from += step) {
    if (dim + 1 < array.ndim) {
      to = gather(array, dim + 1, lanes, from, to);
    } else {
      for (int lane = 0; lane < lanes; ++lane) *to++ = static_cast<Wide>(from[lane]);
    }
  }
  return to;
}

}  // namespace

dlpack::dtype to_dlpack(DType dtype) { return kDLPackTypes[static_cast<size_t>(dtype)]; }

Tensor read_array(const ArrayView& array) {
  if (array.device.device_type != nanobind::device::cpu::value) {
    throw InputError("an array is not in CPU memory");
  }
  const Ints sizes(array.shape, array.ndim);
  if (!is_valid_shape(sizes)) {
    throw InputError(
        fmt::format("an array has over {} dimensions or {} elements", kMaxDims, kMaxElements));
  }
  Tensor tensor(from_dlpack(array.dtype), Shape(sizes));
  if (tensor.numel() == 0) return tensor;
  if (array.data == nullptr) throw InputError("an array has no memory");

  with_cell_types(tensor.dtype(), [&]<class Narrow, class Wide>() {
    const auto* from =
        reinterpret_cast<const Narrow*>(static_cast<const char*>(array.data) + array.byte_offset);
    const std::span<Wide> to = tensor.data<Wide>();
    if (is_row_major(array)) {
      for (size_t i = 0; i < to.size(); ++i) to[i] = static_cast<Wide>(from[i]);
    } else {
      gather(array, 0, tensor.lanes(), from, to.data());
    }
  });
  return tensor;
}

// NOLINTEND(bugprone-signed-char-misuse)

void write_elements(const Tensor& tensor, void* destination) {
  with_cell_types(tensor.dtype(), [&]<class Narrow, class Wide>() {
    auto* to = static_cast<Narrow*>(destination);
    for (const Wide cell : tensor.data<Wide>()) *to++ = static_cast<Narrow>(cell);
  });
}

}  // namespace shardcheck
