#include <cmath>

#include "kernels/aten/calls.h"
#include "kernels/aten/pointwise.h"
#include "kernels/families.h"

namespace shardcheck::kernels {
namespace {

using enum InputRange;

/// A function of the reals. All share one loop, since the call costs less than the function.
template <double (*kFunction)(double)>
Expected<Tensor> real(const Tensor& self) {
  return map_in<ToFloat>(self.dtype(), kFunction, self);
}

/// A way to round floats, which leaves integers as they are.
template <double (*kFunction)(double)>
Expected<Tensor> rounding(const Tensor& self) {
  if (is_integer(self.dtype())) return self;
  return map_in<InputRange::Floats>(self.dtype(), kFunction, self);
}

double reciprocal(double x) { return 1 / x; }
double rsqrt(double x) { return 1 / std::sqrt(x); }
double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

Expected<Tensor> round_decimals(const Tensor& self, int64_t decimals) {
  // The scaled value is rounded as ATen rounds it, since that decides on which side a half falls.
  const DType math = math_type(self.dtype());
  const double scale = narrow(std::pow(10.0, std::abs(static_cast<double>(decimals))), math);
  const auto round = [=](double x) {
    return decimals < 0 ? std::nearbyint(narrow(x / scale, math)) * scale
                        : std::nearbyint(narrow(x * scale, math)) / scale;
  };
  return map_in<InputRange::Floats>(self.dtype(), round, self);
}

/// For a function that is finite only within [kLow, kHigh], so that most trials count.
template <int kLow, int kHigh>
Value::List bounded_call(Draw& draw) {
  const TensorSpec self = any_tensor(draw, kNumberTypes);
  return {tensor(self.shape, self.dtype, std::max<double>(kLow, lowest(self.dtype)), kHigh)};
}

Value::List round_decimals_call(Draw& draw) {
  return {any_tensor(draw, kFloatTypes), draw.between(-1, 3)};
}

}  // namespace

Table unary_family() {
  const Generator any = unary_call<>;
  const Generator numbers = unary_call<kNumberTypes>;
  const Generator unit = bounded_call<-1, 1>;
  const Generator positive = bounded_call<0, 100>;
  return {
      {"aten::abs(Tensor self) -> Tensor", unary<Numbers>([](auto x) { return std::abs(x); }),
       numbers},
      {"aten::acos(Tensor self) -> Tensor", real<std::acos>, unit},
      {"aten::acosh(Tensor self) -> Tensor", real<std::acosh>, bounded_call<1, 100>},
      {"aten::asin(Tensor self) -> Tensor", real<std::asin>, unit},
      {"aten::asinh(Tensor self) -> Tensor", real<std::asinh>, any},
      {"aten::atan(Tensor self) -> Tensor", real<std::atan>, any},
      {"aten::atanh(Tensor self) -> Tensor", real<std::atanh>, unit},
      {"aten::ceil(Tensor self) -> Tensor", rounding<std::ceil>, numbers},
      {"aten::cos(Tensor self) -> Tensor", real<std::cos>, any},
      {"aten::cosh(Tensor self) -> Tensor", real<std::cosh>, any},
      {"aten::erf(Tensor self) -> Tensor", real<std::erf>, any},
      {"aten::erfc(Tensor self) -> Tensor", real<std::erfc>, any},
      {"aten::exp(Tensor self) -> Tensor", real<std::exp>, any},
      {"aten::exp2(Tensor self) -> Tensor", real<std::exp2>, any},
      {"aten::expm1(Tensor self) -> Tensor", real<std::expm1>, any},
      {"aten::floor(Tensor self) -> Tensor", rounding<std::floor>, numbers},
      {"aten::isinf(Tensor self) -> Tensor",
       unary<Any>([](auto x) -> bool { return std::isinf(x); }), any},
      {"aten::isnan(Tensor self) -> Tensor", unary<Any>([](auto x) { return is_nan(x); }), any},
      {"aten::log(Tensor self) -> Tensor", real<std::log>, positive},
      {"aten::log10(Tensor self) -> Tensor", real<std::log10>, positive},
      {"aten::log1p(Tensor self) -> Tensor", real<std::log1p>, bounded_call<-1, 100>},
      {"aten::log2(Tensor self) -> Tensor", real<std::log2>, positive},
      {"aten::neg(Tensor self) -> Tensor", unary<Numbers>([](auto x) { return -x; }), numbers},
      {"aten::reciprocal(Tensor self) -> Tensor", real<reciprocal>, any},
      {"aten::round(Tensor self) -> Tensor", rounding<std::nearbyint>, numbers},
      {"aten::round.decimals(Tensor self, *, int decimals) -> Tensor", round_decimals,
       round_decimals_call},
      {"aten::rsqrt(Tensor self) -> Tensor", real<rsqrt>, positive},
      {"aten::sigmoid(Tensor self) -> Tensor", real<sigmoid>, any},
      {"aten::sign(Tensor self) -> Tensor", unary<Any>([](auto x) { return (x > 0) - (x < 0); }),
       any},
      {"aten::sin(Tensor self) -> Tensor", real<std::sin>, any},
      {"aten::sinh(Tensor self) -> Tensor", real<std::sinh>, any},
      {"aten::sqrt(Tensor self) -> Tensor", real<std::sqrt>, positive},
      {"aten::tan(Tensor self) -> Tensor", real<std::tan>, any},
      {"aten::tanh(Tensor self) -> Tensor", real<std::tanh>, any},
      {"aten::trunc(Tensor self) -> Tensor", rounding<std::trunc>, numbers},
  };
}

}  // namespace shardcheck::kernels
