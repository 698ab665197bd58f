#include <algorithm>

#include "kernels/families.h"
#include "kernels/nn/pooling.h"
#include "kernels/support/checks.h"

namespace shardcheck::kernels {
namespace {

using OptionalInt = std::optional<int64_t>;

constexpr std::array<int64_t, 1> kNoDilation = {1};

/// What a window's sum is divided by.
struct Divisor {
  bool count_include_pad = true;
  OptionalInt fixed;

  template <class T>
  T divide(T value, const Window& window) const {
    int64_t count = 1;
    for (const Span& span : window) {
      count *= count_include_pad ? span.padded_length : span.end - span.first;
    }
    count = fixed.value_or(count);
    // INT64_MIN / -1 would trap.
    return count == -1 ? -value : value / static_cast<T>(count);
  }
};

Tensor average(const Tensor& self, const Pooling& pooling, Divisor divisor) {
  Tensor result(self.dtype(), pooling.volume().resized(self.shape()));
  with_storage(self.dtype(), [&]<class T>(T) {
    const auto in = self.data<T>();
    const auto out = result.data<T>();
    pooling.for_each_window(self.shape(), [&](int64_t at, int64_t plane, const Window& window) {
      T sum = 0;
      pooling.for_each_source(window, [&](int64_t source) { sum += in[plane + source]; });
      out[at] = divisor.divide(sum, window);
    });
  });
  return narrowed(std::move(result));
}

Expected<Tensor> average_backward(const Tensor& grad_output, const Tensor& self,
                                  const Pooling& pooling, Divisor divisor) {
  const Status fits =
      check_like(pooling.volume().resized(self.shape()), self.dtype(), {&grad_output});
  if (!fits) return reject(fits.error());
  Tensor result = Tensor::zeros(self.dtype(), self.shape());
  with_storage(self.dtype(), [&]<class T>(T) {
    const auto grad = grad_output.data<T>();
    const auto out = result.data<T>();
    pooling.for_each_window(self.shape(), [&](int64_t at, int64_t plane, const Window& window) {
      const T share = divisor.divide(grad[at], window);
      pooling.for_each_source(window, [&](int64_t source) { out[plane + source] += share; });
    });
  });
  return narrowed(std::move(result));
}

std::span<const DType> sliding_dtypes(int ndim) {
  static constexpr std::array kTypes = {DType::Int64, DType::Float32, DType::Float64,
                                        DType::Float16, DType::BFloat16};
  return std::span(kTypes).first(ndim == 3 ? 3 : kTypes.size());
}

Expected<Pooling> sliding_windows(const Tensor& self, int ndim, Ints kernel, Ints stride,
                                  Ints padding, bool ceil_mode, OptionalInt divisor) {
  if (std::ranges::count(sliding_dtypes(ndim), self.dtype()) == 0) return unsupported(self.dtype());
  if (divisor == 0) return reject("the divisor is zero");
  auto pooling =
      Pooling::sliding(self.shape(), ndim, kernel, stride, padding, kNoDilation, ceil_mode);
  if (!pooling || ndim < 3) return pooling;
  // Only in 3-d does ATen leave the padding out of this check.
  for (const Axis& axis : pooling->volume().axes()) {
    if (axis.in < axis.kernel) return reject("the input is smaller than the kernel");
  }
  return pooling;
}

template <int N>
Expected<Tensor> avg_pool(const Tensor& self, Ints kernel, Ints stride, Ints padding,
                          bool ceil_mode, bool count_include_pad, OptionalInt divisor) {
  const auto pooling = sliding_windows(self, N, kernel, stride, padding, ceil_mode, divisor);
  if (!pooling) return reject(pooling.error());
  return average(self, *pooling, {count_include_pad, divisor});
}

Expected<Tensor> avg_pool1d(const Tensor& self, Ints kernel, Ints stride, Ints padding,
                            bool ceil_mode, bool count_include_pad) {
  return avg_pool<1>(self, kernel, stride, padding, ceil_mode, count_include_pad, std::nullopt);
}

template <int N>
Expected<Tensor> avg_pool_backward(const Tensor& grad_output, const Tensor& self, Ints kernel,
                                   Ints stride, Ints padding, bool ceil_mode,
                                   bool count_include_pad, OptionalInt divisor) {
  const auto pooling = sliding_windows(self, N, kernel, stride, padding, ceil_mode, divisor);
  if (!pooling) return reject(pooling.error());
  return average_backward(grad_output, self, *pooling, {count_include_pad, divisor});
}

template <int N>
Expected<Tensor> adaptive_avg_pool(const Tensor& self, Ints output_size) {
  const auto pooling = Pooling::adaptive(self.shape(), N, output_size);
  if (!pooling) return reject(pooling.error());
  if (N == 3 && self.size(1) == 0) return reject("only the batch may be empty");
  if (!is_float(self.dtype())) return unsupported(self.dtype());
  return average(self, *pooling, {});
}

template <int N>
Expected<Tensor> adaptive_avg_pool_backward(const Tensor& grad_output, const Tensor& self) {
  if (grad_output.ndim() != self.ndim() || self.ndim() <= N) {
    return mismatch(grad_output.shape(), self.shape());
  }
  if (numel(grad_output.shape(), 1, self.ndim()) == 0) return reject("only the batch may be empty");
  const auto pooling = Pooling::adaptive(self.shape(), N, Ints(grad_output.shape()).last(N));
  if (!pooling) return reject(pooling.error());
  if (!is_float(self.dtype())) return unsupported(self.dtype());
  return average_backward(grad_output, self, *pooling, {});
}

template <int N, bool Backward = false>
Value::List avg_pool_call(Draw& draw) {
  const DrawnPooling pooling(draw, N, false);
  const DType dtype = draw.dtype(sliding_dtypes(N));
  Value::List args = pooling.arguments(dtype);
  args.emplace_back(draw.flag());
  if (N > 1) args.emplace_back();
  if (N > 1 && draw.one_in(4)) args.back() = draw.pick({-2, 1, 3});
  if (Backward) args.insert(args.begin(), tensor(pooling.output, dtype));
  return args;
}

template <int N>
Value::List adaptive_backward_call(Draw& draw) {
  const Shape input = draw_image_or_batch(draw, N);
  const Volume output(draw_output_size(draw, input, N), N);
  const DType dtype = draw.dtype(kFloatTypes);
  return {tensor(output.resized(input), dtype), tensor(input, dtype)};
}

}  // namespace

Table average_pool_family() {
  return {
      {"aten::avg_pool1d(Tensor self, int[1] kernel_size, int[1] stride=[], int[1] padding=[0], "
       "bool ceil_mode=False, bool count_include_pad=True) -> Tensor",
       avg_pool1d, avg_pool_call<1>},
      {"aten::avg_pool2d(Tensor self, int[2] kernel_size, int[2] stride=[], int[2] padding=0, "
       "bool ceil_mode=False, bool count_include_pad=True, int? divisor_override=None) -> Tensor",
       avg_pool<2>, avg_pool_call<2>},
      {"aten::avg_pool3d(Tensor self, int[3] kernel_size, int[3] stride=[], int[3] padding=0, "
       "bool ceil_mode=False, bool count_include_pad=True, int? divisor_override=None) -> Tensor",
       avg_pool<3>, avg_pool_call<3>},
      {"aten::avg_pool2d_backward(Tensor grad_output, Tensor self, int[2] kernel_size, "
       "int[2] stride, int[2] padding, bool ceil_mode, bool count_include_pad, "
       "int? divisor_override) -> Tensor",
       avg_pool_backward<2>, avg_pool_call<2, true>},
      {"aten::avg_pool3d_backward(Tensor grad_output, Tensor self, int[3] kernel_size, "
       "int[3] stride, int[3] padding, bool ceil_mode, bool count_include_pad, "
       "int? divisor_override) -> Tensor",
       avg_pool_backward<3>, avg_pool_call<3, true>},
      {"aten::adaptive_avg_pool1d(Tensor self, int[1] output_size) -> Tensor", adaptive_avg_pool<1>,
       adaptive_call<1>},
      {"aten::_adaptive_avg_pool2d(Tensor self, SymInt[2] output_size) -> Tensor",
       adaptive_avg_pool<2>, adaptive_call<2>},
      {"aten::_adaptive_avg_pool3d(Tensor self, SymInt[3] output_size) -> Tensor",
       adaptive_avg_pool<3>, adaptive_call<3>},
      {"aten::_adaptive_avg_pool2d_backward(Tensor grad_output, Tensor self) -> Tensor",
       adaptive_avg_pool_backward<2>, adaptive_backward_call<2>},
      {"aten::_adaptive_avg_pool3d_backward(Tensor grad_output, Tensor self) -> Tensor",
       adaptive_avg_pool_backward<3>, adaptive_backward_call<3>},
  };
}

}  // namespace shardcheck::kernels
