#include "kernels/aten/calls.h"
#include "kernels/families.h"
#include "kernels/support/broadcast.h"
#include "kernels/support/dims.h"
#include "kernels/support/promotion.h"

namespace shardcheck::kernels {
namespace {

using OptionalDType = std::optional<DType>;

Expected<Tensor> to_copy(const Tensor& self, OptionalDType dtype) {
  return self.to(dtype.value_or(self.dtype()));
}

Expected<Tensor> copy(const Tensor& self, const Tensor& source) {
  if (!broadcasts_to(source.shape(), self.shape())) return mismatch(source.shape(), self.shape());
  return expanded(source.to(self.dtype()), self.shape());
}

Expected<Tensor> new_full(const Tensor& self, Ints size, Scalar value, OptionalDType wanted) {
  const DType dtype = wanted.value_or(self.dtype());
  const auto shape = checked_shape(size);
  if (!shape) return reject(shape.error());
  return checked_cell(value, dtype).map([&](Cell cell) {
    return Tensor::filled(dtype, *shape, cell);
  });
}

Expected<Tensor> full_like(const Tensor& self, Scalar value, OptionalDType dtype) {
  return new_full(self, self.shape(), value, dtype);
}

Expected<Tensor> fill_with(const Tensor& self, Scalar value) { return full_like(self, value, {}); }

template <int kValue>
Expected<Tensor> new_constant(const Tensor& self, Ints size, OptionalDType dtype) {
  return new_full(self, size, {DType::Int64, kValue, kValue}, dtype);
}

template <int kValue>
Expected<Tensor> constant_like(const Tensor& self, OptionalDType dtype) {
  return new_constant<kValue>(self, self.shape(), dtype);
}

Value::List to_copy_call(Draw& draw) {
  const TensorSpec self = any_tensor(draw);
  return {self, draw.one_in(8) ? Value() : draw.pick(kRealTypes)};
}

/// (self, [size], [value], dtype)
template <bool kSize, bool kValue>
Value::List creation_call(Draw& draw) {
  const TensorSpec self = any_tensor(draw);
  const Value dtype = dtype_argument(draw);
  Value::List call = {self};
  if (kSize) call.emplace_back(draw.one_in(3) ? self.shape : draw.shape());
  if (kValue) call.push_back(draw.scalar(dtype.is<DType>() ? dtype.as<DType>() : self.dtype));
  call.push_back(dtype);
  return call;
}

}  // namespace

Table filling_family() {
  return {
      {"aten::_to_copy(Tensor self, *, ScalarType? dtype=None, Layout? layout=None, Device? "
       "device=None, bool? pin_memory=None, bool non_blocking=False, MemoryFormat? "
       "memory_format=None) -> Tensor",
       to_copy, to_copy_call},
      {"aten::copy(Tensor self, Tensor src, bool non_blocking=False) -> Tensor", copy,
       in_place_call<kRealTypes>},
      {"aten::copy_(Tensor(a!) self, Tensor src, bool non_blocking=False) -> Tensor(a!)", copy,
       in_place_call<kRealTypes>},
      {"aten::fill.Scalar(Tensor self, Scalar value) -> Tensor", fill_with, scalar_call<>},
      {"aten::fill_.Scalar(Tensor(a!) self, Scalar value) -> Tensor(a!)", fill_with, scalar_call<>},
      {"aten::full_like(Tensor self, Scalar fill_value, *, ScalarType? dtype=None, Layout? "
       "layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) "
       "-> Tensor",
       full_like, creation_call<false, true>},
      {"aten::new_full(Tensor self, SymInt[] size, Scalar fill_value, *, ScalarType? dtype=None, "
       "Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
       new_full, creation_call<true, true>},
      {"aten::new_ones(Tensor self, SymInt[] size, *, ScalarType? dtype=None, Layout? layout=None, "
       "Device? device=None, bool? pin_memory=None) -> Tensor",
       new_constant<1>, creation_call<true, false>},
      {"aten::new_zeros(Tensor self, SymInt[] size, *, ScalarType? dtype=None, Layout? "
       "layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
       new_constant<0>, creation_call<true, false>},
      {"aten::ones_like(Tensor self, *, ScalarType? dtype=None, Layout? layout=None, Device? "
       "device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor",
       constant_like<1>, creation_call<false, false>},
      {"aten::zeros_like(Tensor self, *, ScalarType? dtype=None, Layout? layout=None, Device? "
       "device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor",
       constant_like<0>, creation_call<false, false>},
  };
}

}  // namespace shardcheck::kernels
