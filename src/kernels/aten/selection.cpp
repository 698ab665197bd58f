#include <cmath>

#include "kernels/aten/calls.h"
#include "kernels/aten/pointwise.h"
#include "kernels/families.h"

namespace shardcheck::kernels {
namespace {

using Bound = std::optional<Scalar>;

Expected<Tensor> maximum(Operand a, Operand b) {
  return map_in<InputRange::Any>(result_type({a, b}), kLarger, a.tensor, b.tensor);
}

Expected<Tensor> minimum(Operand a, Operand b) {
  return map_in<InputRange::Any>(result_type({a, b}), kSmaller, a.tensor, b.tensor);
}

/// A bound that is absent, or that no value of the dtype can pass, is the end of the storage type.
Expected<Cell> bound_cell(const Bound& bound, DType dtype, bool upper) {
  if (is_float(dtype)) {
    return bound ? checked_cell(*bound, dtype) : Cell{.real = upper ? HUGE_VAL : -HUGE_VAL};
  }
  const bool is_below = bound && bound->real < lowest(dtype);
  const bool is_above = bound && bound->real > highest(dtype);
  if (!bound || (upper ? is_above : is_below)) {
    return Cell{.integer = upper ? INT64_MAX : INT64_MIN};
  }
  if (is_below || is_above) return reject("a bound is out of the dtype's range");
  return cell_of(*bound, dtype);
}

Expected<Tensor> clamp(const Tensor& self, Bound min, Bound max) {
  if (!min && !max) return reject("min or max must be given");
  DType dtype = self.dtype();
  for (const Bound& bound : {min, max}) {
    if (bound) dtype = promote_by_number(dtype, bound->dtype);
  }
  const auto low = bound_cell(min, dtype, false);
  if (!low) return reject(low.error());
  const auto high = bound_cell(max, dtype, true);
  if (!high) return reject(high.error());
  const auto limit = [low = *low, high = *high]<class T>(T x) {
    return kSmaller(kLarger(x, value_of<T>(low)), value_of<T>(high));
  };
  return map_in<InputRange::Numbers>(dtype, limit, self);
}

Expected<Tensor> clamp_in_place(const Tensor& self, Bound min, Bound max) {
  return stored_as(self.dtype(), clamp(self, min, max));
}

Expected<Tensor> clamp_by_tensors(Operand self, std::optional<Operand> min,
                                  std::optional<Operand> max) {
  if (!min && !max) return reject("min or max must be given");
  if (!max) return maximum(self, *min);
  if (!min) return minimum(self, *max);
  const auto limit = [](auto x, auto low, auto high) { return kSmaller(kLarger(x, low), high); };
  return map_in<InputRange::Numbers>(result_type({self, *min, *max}), limit, self.tensor,
                                     min->tensor, max->tensor);
}

/// Unlike `clamp`, it never promotes: an integer tensor truncates the bounds.
Expected<Tensor> hardtanh(const Tensor& self, Scalar min, Scalar max) {
  if (self.dtype() == DType::Bool) return unsupported(DType::Bool);
  if (is_float(self.dtype())) return clamp(self, min, max);
  for (Scalar* bound : {&min, &max}) {
    if (const auto whole = checked_cell(*bound, DType::Int64); !whole) return reject(whole.error());
    *bound = {DType::Int64, static_cast<double>(bound->integer), bound->integer};
  }
  return clamp(self, min, max);
}

Expected<Tensor> where(const Tensor& condition, Operand self, Operand other) {
  if (condition.dtype() != DType::Bool && condition.dtype() != DType::UInt8) {
    return wrong_dtype(DType::Bool, condition.dtype());
  }
  const DType dtype = result_type({self, other});
  const Aligned<3> aligned(
      {{{condition, DType::Bool}, {self.tensor, dtype}, {other.tensor, dtype}}});
  return aligned.map<Cell>(dtype,
                           [](Cell test, Cell a, Cell b) { return test.integer != 0 ? a : b; });
}

Expected<Tensor> masked_fill(const Tensor& self, const Tensor& mask, Scalar value) {
  if (mask.dtype() != DType::Bool) return wrong_dtype(DType::Bool, mask.dtype());
  const auto fill = checked_cell(value, self.dtype());
  if (!fill) return reject(fill.error());
  const Aligned<2> aligned({{{mask, DType::Bool}, {self, self.dtype()}}});
  return aligned.map<Cell>(
      self.dtype(), [fill = *fill](Cell test, Cell x) { return test.integer != 0 ? fill : x; });
}

Expected<Tensor> masked_fill_by_tensor(const Tensor& self, const Tensor& mask,
                                       const Tensor& value) {
  if (value.ndim() != 0) return reject("value must be 0-d");
  return masked_fill(self, mask, first_element(value));
}

/// Leaves out one of the two bounds that follow `self`, or neither.
Value::List with_optional_bounds(Draw& draw, Value::List call) {
  if (draw.flag()) call[draw.between(1, 2)] = None();
  return call;
}

Value::List bounds_call(Draw& draw) {
  const TensorSpec self = any_tensor(draw, kNumberTypes);
  Value low = draw.scalar(self.dtype);
  Value high = draw.scalar(self.dtype);
  if (low.number() > high.number() && !draw.one_in(4)) std::swap(low, high);
  return {self, low, high};
}

Value::List clamp_call(Draw& draw) { return with_optional_bounds(draw, bounds_call(draw)); }

Value::List clamp_by_tensors_call(Draw& draw) {
  const TensorSpec self = any_tensor(draw, kNumberTypes);
  return with_optional_bounds(draw, {self, operand_beside(draw, self), operand_beside(draw, self)});
}

TensorSpec mask_beside(Draw& draw, const TensorSpec& self) {
  return tensor(draw.broadcastable(self.shape), DType::Bool);
}

Value::List where_call(Draw& draw) {
  TensorSpec self = any_tensor(draw);
  const TensorSpec condition = mask_beside(draw, self);
  const TensorSpec other = operand_beside(draw, self);
  if (draw.one_in(3)) self.shape = draw.broadcastable(self.shape);
  return {condition, self, other};
}

template <bool kTensorValue>
Value::List masked_fill_call(Draw& draw) {
  const TensorSpec self = any_tensor(draw);
  return {self, mask_beside(draw, self),
          kTensorValue ? Value(tensor({}, self.dtype)) : draw.scalar(self.dtype)};
}

}  // namespace

Table selection_family() {
  return {
      {"aten::clamp(Tensor self, Scalar? min=None, Scalar? max=None) -> Tensor", clamp, clamp_call},
      {"aten::clamp.Tensor(Tensor self, Tensor? min=None, Tensor? max=None) -> Tensor",
       clamp_by_tensors, clamp_by_tensors_call},
      {"aten::clamp_(Tensor(a!) self, Scalar? min=None, Scalar? max=None) -> Tensor(a!)",
       clamp_in_place, clamp_call},
      {"aten::clamp_max(Tensor self, Scalar max) -> Tensor",
       [](const Tensor& self, Scalar max) { return clamp(self, {}, max); },
       scalar_call<kNumberTypes>},
      {"aten::clamp_min(Tensor self, Scalar min) -> Tensor",
       [](const Tensor& self, Scalar min) { return clamp(self, min, {}); },
       scalar_call<kNumberTypes>},
      {"aten::hardtanh(Tensor self, Scalar min_val=-1, Scalar max_val=1) -> Tensor", hardtanh,
       bounds_call},
      {"aten::masked_fill.Scalar(Tensor self, Tensor mask, Scalar value) -> Tensor", masked_fill,
       masked_fill_call<false>},
      {"aten::masked_fill.Tensor(Tensor self, Tensor mask, Tensor value) -> Tensor",
       masked_fill_by_tensor, masked_fill_call<true>},
      {"aten::maximum(Tensor self, Tensor other) -> Tensor", maximum, binary_call<>},
      {"aten::minimum(Tensor self, Tensor other) -> Tensor", minimum, binary_call<>},
      {"aten::where.self(Tensor condition, Tensor self, Tensor other) -> Tensor", where,
       where_call},
  };
}

}  // namespace shardcheck::kernels
