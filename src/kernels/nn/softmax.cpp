#include <algorithm>
#include <cmath>

#include "kernels/families.h"
#include "kernels/support/checks.h"

namespace shardcheck::kernels {
namespace {

/// Calls `visit(first, end, step)` with the positions of each line along `dim`.
template <class Visit>
void for_each_line(const Shape& shape, int dim, Visit visit) {
  const Lines lines(shape, dim);
  lines.for_each(lines.size, [&](int64_t first, int64_t /*same*/) {
    visit(first, first + lines.size * lines.inner, lines.inner);
  });
}

template <bool Logarithm>
Expected<Tensor> softmax(const Tensor& self, int64_t dim, bool half_to_float) {
  const auto axis = wrap_dim(dim, self.ndim());
  if (!axis) return bad_dim(dim, self.ndim());
  if (half_to_float) return reject("half_to_float is not supported on the CPU");
  if (self.numel() == 0) return self;
  if (!is_float(self.dtype())) return unsupported(self.dtype());

  Tensor result(self.dtype(), self.shape());
  const auto in = self.data<double>();
  const auto out = result.data<double>();
  for_each_line(self.shape(), *axis, [&](int64_t first, int64_t end, int64_t step) {
    double largest = -HUGE_VAL;
    double total = 0;
    for (int64_t i = first; i < end; i += step) largest = std::max(largest, in[i]);
    for (int64_t i = first; i < end; i += step) total += out[i] = std::exp(in[i] - largest);
    if (Logarithm) total = std::log(total);
    for (int64_t i = first; i < end; i += step) {
      out[i] = Logarithm ? in[i] - largest - total : out[i] / total;
    }
  });
  return narrowed(std::move(result));
}

template <bool Logarithm>
Expected<Tensor> softmax_backward(const Tensor& grad_output, const Tensor& output, int64_t dim,
                                  DType input_dtype) {
  const DType dtype = grad_output.dtype();
  const auto axis = wrap_dim(dim, output.ndim());
  if (!axis) return bad_dim(dim, output.ndim());
  if (const Status fits = check_like(grad_output.shape(), dtype, {&output}); !fits)
    return reject(fits.error());
  if (!is_float(dtype)) return unsupported(dtype);
  if (dtype == DType::Float32 && input_dtype == DType::Float16) {
    return reject("half_to_float is not supported on the CPU");
  }

  Tensor result(dtype, output.shape());
  const auto y = output.data<double>();
  const auto dy = grad_output.data<double>();
  const auto dx = result.data<double>();
  for_each_line(output.shape(), *axis, [&](int64_t first, int64_t end, int64_t step) {
    double total = 0;
    for (int64_t i = first; i < end; i += step) total += Logarithm ? dy[i] : dy[i] * y[i];
    for (int64_t i = first; i < end; i += step) {
      dx[i] = Logarithm ? dy[i] - std::exp(y[i]) * total : y[i] * (dy[i] - total);
    }
  });
  return narrowed(std::move(result));
}

Value::List softmax_call(Draw& draw) {
  const Shape shape = draw.shape();
  return {tensor(shape, draw.dtype(kFloatTypes)), draw.dim(shape.size()), false};
}

template <bool Logarithm>
Value::List softmax_backward_call(Draw& draw) {
  const Shape shape = draw.shape();
  const DType dtype = draw.dtype(kFloatTypes);
  return {tensor(shape, dtype),
          Logarithm ? tensor(shape, dtype, -8, 0) : tensor(shape, dtype, 0, 1),
          draw.dim(shape.size()), dtype};
}

}  // namespace

Table softmax_family() {
  return {
      {"aten::_softmax(Tensor self, int dim, bool half_to_float) -> Tensor", softmax<false>,
       softmax_call},
      {"aten::_log_softmax(Tensor self, int dim, bool half_to_float) -> Tensor", softmax<true>,
       softmax_call},
      {"aten::_softmax_backward_data(Tensor grad_output, Tensor output, int dim, "
       "ScalarType input_dtype) -> Tensor",
       softmax_backward<false>, softmax_backward_call<false>},
      {"aten::_log_softmax_backward_data(Tensor grad_output, Tensor output, int dim, "
       "ScalarType input_dtype) -> Tensor",
       softmax_backward<true>, softmax_backward_call<true>},
  };
}

}  // namespace shardcheck::kernels
