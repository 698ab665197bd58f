#include <algorithm>
#include <cmath>
#include <iterator>
#include <numeric>

#include "kernels/families.h"
#include "kernels/nn/loss_reduction.h"
#include "kernels/support/checks.h"
#include "kernels/support/elements.h"
#include "kernels/support/walk.h"

namespace shardcheck::kernels {
namespace {

/// The loss of one element, or its derivative, given a parameter such as Huber's delta.
using Term = double (*)(double self, double target, double parameter);

double squared(double self, double target, double /*unused*/) {
  return (self - target) * (self - target);
}

double squared_slope(double self, double target, double /*unused*/) { return 2 * (self - target); }

double huber(double self, double target, double delta) {
  const double gap = std::abs(self - target);
  return gap < delta ? gap * gap / 2 : delta * (gap - delta / 2);
}

double huber_slope(double self, double target, double delta) {
  return std::clamp(self - target, -delta, delta);
}

double smooth_l1(double self, double target, double beta) {
  const double gap = std::abs(self - target);
  return gap < beta ? gap * gap / 2 / beta : gap - beta / 2;
}

double smooth_l1_slope(double self, double target, double beta) {
  const double gap = self - target;
  if (gap <= -beta) return -1;
  return gap >= beta ? 1 : gap / beta;
}

/// ATen bounds the logarithms, and the derivative's denominator.
double cross_entropy(double self, double target, double /*unused*/) {
  return (target - 1) * std::max(std::log1p(-self), -100.0) -
         target * std::max(std::log(self), -100.0);
}

double cross_entropy_slope(double self, double target, double /*unused*/) {
  return (self - target) / std::max((1 - self) * self, static_cast<double>(1e-12F));
}

/// `term` of each pair of elements, not yet rounded.
Expected<Tensor> terms(const Tensor& self, const Tensor& target, DType dtype, Term term,
                       double parameter = 0) {
  if (!is_float(dtype)) return unsupported(dtype);
  Shape shape = self.shape();
  if (!broadcast_with(shape, target.shape())) return mismatch(self.shape(), target.shape());
  Tensor result(dtype, shape);
  const Elements x(self, dtype);
  const Elements y(target, dtype);
  broadcast_walk(shape, self.shape(), target.shape()).for_each([&](auto at) {
    result.data<double>()[at[0]] =
        term(x.data<double>()[at[1]], y.data<double>()[at[2]], parameter);
  });
  return result;
}

/// `values * factor / divisor` in place; `factor` must broadcast to the values' shape.
Expected<Tensor> scaled(Expected<Tensor> values, const Tensor* factor, double divisor = 1) {
  if (!values || factor == nullptr) return values;
  if (!broadcasts_to(factor->shape(), values->shape())) {
    return mismatch(factor->shape(), values->shape());
  }
  const auto out = values->data<double>();
  broadcast_walk(values->shape(), factor->shape()).for_each([&](auto at) {
    out[at[0]] *= factor->at(at[1]) / divisor;
  });
  return values;
}

Expected<Tensor> reduced(Expected<Tensor> losses, int64_t reduction) {
  if (!losses) return losses;
  if (reduction == kNoReduction) return narrowed(std::move(*losses));
  if (reduction != kMeanReduction && reduction != kSumReduction)
    return reject("reduction must be 0, 1 or 2");
  const auto values = losses->data<double>();
  const double sum = std::accumulate(values.begin(), values.end(), 0.0);
  Tensor result(losses->dtype(), {});
  result.set(0, reduction == kSumReduction ? sum : sum / static_cast<double>(values.size()));
  return result;
}

Expected<Tensor> gradient(Expected<Tensor> slopes, const Tensor& grad_output, const Tensor& self,
                          int64_t reduction) {
  if (!slopes) return slopes;
  if (!is_float(self.dtype())) return unsupported(self.dtype());
  Shape shape = slopes->shape();
  if (!broadcast_with(shape, grad_output.shape())) return mismatch(shape, grad_output.shape());
  const double count = reduction == kMeanReduction ? static_cast<double>(self.numel()) : 1;
  return narrowed(*scaled(expanded(*slopes, shape), &grad_output, count)).to(self.dtype());
}

DType common_dtype(const Tensor& self, const Tensor& target) {
  return result_type({{self, false}, {target, false}});
}

Expected<Tensor> mse_loss(const Tensor& self, const Tensor& target, int64_t reduction) {
  return reduced(terms(self, target, common_dtype(self, target), squared), reduction);
}

Expected<Tensor> mse_loss_backward(const Tensor& grad_output, const Tensor& self,
                                   const Tensor& target, int64_t reduction) {
  return gradient(terms(self, target, common_dtype(self, target), squared_slope), grad_output, self,
                  reduction);
}

Expected<Tensor> huber_loss(const Tensor& self, const Tensor& target, int64_t reduction,
                            double delta) {
  if (!(delta > 0)) return reject("delta must be positive");
  if (!is_float(self.dtype())) return unsupported(self.dtype());
  auto losses = terms(self, target, common_dtype(self, target), huber, delta);
  if (!losses) return losses;
  return reduced(losses->to(self.dtype()), reduction);
}

Expected<Tensor> huber_loss_backward(const Tensor& grad_output, const Tensor& self,
                                     const Tensor& target, int64_t reduction, double delta) {
  if (!(delta > 0)) return reject("delta must be positive");
  if (const Status same = check_dtypes(self.dtype(), {&grad_output, &target}); !same)
    return reject(same.error());
  return gradient(terms(self, target, self.dtype(), huber_slope, delta), grad_output, self,
                  reduction);
}

Expected<Tensor> smooth_l1_loss(const Tensor& self, const Tensor& target, int64_t reduction,
                                double beta) {
  if (!(beta >= 0)) return reject("beta must not be negative");
  return reduced(terms(self, target, common_dtype(self, target), smooth_l1, beta), reduction);
}

Expected<Tensor> smooth_l1_loss_backward(const Tensor& grad_output, const Tensor& self,
                                         const Tensor& target, int64_t reduction, double beta) {
  if (!(beta >= 0)) return reject("beta must not be negative");
  return gradient(terms(self, target, common_dtype(self, target), smooth_l1_slope, beta),
                  grad_output, self, reduction);
}

bool holds_probabilities(const Tensor& tensor) {
  return std::ranges::all_of(tensor.data<double>(), [](double p) { return p >= 0 && p <= 1; });
}

/// `operand` at the shape of `self`. Binary cross entropy drops the dimensions of size 1 from its
/// operands before it broadcasts them.
Expected<Tensor> aligned(const Tensor& operand, const Tensor& self) {
  if (!is_float(self.dtype())) return unsupported(self.dtype());
  if (operand.dtype() != self.dtype()) return wrong_dtype(self.dtype(), operand.dtype());
  const auto squeezed = [](const Shape& shape) {
    Shape kept;
    std::ranges::copy_if(shape, std::back_inserter(kept), [](int64_t size) { return size != 1; });
    return kept;
  };
  const Shape from = squeezed(operand.shape());
  const Shape to = squeezed(self.shape());
  if (!broadcasts_to(from, to)) return mismatch(operand.shape(), self.shape());
  return expanded(operand.reshaped(from), to).reshaped(self.shape());
}

Expected<Tensor> binary_cross_entropy(const Tensor& self, const Tensor& target,
                                      const Tensor* weight, int64_t reduction) {
  auto labels = aligned(target, self);
  if (!labels) return labels;
  if (!holds_probabilities(self) || !holds_probabilities(*labels)) {
    return reject("input and target must lie between 0 and 1");
  }
  return reduced(scaled(terms(self, *labels, self.dtype(), cross_entropy), weight), reduction);
}

Expected<Tensor> binary_cross_entropy_backward(const Tensor& grad_output, const Tensor& self,
                                               const Tensor& target, const Tensor* weight,
                                               int64_t reduction) {
  auto labels = aligned(target, self);
  if (!labels) return labels;
  auto grad = aligned(grad_output, self);
  if (!grad) return grad;
  return gradient(scaled(terms(self, *labels, self.dtype(), cross_entropy_slope), weight), *grad,
                  self, reduction);
}

/// Turns a loss's call into its backward's.
Value::List with_grad_output(Value::List args, int64_t reduction) {
  const auto& self = args[0].as<TensorSpec>();
  args.insert(args.begin(), tensor(reduction == kNoReduction ? self.shape : Shape(), self.dtype));
  return args;
}

template <bool HasThreshold, bool Backward>
Value::List regression_call(Draw& draw) {
  const Shape shape = draw.shape(0, 3);
  const DType dtype = draw.dtype(kFloatTypes);
  const int64_t reduction = draw_reduction(draw);
  Value::List args = {tensor(shape, dtype),
                      tensor(draw.flag() ? shape : draw.broadcastable(shape), dtype), reduction};
  if (HasThreshold) args.emplace_back(draw.pick({0.25, 1.0, 3.0}));
  return Backward ? with_grad_output(std::move(args), reduction) : args;
}

template <bool Backward>
Value::List cross_entropy_call(Draw& draw) {
  const Shape shape = draw.shape(0, 3);
  const DType dtype = draw.dtype(kFloatTypes);
  const int64_t reduction = draw_reduction(draw);
  const double margin = Backward ? 0.0625 : 0;
  Value::List args = {tensor(shape, dtype, margin, 1 - margin), tensor(shape, dtype, 0, 1),
                      draw.maybe(tensor(draw.broadcastable(shape), dtype)), reduction};
  return Backward ? with_grad_output(std::move(args), reduction) : args;
}

}  // namespace

Table loss_family() {
  return {
      {"aten::mse_loss(Tensor self, Tensor target, int reduction=1) -> Tensor", mse_loss,
       regression_call<false, false>},
      {"aten::mse_loss_backward(Tensor grad_output, Tensor self, Tensor target, int reduction) -> "
       "Tensor",
       mse_loss_backward, regression_call<false, true>},
      {"aten::huber_loss(Tensor self, Tensor target, int reduction=1, float delta=1.) -> Tensor",
       huber_loss, regression_call<true, false>},
      {"aten::huber_loss_backward(Tensor grad_output, Tensor self, Tensor target, int reduction, "
       "float delta) -> Tensor",
       huber_loss_backward, regression_call<true, true>},
      {"aten::smooth_l1_loss(Tensor self, Tensor target, int reduction=1, float beta=1.) -> Tensor",
       smooth_l1_loss, regression_call<true, false>},
      {"aten::smooth_l1_loss_backward(Tensor grad_output, Tensor self, Tensor target, "
       "int reduction, float beta) -> Tensor",
       smooth_l1_loss_backward, regression_call<true, true>},
      {"aten::binary_cross_entropy(Tensor self, Tensor target, Tensor? weight=None, "
       "int reduction=1) -> Tensor",
       binary_cross_entropy, cross_entropy_call<false>},
      {"aten::binary_cross_entropy_backward(Tensor grad_output, Tensor self, Tensor target, "
       "Tensor? weight=None, int reduction=1) -> Tensor",
       binary_cross_entropy_backward, cross_entropy_call<true>},
  };
}

}  // namespace shardcheck::kernels
