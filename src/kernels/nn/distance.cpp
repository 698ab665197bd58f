#include <algorithm>
#include <cmath>

#include "kernels/families.h"
#include "kernels/support/checks.h"
#include "kernels/support/elements.h"
#include "kernels/support/walk.h"

namespace shardcheck::kernels {
namespace {

/// The p-norm of `a - b`. In the maximum norm ATen's `pdist` keeps a NaN and its `cdist` drops it.
template <bool KeepsNan>
double distance(const double* a, const double* b, int64_t length, double p) {
  double total = 0;
  for (int64_t i = 0; i < length; ++i) {
    const double gap = std::abs(a[i] - b[i]);
    if (p == HUGE_VAL) {
      total = KeepsNan ? kLarger(total, gap) : std::max(total, gap);
    } else if (p == 0) {
      total += std::min(std::ceil(gap), 1.0);
    } else {
      total += p == 2 ? gap * gap : std::pow(gap, p);
    }
  }
  if (p == 0 || p == 1 || p == HUGE_VAL) return total;
  return p == 2 ? std::sqrt(total) : std::pow(total, 1 / p);
}

Shape batch_of(const Tensor& matrices) {
  return Shape(Ints(matrices.shape()).first(matrices.ndim() - 2));
}

Expected<Tensor> cdist(const Tensor& x1, const Tensor& x2, double p, std::optional<int64_t> mode) {
  if (x1.ndim() < 2 || x2.ndim() < 2) return reject("cdist takes at least 2 dims");
  if (!is_float(x1.dtype()) || !is_float(x2.dtype())) return reject("cdist takes floats");
  if (!(p >= 0)) return reject("p must not be negative");
  if (mode.value_or(0) < 0 || mode > 2) return reject("compute_mode must be 0, 1 or 2");
  const int64_t width = x1.shape().back();
  Shape batch = batch_of(x1);
  if (x2.shape().back() != width || !broadcast_with(batch, batch_of(x2))) {
    return mismatch(x1.shape(), x2.shape());
  }
  const int64_t rows = x1.size(x1.ndim() - 2);
  const int64_t columns = x2.size(x2.ndim() - 2);
  Shape shape = batch;
  shape.push_back(rows);
  shape.push_back(columns);
  Tensor result = Tensor::zeros(x1.dtype(), shape);
  if (result.numel() == 0 || width == 0) return result;

  // Only ATen's path through a matrix product takes the half types.
  const bool by_product =
      p == 2 && (mode == 1 || (mode.value_or(0) == 0 && std::max(rows, columns) > 25));
  if (is_half(x1.dtype()) && !by_product) return unsupported(x1.dtype());
  if (x2.dtype() != x1.dtype()) return wrong_dtype(x1.dtype(), x2.dtype());
  double* out = result.data<double>().data();
  broadcast_walk(batch, batch_of(x1), batch_of(x2)).for_each([&](auto at) {
    for (int64_t i = at[1] * rows; i < (at[1] + 1) * rows; ++i) {
      for (int64_t j = at[2] * columns; j < (at[2] + 1) * columns; ++j) {
        *out++ =
            distance<false>(&x1.data<double>()[i * width], &x2.data<double>()[j * width], width, p);
      }
    }
  });
  return narrowed(std::move(result));
}

Expected<Tensor> pdist(const Tensor& self, double p) {
  if (self.ndim() != 2) return reject("pdist takes a matrix");
  if (!(p >= 0)) return reject("p must not be negative");
  const int64_t rows = self.size(0);
  const int64_t width = self.size(1);
  Tensor result = Tensor::zeros(self.dtype(), {rows * (rows - 1) / 2});
  if (result.numel() == 0 || width == 0) return result;
  if (!is_float(self.dtype()) || is_half(self.dtype())) return unsupported(self.dtype());
  const double* in = self.data<double>().data();
  double* out = result.data<double>().data();
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = i + 1; j < rows; ++j)
      *out++ = distance<true>(in + i * width, in + j * width, width, p);
  }
  return narrowed(std::move(result));
}

double draw_order(Draw& draw) { return draw.pick({0.0, 0.5, 1.0, 2.0, 2.0, 3.0, HUGE_VAL}); }

Value::List cdist_call(Draw& draw) {
  Shape batch = draw.flag() ? Shape() : draw.shape(1, 2);
  for (int64_t& size : batch) size = std::min<int64_t>(size, 3);
  const int64_t width = draw.size();
  const DType dtype = draw.dtype(kWideFloatTypes);
  const auto points = [&] {
    Shape shape = draw.broadcastable(batch);
    shape.push_back(std::min<int64_t>(draw.size(), 5));
    shape.push_back(width);
    return tensor(shape, dtype);
  };
  return {points(), points(), draw_order(draw), draw.maybe(draw.below(3))};
}

Value::List pdist_call(Draw& draw) {
  return {tensor(draw.shape(2, 2), draw.dtype(kWideFloatTypes)), draw_order(draw)};
}

}  // namespace

Table distance_family() {
  return {
      {"aten::_cdist_forward(Tensor x1, Tensor x2, float p, int? compute_mode) -> Tensor", cdist,
       cdist_call},
      {"aten::_pdist_forward(Tensor self, float p=2.) -> Tensor", pdist, pdist_call},
  };
}

}  // namespace shardcheck::kernels
