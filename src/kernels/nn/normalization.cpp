#include "kernels/nn/normalization.h"

#include <cmath>

#include "kernels/support/checks.h"

namespace shardcheck::kernels {

Expected<DType> parameter_dtype(const Tensor& input,
                                std::initializer_list<const Tensor*> parameters) {
  if (!is_float(input.dtype())) return unsupported(input.dtype());
  DType dtype = input.dtype();
  for (const Tensor* parameter : parameters) {
    if (parameter != nullptr && parameter->dtype() == math_type(dtype)) dtype = math_type(dtype);
  }
  if (const Status same = check_dtypes(dtype, parameters); !same) return reject(same.error());
  return dtype;
}

Statistics measure(const Tensor& input, const NormGroups& groups, double eps, DType dtype,
                   const Shape& shape) {
  Statistics statistics{Tensor(dtype, shape), Tensor(dtype, shape)};
  const auto x = input.data<double>();
  for (int64_t group = 0; group < groups.count(); ++group) {
    double sum = 0;
    groups.for_each(group, [&](int64_t i, int64_t /*channel*/) { sum += x[i]; });
    const double mean = groups.size() == 0 ? 0 : sum / groups.size();
    double squares = 0;
    groups.for_each(
        group, [&](int64_t i, int64_t /*channel*/) { squares += (x[i] - mean) * (x[i] - mean); });
    statistics.mean.data<double>()[group] = mean;
    statistics.rstd.data<double>()[group] = 1 / std::sqrt(squares / groups.size() + eps);
  }
  return statistics;
}

Tensor normalize(const Tensor& input, const NormGroups& groups, const Statistics& statistics,
                 const Tensor* weight, const Tensor* bias) {
  Tensor result(input.dtype(), input.shape());
  const auto x = input.data<double>();
  const auto y = result.data<double>();
  for (int64_t group = 0; group < groups.count(); ++group) {
    const double mean = statistics.mean.data<double>()[group];
    const double rstd = statistics.rstd.data<double>()[group];
    groups.for_each(group, [&](int64_t i, int64_t channel) {
      y[i] = (x[i] - mean) * rstd * element_or(weight, channel, 1) + element_or(bias, channel, 0);
    });
  }
  return narrowed(std::move(result));
}

Tensors forward_results(Tensor output, Statistics statistics) {
  return {std::move(output), narrowed(std::move(statistics.mean)),
          narrowed(std::move(statistics.rstd))};
}

std::array<Tensor, 3> normalize_backward(const Tensor& grad_out, const Tensor& input,
                                         const NormGroups& groups, const Statistics& statistics,
                                         const Tensor* weight, const Shape& parameter_shape,
                                         bool measured) {
  const DType dtype = statistics.mean.dtype();
  std::array gradients = {Tensor(input.dtype(), input.shape()),
                          Tensor::zeros(dtype, parameter_shape),
                          Tensor::zeros(dtype, parameter_shape)};
  const auto x = input.data<double>();
  const auto dy = grad_out.data<double>();
  const auto dx = gradients[0].data<double>();
  const auto dw = gradients[1].data<double>();
  const auto db = gradients[2].data<double>();
  for (int64_t group = 0; group < groups.count(); ++group) {
    const double mean = statistics.mean.data<double>()[group];
    const double rstd = statistics.rstd.data<double>()[group];
    double through_mean = 0;
    double through_variance = 0;
    groups.for_each(group, [&](int64_t i, int64_t channel) {
      const double normalized = (x[i] - mean) * rstd;
      const double weighted = dy[i] * element_or(weight, channel, 1);
      dw[channel] += dy[i] * normalized;
      db[channel] += dy[i];
      dx[i] = weighted * rstd;
      through_mean += weighted;
      through_variance += weighted * normalized;
    });
    if (!measured) continue;
    const double scale = rstd / groups.size();
    groups.for_each(group, [&](int64_t i, int64_t /*channel*/) {
      dx[i] -= (through_mean + (x[i] - mean) * rstd * through_variance) * scale;
    });
  }
  return gradients;
}

}  // namespace shardcheck::kernels
