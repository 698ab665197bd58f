#include <cmath>
#include <functional>

#include "kernels/aten/calls.h"
#include "kernels/aten/pointwise.h"
#include "kernels/families.h"

namespace shardcheck::kernels {
namespace {

/// The remainder with the dividend's sign. INT64_MIN % -1 would trap.
int64_t truncated_rest(int64_t a, int64_t b) { return b == -1 ? 0 : a % b; }
double truncated_rest(double a, double b) { return std::fmod(a, b); }

/// The remainder with the divisor's sign.
template <class T>
T floored_rest(T a, T b) {
  const T rest = truncated_rest(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

/// Python's `a // b`, which is exact where `floor(a / b)` is not.
double floored_quotient(double a, double b) {
  if (b == 0) return a / b;
  const double rest = std::fmod(a, b);
  return std::round((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0) ? 1 : 0);
}

int64_t floored_quotient(int64_t a, int64_t b) { return floor_divide(a, b); }

/// Takes a kind of quotient, or else of remainder. An integer divisor of 0 is rejected.
template <bool kQuotient, class Divide>
Expected<Tensor> divide(Operand self, Operand other, Divide function) {
  bool by_zero = false;
  const auto guarded = [&]<class T>(T a, T b) -> T {
    if (std::is_floating_point_v<T> || b != 0) return function(a, b);
    by_zero = true;
    return 0;
  };
  auto result = kQuotient ? map_scaling<InputRange::Numbers>(guarded, self, other)
                          : map_in<InputRange::Numbers>(result_type({self, other}), guarded,
                                                        self.tensor, other.tensor);
  if (by_zero) return reject("division by 0");
  return result;
}

Expected<Tensor> div_true(Operand self, Operand other) {
  return map_scaling<InputRange::ToFloat>(std::divides(), self, other);
}

Expected<Tensor> div_floor(Operand self, Operand other) {
  return divide<true>(self, other, [](auto a, auto b) { return floored_quotient(a, b); });
}

Expected<Tensor> div_trunc(Operand self, Operand other) {
  DType dtype = result_type({self, other});
  if (other.tensor.numel() == 1) dtype = math_type(dtype);
  return divide<true>(self, other, [dtype]<class T>(T a, T b) {
    if constexpr (std::is_floating_point_v<T>) {
      return std::trunc(narrow(a / b, dtype));
    } else {
      return b == -1 ? -a : a / b;
    }
  });
}

Expected<Tensor> div_mode(Operand self, Operand other, std::optional<std::string_view> mode) {
  if (!mode) return div_true(self, other);
  if (mode == "floor") return div_floor(self, other);
  if (mode == "trunc") return div_trunc(self, other);
  return reject("rounding_mode must be None, trunc or floor");
}

Expected<Tensor> fmod(Operand self, Operand other) {
  return divide<false>(self, other, [](auto a, auto b) { return truncated_rest(a, b); });
}

Expected<Tensor> remainder(Operand self, Operand other) {
  return divide<false>(self, other, [](auto a, auto b) { return floored_rest(a, b); });
}

double power(double base, double exponent) { return std::pow(base, exponent); }

int64_t power(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  int64_t result = 1;
  for (auto bits = static_cast<uint64_t>(exponent); bits != 0; bits /= 2, base *= base) {
    if (bits % 2 == 1) result *= base;
  }
  return result;
}

Expected<Tensor> pow(Operand base, Operand exponent) {
  const auto raise = [](auto a, auto b) { return power(a, b); };
  return map_in<InputRange::Numbers>(result_type({base, exponent}), raise, base.tensor,
                                     exponent.tensor);
}

Expected<Tensor> pow_by_number(Operand base, Operand exponent) {
  const DType dtype = result_type({base, exponent});
  const double value = exponent.tensor.at(0);
  if (value < 0 && !is_float(dtype)) return reject("an integer has no negative powers");
  if (value == 1) return base.tensor.to(dtype);
  if (value == 0) return map_in<InputRange::Any>(dtype, [](auto) { return 1; }, base.tensor);
  if (const auto fits = checked_cell(first_element(exponent.tensor), dtype); !fits)
    return reject(fits.error());
  if (std::abs(value) != 0.5 || dtype == DType::Float16) return pow(base, exponent);
  // ATen takes a square root here, which unlike `pow` is NaN at -inf.
  const auto root = [=](double x) { return value > 0 ? std::sqrt(x) : 1 / std::sqrt(x); };
  return map_in<InputRange::Floats>(dtype, root, base.tensor);
}

Expected<Tensor> square(const Tensor& self) {
  const DType dtype = self.dtype() == DType::Bool ? DType::Int64 : self.dtype();
  return map_in<InputRange::Any>(dtype, [](auto x) { return x * x; }, self);
}

/// One zero among the divisors voids a trial, so most integer divisors keep clear of it.
Value::List division_call(Draw& draw) {
  Value::List call = binary_call<kNumberTypes>(draw);
  auto& divisor = call[1].as<TensorSpec>();
  if (is_integer(divisor.dtype) && !draw.one_in(4)) {
    divisor.range = divisor.dtype != DType::UInt8 && draw.flag() ? Range{-9, -1} : Range{1, 9};
  }
  return call;
}

Value::List div_call(Draw& draw) {
  return draw.one_in(8) ? scalar_call<>(draw) : division_call(draw);
}

template <Generator kOperands>
Value::List with_mode(Draw& draw) {
  Value::List call = kOperands(draw);
  call.push_back(draw.maybe(draw.pick({"floor", "trunc"})));
  return call;
}

Value::List pow_of_number_call(Draw& draw) {
  const Value::List call = scalar_call<kNumberTypes>(draw);
  return {call[1], call[0]};
}

}  // namespace

Table division_family() {
  const Generator by_number = scalar_call<kNumberTypes>;
  return {
      {"aten::div.Tensor(Tensor self, Tensor other) -> Tensor", div_true, div_call},
      {"aten::div.Scalar(Tensor self, Scalar other) -> Tensor", div_true, scalar_call<>},
      {"aten::div.Tensor_mode(Tensor self, Tensor other, *, str? rounding_mode) -> Tensor",
       div_mode, with_mode<division_call>},
      {"aten::div.Scalar_mode(Tensor self, Scalar other, *, str? rounding_mode) -> Tensor",
       div_mode, with_mode<scalar_call<kNumberTypes>>},
      {"aten::div_.Tensor(Tensor(a!) self, Tensor other) -> Tensor(a!)", &in_place<div_true>,
       in_place_call<kFloatTypes>},
      {"aten::floor_divide(Tensor self, Tensor other) -> Tensor", div_floor, division_call},
      {"aten::fmod.Tensor(Tensor self, Tensor other) -> Tensor", fmod, division_call},
      {"aten::fmod.Scalar(Tensor self, Scalar other) -> Tensor", fmod, by_number},
      {"aten::pow.Tensor_Tensor(Tensor self, Tensor exponent) -> Tensor", pow,
       binary_call<kNumberTypes>},
      {"aten::pow.Tensor_Scalar(Tensor self, Scalar exponent) -> Tensor", pow_by_number, by_number},
      {"aten::pow.Scalar(Scalar self, Tensor exponent) -> Tensor", pow, pow_of_number_call},
      {"aten::remainder.Tensor(Tensor self, Tensor other) -> Tensor", remainder, division_call},
      {"aten::remainder.Scalar(Tensor self, Scalar other) -> Tensor", remainder, by_number},
      {"aten::square(Tensor self) -> Tensor", square, unary_call<>},
  };
}

}  // namespace shardcheck::kernels
