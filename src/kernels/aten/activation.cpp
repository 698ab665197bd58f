#include <cmath>
#include <numbers>

#include "kernels/aten/calls.h"
#include "kernels/aten/pointwise.h"
#include "kernels/families.h"

namespace shardcheck::kernels {
namespace {

template <class F>
Expected<Tensor> map_floats(const Tensor& self, F function) {
  return map_in<InputRange::Floats>(self.dtype(), function, self);
}

Expected<Tensor> elu(const Tensor& self, double alpha, double scale, double input_scale) {
  return map_floats(self, [=](double x) {
    return x < 0 ? std::expm1(x * input_scale) * (alpha * scale) : x * scale;
  });
}

Expected<Tensor> gelu(const Tensor& self, std::string_view approximate) {
  using std::numbers::inv_sqrtpi, std::numbers::sqrt2;
  if (approximate == "none") {
    return map_floats(self, [](double x) { return x / 2 * (1 + std::erf(x / sqrt2)); });
  }
  if (approximate != "tanh") return reject("approximate must be none or tanh");
  return map_floats(self, [](double x) {
    return x / 2 * (1 + std::tanh(sqrt2 * inv_sqrtpi * (x + 0.044715 * x * x * x)));
  });
}

Expected<Tensor> hardshrink(const Tensor& self, Scalar lambda) {
  const auto limit = checked_cell(lambda, self.dtype());
  if (!limit) return reject(limit.error());
  return map_floats(self, [limit = *limit](double x) { return std::abs(x) <= limit.real ? 0 : x; });
}

Expected<Tensor> leaky_relu(const Tensor& self, double slope) {
  return map_floats(self, [=](double x) { return x > 0 ? x : x * slope; });
}

Expected<Tensor> softplus(const Tensor& self, double beta, double threshold) {
  return map_floats(self, [=](double x) {
    return x * beta > threshold ? x : std::log1p(std::exp(x * beta)) / beta;
  });
}

/// `value` where `self` is at most `threshold`, and `kept` elsewhere.
Expected<Tensor> replace_low(const Tensor& kept, const Tensor& self, Scalar threshold,
                             Scalar value) {
  const DType dtype = result_type({{kept, false}, {self, false}});
  const auto limit = checked_cell(threshold, math_type(dtype));
  if (!limit) return reject(limit.error());
  const auto low = checked_cell(value, dtype);
  if (!low) return reject(low.error());
  const auto choose = [limit = *limit, low = *low]<class T>(T x, T other) {
    return x <= value_of<T>(limit) ? value_of<T>(low) : other;
  };
  return map_in<InputRange::Numbers>(dtype, choose, self, kept);
}

Expected<Tensor> threshold(const Tensor& self, Scalar threshold, Scalar value) {
  return replace_low(self, self, threshold, value);
}

Expected<Tensor> threshold_backward(const Tensor& grad, const Tensor& self, Scalar threshold) {
  return replace_low(grad, self, threshold, Scalar());
}

/// (self, Scalar...) with `kCount` finite scalars, or else their defaults.
template <int kCount>
Value::List factors_call(Draw& draw) {
  Value::List call = {any_tensor(draw, kFloatTypes)};
  for (int64_t left = draw.between(0, kCount + 1); left > 0 && call.size() <= kCount; --left) {
    call.emplace_back(draw.real());
  }
  return call;
}

Value::List gelu_call(Draw& draw) {
  return {any_tensor(draw, kFloatTypes), draw.pick({"none", "tanh"})};
}

Value::List threshold_call(Draw& draw) {
  const TensorSpec self = any_tensor(draw, kNumberTypes);
  return {self, draw.scalar(self.dtype), draw.scalar(self.dtype)};
}

Value::List threshold_backward_call(Draw& draw) {
  const TensorSpec grad = any_tensor(draw, kFloatTypes);
  return {grad, grad, draw.scalar(grad.dtype)};
}

}  // namespace

Table activation_family() {
  return {
      {"aten::elu(Tensor self, Scalar alpha=1, Scalar scale=1, Scalar input_scale=1) -> Tensor",
       elu, factors_call<3>},
      {"aten::gelu(Tensor self, *, str approximate=\"none\") -> Tensor", gelu, gelu_call},
      {"aten::hardshrink(Tensor self, Scalar lambd=0.5) -> Tensor", hardshrink, factors_call<1>},
      {"aten::leaky_relu(Tensor self, Scalar negative_slope=0.01) -> Tensor", leaky_relu,
       factors_call<1>},
      {"aten::relu(Tensor self) -> Tensor",
       unary<InputRange::Numbers>([]<class T>(T x) { return kLarger(x, T{0}); }),
       unary_call<kNumberTypes>},
      {"aten::silu(Tensor self) -> Tensor",
       unary<InputRange::Floats>([](double x) { return x / (1 + std::exp(-x)); }),
       unary_call<kFloatTypes>},
      {"aten::softplus(Tensor self, Scalar beta=1, Scalar threshold=20) -> Tensor", softplus,
       factors_call<2>},
      {"aten::threshold(Tensor self, Scalar threshold, Scalar value) -> Tensor", threshold,
       threshold_call},
      {"aten::threshold_backward(Tensor grad_output, Tensor self, Scalar threshold) -> Tensor",
       threshold_backward, threshold_backward_call},
  };
}

}  // namespace shardcheck::kernels
