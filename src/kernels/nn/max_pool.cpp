#include <cmath>

#include "kernels/families.h"
#include "kernels/nn/pooling.h"
#include "kernels/support/checks.h"
#include "kernels/support/elements.h"

namespace shardcheck::kernels {
namespace {

/// Each window's largest value and its position in the plane: the first of equals, the last NaN.
Pair maximum(const Tensor& self, const Pooling& pooling) {
  const Shape shape = pooling.volume().resized(self.shape());
  Pair results = {Tensor(self.dtype(), shape), Tensor(DType::Int64, shape)};
  with_storage(self.dtype(), [&]<class T>(T) {
    const T least = static_cast<T>(is_float(self.dtype()) ? -HUGE_VAL : lowest(self.dtype()));
    const auto in = self.data<T>();
    const auto values = results[0].data<T>();
    const auto indices = results[1].data<int64_t>();
    pooling.for_each_window(self.shape(), [&](int64_t at, int64_t plane, const Window& window) {
      T best = least;
      int64_t where =
          pooling.volume().input_position(window[0].first, window[1].first, window[2].first);
      pooling.for_each_source(window, [&](int64_t source) {
        const T value = in[plane + source];
        if (!(value > best || is_nan(value))) return;
        best = value;
        where = source;
      });
      values[at] = best;
      indices[at] = where;
    });
  });
  return results;
}

template <int N>
Expected<Pair> max_pool(const Tensor& self, Ints kernel, Ints stride, Ints padding, Ints dilation,
                        bool ceil_mode) {
  if (self.dtype() == DType::Bool) return unsupported(self.dtype());
  return Pooling::sliding(self.shape(), N, kernel, stride, padding, dilation, ceil_mode)
      .map([&](const Pooling& pooling) { return maximum(self, pooling); });
}

template <int N>
Expected<Pair> adaptive_max_pool(const Tensor& self, Ints output_size) {
  const auto pooling = Pooling::adaptive(self.shape(), N, output_size);
  if (!pooling) return reject(pooling.error());
  if (self.size(1) == 0) return reject("only the batch may be empty");
  if (!is_float(self.dtype())) return unsupported(self.dtype());
  return maximum(self, *pooling);
}

template <int N>
Expected<Tensor> max_pool_backward(const Tensor& grad_output, const Tensor& self, Ints kernel,
                                   Ints stride, Ints padding, Ints dilation, bool ceil_mode,
                                   const Tensor& indices) {
  if (!is_float(self.dtype())) return unsupported(self.dtype());
  const auto pooling =
      Pooling::sliding(self.shape(), N, kernel, stride, padding, dilation, ceil_mode);
  if (!pooling) return reject(pooling.error());
  const Shape shape = pooling->volume().resized(self.shape());
  const Status fits = first_failure({check_like(shape, self.dtype(), {&grad_output}),
                                     check_like(shape, DType::Int64, {&indices})});
  if (!fits) return reject(fits.error());

  const int64_t in_size = pooling->volume().product(&Axis::in);
  const int64_t out_size = pooling->volume().product(&Axis::out);
  Tensor result = Tensor::zeros(self.dtype(), self.shape());
  for (int64_t at = 0; at < indices.numel(); ++at) {
    const int64_t source = indices.data<int64_t>()[at];
    if (source == -1) continue;
    if (source < 0 || source >= in_size) return bad_index(source, in_size);
    result.data<double>()[at / out_size * in_size + source] += grad_output.data<double>()[at];
  }
  return narrowed(std::move(result));
}

template <int N>
Value::List max_pool_call(Draw& draw) {
  const DrawnPooling pooling(draw, N, true);
  return pooling.arguments(draw.dtype(kNumberTypes));
}

template <int N>
Value::List max_pool_backward_call(Draw& draw) {
  const DrawnPooling pooling(draw, N, true);
  const DType dtype = draw.dtype(kFloatTypes);
  Value::List args = pooling.arguments(dtype);
  args.insert(args.begin(), tensor(pooling.output, dtype));
  args.emplace_back(index_tensor(pooling.output, pooling.volume.product(&Axis::in)));
  return args;
}

}  // namespace

Table max_pool_family() {
  return {
      {"aten::max_pool2d_with_indices(Tensor self, int[2] kernel_size, int[2] stride=[], "
       "int[2] padding=0, int[2] dilation=1, bool ceil_mode=False) -> (Tensor, Tensor)",
       max_pool<2>, max_pool_call<2>},
      {"aten::max_pool3d_with_indices(Tensor self, int[3] kernel_size, int[3] stride=[], "
       "int[3] padding=0, int[3] dilation=1, bool ceil_mode=False) -> (Tensor, Tensor)",
       max_pool<3>, max_pool_call<3>},
      {"aten::max_pool2d_with_indices_backward(Tensor grad_output, Tensor self, "
       "int[2] kernel_size, int[2] stride, int[2] padding, int[2] dilation, bool ceil_mode, "
       "Tensor indices) -> Tensor",
       max_pool_backward<2>, max_pool_backward_call<2>},
      {"aten::max_pool3d_with_indices_backward(Tensor grad_output, Tensor self, "
       "int[3] kernel_size, int[3] stride, int[3] padding, int[3] dilation, bool ceil_mode, "
       "Tensor indices) -> Tensor",
       max_pool_backward<3>, max_pool_backward_call<3>},
      {"aten::adaptive_max_pool2d(Tensor self, int[2] output_size) -> (Tensor, Tensor)",
       adaptive_max_pool<2>, adaptive_call<2>},
      {"aten::adaptive_max_pool3d(Tensor self, int[3] output_size) -> (Tensor, Tensor)",
       adaptive_max_pool<3>, adaptive_call<3>},
  };
}

}  // namespace shardcheck::kernels
