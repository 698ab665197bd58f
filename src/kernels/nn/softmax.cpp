#include <algorithm>
#include <cmath>

#include "kernels/nn/families.h"

namespace shardcheck::kernels {
namespace {

Expected<Tensor> softmax(const Tensor& self, int64_t dim, bool half_to_float, bool logarithm) {
  const auto axis = wrap_dim(dim, self.ndim());
  if (!axis) return reject("dim is out of range");
  if (half_to_float) return reject("half_to_float is not supported on the CPU");
  if (self.numel() == 0) return self;
  if (!is_float(self.dtype())) return reject("softmax takes floats");

  const int64_t size = self.ndim() == 0 ? 1 : self.size(*axis);
  const int64_t step = numel(self.shape(), *axis + 1, self.ndim());
  Tensor result(self.dtype(), self.shape());
  const auto in = self.data<double>();
  const auto out = result.data<double>();
  for (int64_t line = 0; line < self.numel() / size; ++line) {
    const int64_t first = line / step * size * step + line % step;
    const int64_t end = first + size * step;
    double largest = -HUGE_VAL;
    double total = 0;
    for (int64_t i = first; i < end; i += step) largest = std::max(largest, in[i]);
    for (int64_t i = first; i < end; i += step) total += out[i] = std::exp(in[i] - largest);
    if (logarithm) total = std::log(total);
    for (int64_t i = first; i < end; i += step) {
      out[i] = logarithm ? in[i] - largest - total : out[i] / total;
    }
  }
  result.narrow();
  return result;
}

Value::List softmax_call(Draw& draw) {
  const Shape shape = draw.shape();
  return {tensor(shape, draw.dtype(kFloatTypes)), draw.dim(shape.size()), false};
}

}  // namespace

Table softmax_family() {
  return {
      {"aten::_softmax(Tensor self, int dim, bool half_to_float) -> Tensor",
       [](const Tensor& self, int64_t dim, bool widen) { return softmax(self, dim, widen, false); },
       softmax_call},
      {"aten::_log_softmax(Tensor self, int dim, bool half_to_float) -> Tensor",
       [](const Tensor& self, int64_t dim, bool widen) { return softmax(self, dim, widen, true); },
       softmax_call},
  };
}

}  // namespace shardcheck::kernels
