#include <cmath>
#include <functional>

#include "kernels/aten/calls.h"
#include "kernels/aten/pointwise.h"
#include "kernels/families.h"

namespace shardcheck::kernels {
namespace {

Expected<Tensor> add(Operand self, Operand other, Scalar alpha) {
  const DType dtype = result_type({self, other});
  if (alpha.dtype == DType::Bool && dtype != DType::Bool) return reject("alpha must not be a bool");
  if (is_float(alpha.dtype) && !is_float(dtype)) return reject("alpha must be an integer");
  const auto factor = checked_cell(alpha, dtype);
  if (!factor) return reject(factor.error());
  const auto sum = [factor = *factor]<class T>(T a, T b) { return a + value_of<T>(factor) * b; };
  return map_in<InputRange::Any>(dtype, sum, self.tensor, other.tensor);
}

Expected<Tensor> sub(Operand self, Operand other, Scalar alpha) {
  if (self.tensor.dtype() == DType::Bool || other.tensor.dtype() == DType::Bool) {
    return unsupported(DType::Bool);
  }
  return add(self, other, {alpha.dtype, -alpha.real, -alpha.integer});
}

Expected<Tensor> rsub(Operand a, Operand b, Scalar alpha) { return sub(b, a, alpha); }

Expected<Tensor> mul(Operand self, Operand other) {
  return map_scaling<InputRange::Any>(std::multiplies(), self, other);
}

Expected<Tensor> atan2(Operand self, Operand other) {
  const auto angle = [](double y, double x) { return std::atan2(y, x); };
  return map_in<InputRange::ToFloat>(result_type({self, other}), angle, self.tensor, other.tensor);
}

/// As in ATen, `out` is resized to fit.
Expected<Tensor> atan2_out(Operand self, Operand other, const Tensor& out) {
  return stored_as(out.dtype(), atan2(self, other));
}

Expected<Tensor> addcmul(Operand self, Operand a, Operand b, Scalar value) {
  const DType dtype = result_type({self, a, b});
  if (const auto fits = checked_cell(value, math_type(dtype)); !fits) return reject(fits.error());
  // Rounding the factor first would leave its error in a sum that cancels.
  const auto sum = [value]<class T>(T x, T y, T z) { return x + value.as<T>() * y * z; };
  return map_in<InputRange::Numbers>(dtype, sum, self.tensor, a.tensor, b.tensor);
}

Expected<Tensor> addcdiv(Operand self, Operand a, Operand b, double value) {
  if (!is_float(a.tensor.dtype()) && !is_float(b.tensor.dtype())) {
    return unsupported(a.tensor.dtype());
  }
  const auto sum = [=](double x, double y, double z) { return x + value * y / z; };
  return map_in<InputRange::Floats>(result_type({self, a, b}), sum, self.tensor, a.tensor,
                                    b.tensor);
}

double between(double a, double b, double weight) {
  return std::abs(weight) < 0.5 ? a + weight * (b - a) : b - (b - a) * (1 - weight);
}

Expected<Tensor> lerp(const Tensor& self, const Tensor& end, const Tensor& weight) {
  if (end.dtype() != self.dtype()) return wrong_dtype(self.dtype(), end.dtype());
  if (weight.ndim() > 0 && weight.dtype() != self.dtype()) {
    return wrong_dtype(self.dtype(), weight.dtype());
  }
  const DType dtype = result_type({{self, false}, {end, false}, {weight, false}});
  return map_in<InputRange::Floats>(dtype, between, self, end, weight);
}

Expected<Tensor> lerp_by_number(const Tensor& self, const Tensor& end, double weight) {
  if (end.dtype() != self.dtype()) return wrong_dtype(self.dtype(), end.dtype());
  const auto blend = [=](double a, double b) { return between(a, b, weight); };
  return map_in<InputRange::Floats>(self.dtype(), blend, self, end);
}

/// (self, other), where `other` is now and then a plain number.
template <const auto& kDTypes>
Value::List operands_call(Draw& draw) {
  return draw.one_in(8) ? scalar_call<kDTypes>(draw) : binary_call<kDTypes>(draw);
}

template <Generator kOperands>
Value::List with_alpha(Draw& draw) {
  Value::List call = kOperands(draw);
  const DType dtype = call[0].as<TensorSpec>().dtype;
  if (dtype != DType::Bool && draw.flag()) call.push_back(draw.scalar(dtype));
  return call;
}

Value::List atan2_out_call(Draw& draw) {
  const TensorSpec self = any_tensor(draw);
  return {self, operand_beside(draw, self), tensor(self.shape, draw.dtype(kFloatTypes))};
}

template <const auto& kDTypes>
Value::List addc_call(Draw& draw) {
  const TensorSpec self = any_tensor(draw, kDTypes);
  return {self, operand_beside(draw, self, kDTypes), operand_beside(draw, self, kDTypes),
          draw.scalar(self.dtype)};
}

template <bool kTensorWeight>
Value::List lerp_call(Draw& draw) {
  const TensorSpec self = any_tensor(draw, kFloatTypes);
  const auto operand = [&] { return Value(tensor(draw.broadcastable(self.shape), self.dtype)); };
  return {self, operand(), kTensorWeight ? operand() : draw.real()};
}

}  // namespace

Table arithmetic_family() {
  return {
      {"aten::add.Tensor(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor", add,
       with_alpha<operands_call<kRealTypes>>},
      {"aten::add.Scalar(Tensor self, Scalar other, Scalar alpha=1) -> Tensor", add,
       with_alpha<scalar_call<kRealTypes>>},
      {"aten::add_.Tensor(Tensor(a!) self, Tensor other, *, Scalar alpha=1) -> Tensor(a!)",
       &in_place<add, Scalar>, with_alpha<in_place_call<kRealTypes>>},
      {"aten::addcdiv(Tensor self, Tensor tensor1, Tensor tensor2, *, Scalar value=1) -> Tensor",
       addcdiv, addc_call<kFloatTypes>},
      {"aten::addcmul(Tensor self, Tensor tensor1, Tensor tensor2, *, Scalar value=1) -> Tensor",
       addcmul, addc_call<kNumberTypes>},
      {"aten::atan2(Tensor self, Tensor other) -> Tensor", atan2, binary_call<>},
      {"aten::atan2.out(Tensor self, Tensor other, *, Tensor(a!) out) -> Tensor(a!)", atan2_out,
       atan2_out_call},
      {"aten::lerp.Scalar(Tensor self, Tensor end, Scalar weight) -> Tensor", lerp_by_number,
       lerp_call<false>},
      {"aten::lerp.Tensor(Tensor self, Tensor end, Tensor weight) -> Tensor", lerp,
       lerp_call<true>},
      {"aten::mul.Tensor(Tensor self, Tensor other) -> Tensor", mul, operands_call<kRealTypes>},
      {"aten::mul.Scalar(Tensor self, Scalar other) -> Tensor", mul, scalar_call<>},
      {"aten::mul_.Tensor(Tensor(a!) self, Tensor other) -> Tensor(a!)", &in_place<mul>,
       in_place_call<kRealTypes>},
      {"aten::rsub.Tensor(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor", rsub,
       with_alpha<binary_call<kNumberTypes>>},
      {"aten::rsub.Scalar(Tensor self, Scalar other, Scalar alpha=1) -> Tensor", rsub,
       with_alpha<scalar_call<kNumberTypes>>},
      {"aten::sub.Tensor(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor", sub,
       with_alpha<operands_call<kNumberTypes>>},
      {"aten::sub.Scalar(Tensor self, Scalar other, Scalar alpha=1) -> Tensor", sub,
       with_alpha<scalar_call<kNumberTypes>>},
      {"aten::sub_.Tensor(Tensor(a!) self, Tensor other, *, Scalar alpha=1) -> Tensor(a!)",
       &in_place<sub, Scalar>, with_alpha<in_place_call<kNumberTypes>>},
  };
}

}  // namespace shardcheck::kernels
