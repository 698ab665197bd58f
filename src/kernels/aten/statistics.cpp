#include <cmath>
#include <functional>

#include "kernels/aten/calls.h"
#include "kernels/aten/reduce.h"
#include "kernels/families.h"
#include "kernels/support/elements.h"
#include "kernels/support/promotion.h"

namespace shardcheck::kernels {
namespace {

/// `totals` with `finish` applied to each, and rounded.
template <class Finish>
Tensor finished(Tensor totals, Finish finish) {
  for (double& total : totals.data<double>()) total = finish(total);
  totals.narrow();
  return totals;
}

Tensor means(const Reduction& reduction, DType dtype, const double* in) {
  const auto count = static_cast<double>(reduction.count());
  return finished(reduction.fold(dtype, in, 0.0, std::plus()),
                  [count](double sum) { return sum / count; });
}

/// For each element of the result, the sum of `term(element - its centre)`.
template <class Term>
Tensor sums_around(const Tensor& centres, const Reduction& reduction, DType dtype, const double* in,
                   Term term) {
  Tensor sums = Tensor::zeros(dtype, reduction.shape());
  double* out = sums.data<double>().data();
  const double* centre = centres.data<double>().data();
  reduction.for_each([&](int64_t from, int64_t to) { out[to] += term(in[from] - centre[to]); });
  return sums;
}

Expected<Tensor> mean(const Tensor& self, OptionalDims dim, bool keepdim,
                      std::optional<DType> wanted) {
  const DType dtype = wanted.value_or(self.dtype());
  if (!is_float(dtype)) return unsupported(dtype);
  const auto dims = reduced_dims(dim, self.ndim());
  if (!dims) return reject(dims.error());
  const Elements in(self, math_type(dtype));
  return means(Reduction(self.shape(), *dims, keepdim), dtype, in.data<double>());
}

/// The variance, or with `kRoot` the standard deviation.
template <bool kRoot>
Expected<Tensor> spread(const Tensor& self, OptionalDims dim, std::optional<double> correction,
                        bool keepdim) {
  if (!is_float(self.dtype())) return unsupported(self.dtype());
  const auto dims = reduced_dims(dim, self.ndim());
  if (!dims) return reject(dims.error());
  const Reduction reduction(self.shape(), *dims, keepdim);
  const double* in = self.data<double>().data();
  const auto count = static_cast<double>(reduction.count());
  const double freedom = count == 0 ? 0 : std::max(0.0, count - correction.value_or(1));
  const Tensor squares = sums_around(means(reduction, DType::Float64, in), reduction, self.dtype(),
                                     in, [](double x) { return x * x; });
  return finished(squares,
                  [=](double sum) { return kRoot ? std::sqrt(sum / freedom) : sum / freedom; });
}

template <bool kRoot>
Expected<Tensor> spread_by_flag(const Tensor& self, OptionalDims dim, bool unbiased, bool keepdim) {
  return spread<kRoot>(self, dim, unbiased ? 1 : 0, keepdim);
}

Expected<Tensor> logsumexp(const Tensor& self, Ints dim, bool keepdim) {
  const auto dims = reduced_dims(dim, self.ndim());
  if (!dims) return reject(dims.error());
  if (dim.empty() && !keepdim && self.ndim() > 0 && self.numel() > 0) return reject("dim is empty");
  const DType dtype = at_least_float(self.dtype());
  const Reduction reduction(self.shape(), *dims, keepdim);
  const Elements in(self, dtype);
  const Tensor peaks = finished(reduction.fold(dtype, in.data<double>(), -HUGE_VAL, kLarger),
                                [](double peak) { return std::isinf(peak) ? 0 : peak; });
  const Tensor sums =
      sums_around(peaks, reduction, dtype, in.data<double>(), [](double x) { return std::exp(x); });
  const double* peak = peaks.data<double>().data();
  return finished(sums, [&](double sum) { return std::log(sum) + *peak++; });
}

Expected<Tensor> vector_norm(const Tensor& self, double order, OptionalDims dim, bool keepdim,
                             std::optional<DType> wanted) {
  const DType dtype = wanted.value_or(self.dtype());
  if (!is_float(self.dtype())) return unsupported(self.dtype());
  if (promote_types(self.dtype(), dtype) != dtype) return wrong_dtype(self.dtype(), dtype);
  const auto dims = reduced_dims(dim, self.ndim());
  if (!dims) return reject(dims.error());
  const Reduction reduction(self.shape(), *dims, keepdim);
  if (reduction.count() == 0 && (order < 0 || order == HUGE_VAL)) {
    return reject("this norm of no elements is undefined");
  }
  // Along dimensions of size 1 ATen takes no powers, which might overflow.
  if (reduction.count() == 1 && order != 0) order = HUGE_VAL;
  const auto step = [order](double total, double x) {
    const double size = std::abs(x);
    if (order == 2) return total + x * x;
    if (order == 0) return total + (x != 0 ? 1 : 0);
    if (std::isinf(order)) return order > 0 ? kLarger(total, size) : kSmaller(total, size);
    return total + std::pow(size, order);
  };
  const double initial = order == -HUGE_VAL ? HUGE_VAL : 0;
  const bool rooted = order != 0 && !std::isinf(order);
  return finished(reduction.fold(dtype, self.data<double>().data(), initial, step),
                  [=](double total) { return rooted ? std::pow(total, 1 / order) : total; });
}

/// An integer input needs a `dtype` argument.
Value mean_dtype(Draw& draw, const TensorSpec& self) {
  return is_float(self.dtype) ? dtype_argument(draw, kFloatTypes) : draw.dtype(kFloatTypes);
}

TensorSpec mean_input(Draw& draw) {
  return any_tensor(draw, draw.one_in(4) ? DTypes(kRealTypes) : DTypes(kFloatTypes));
}

Value::List grand_mean_call(Draw& draw) {
  const TensorSpec self = mean_input(draw);
  return {self, mean_dtype(draw, self)};
}

Value::List mean_call(Draw& draw) {
  const TensorSpec self = mean_input(draw);
  return {self, dims_or_none(draw, self), draw.flag(), mean_dtype(draw, self)};
}

Value::List spread_by_flag_call(Draw& draw) {
  const TensorSpec self = any_tensor(draw, kFloatTypes);
  return {self, dims_or_none(draw, self), draw.flag(), draw.flag()};
}

Value::List spread_call(Draw& draw) {
  Value::List call = spread_by_flag_call(draw);
  call[2] = draw.maybe(draw.pick<Value>({0, 1, 2, 0.5, -1}));
  return call;
}

Value::List vector_norm_call(Draw& draw) {
  const TensorSpec self = any_tensor(draw, kFloatTypes);
  return {self, draw.pick<Value>({2, 2, 1, 0, 3, 0.5, -1, HUGE_VAL, -HUGE_VAL}),
          dims_or_none(draw, self), draw.flag(), draw.one_in(5) ? DType::Float64 : Value()};
}

}  // namespace

Table statistics_family() {
  return {
      {"aten::linalg_vector_norm(Tensor self, Scalar ord=2, int[1]? dim=None, bool keepdim=False, "
       "*, ScalarType? dtype=None) -> Tensor",
       vector_norm, vector_norm_call},
      {"aten::logsumexp(Tensor self, int[1] dim, bool keepdim=False) -> Tensor", logsumexp,
       with_flag<dims_call>},
      {"aten::mean(Tensor self, *, ScalarType? dtype=None) -> Tensor",
       [](const Tensor& self, std::optional<DType> dtype) { return mean(self, {}, false, dtype); },
       grand_mean_call},
      {"aten::mean.dim(Tensor self, int[1]? dim, bool keepdim=False, *, ScalarType? dtype=None) -> "
       "Tensor",
       mean, mean_call},
      {"aten::std.dim(Tensor self, int[1]? dim, bool unbiased=True, bool keepdim=False) -> Tensor",
       spread_by_flag<true>, spread_by_flag_call},
      {"aten::std.correction(Tensor self, int[1]? dim=None, *, Scalar? correction=None, bool "
       "keepdim=False) -> Tensor",
       spread<true>, spread_call},
      {"aten::var.dim(Tensor self, int[1]? dim, bool unbiased=True, bool keepdim=False) -> Tensor",
       spread_by_flag<false>, spread_by_flag_call},
      {"aten::var.correction(Tensor self, int[1]? dim=None, *, Scalar? correction=None, bool "
       "keepdim=False) -> Tensor",
       spread<false>, spread_call},
  };
}

}  // namespace shardcheck::kernels
